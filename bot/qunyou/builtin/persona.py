"""Personas in a run: Agent Results, `persist/`, variables, and role-play's manners."""

from contextlib import suppress
from datetime import datetime

from qunyou.agent.bubbles import split
from qunyou.agent.context import RunContext
from qunyou.agent.core import Core
from qunyou.agent.turn import Turn
from qunyou.agent.turn_setup import presentable
from qunyou.chat.errors import UserError
from qunyou.chat.identity import Chat
from qunyou.config.personas import SHIPPED
from qunyou.prompt.markup import without_html, without_thinking
from qunyou.prompt.notebook import Notebook
from qunyou.prompt.personas import book_name
from qunyou.prompt.preset import RESULTS
from qunyou.prompt.profile import READ_NOTEBOOK
from qunyou.prompt.results import recount
from qunyou.prompt.scene import Block, Scene
from qunyou.prompt.scripts import rewrite, rewrite_output
from qunyou.store import notes
from qunyou.store.replies import replies_before
from qunyou.tools.plugin import Builtins

VARIABLES = "variables"


def declare(core: Core) -> Builtins:
    hooks = _Hooks(core)
    core.store.lines.on_remove.append(notes.forgetting)
    core.hooks.prompt.append(hooks.prepare)
    core.hooks.request.append(lambda turn: rewrite(turn.persona, turn.scene))
    core.hooks.reply.append(hooks.outgoing)
    core.hooks.finished.append(hooks.finished)
    core.hooks.reset.append(hooks.reset)
    core.hooks.reload.append(hooks.reload)
    builtins = Builtins()

    @builtins.function(rare=True, effect="read")
    async def read_persist(ctx: RunContext, path: str = "") -> str:
        """读本会话的笔记 persist/"""
        return hooks.notebook(ctx.turn).read(path)

    @builtins.function(rare=True)
    async def write_persist(ctx: RunContext, path: str, content: str) -> str:
        """覆盖写笔记，留空即删除"""
        hooks.notebook(ctx.turn).write(path, content)
        return "已记下"

    return builtins


class _Hooks:
    def __init__(self, core: Core) -> None:
        self._core, self._store = core, core.store

    def notebook(self, turn: Turn) -> Notebook:
        if notes.SPACE not in turn.state:
            turn.state[notes.SPACE] = Notebook(self._store.values(turn.chat, notes.SPACE))
        notebook: Notebook = turn.state[notes.SPACE]
        turn.trace.saw(notebook.sources)
        return notebook

    async def prepare(self, turn: Turn) -> None:
        persona, scene = turn.persona, turn.scene
        scene.players, scene.roleplay = persona.players, persona.roleplay
        if persona.reads_variables:
            scene.variables = self._store.values(turn.chat, VARIABLES).peek() | scene.variables
        if persona.roleplay:
            text = self._core.config.prompt("roleplay")
            scene.standing.append(Block("角色扮演", "system", text, fixed=True))
        if not persona.agent_mode:
            return
        if self._may_read(turn) and (overview := self.notebook(turn).overview()):
            scene.notes.append(Block("persist/", "user", f"（你的笔记）\n{overview}", varies=True))
        if RESULTS in persona.preset.active and scene.history and turn.settings.agent_results_chars:
            start = persona.first_shown(scene.history, {t.line.id for t in turn.triggers})
            first = scene.history[start]
            replies = await replies_before(self._store.database, first, turn.reset_at)
            scene.results, shown = recount(
                presentable(turn.settings, replies), turn.settings.agent_results_chars
            )
            turn.trace.saw(shown)

    async def outgoing(self, turn: Turn, text: str) -> str:
        """An owner's preset may well ask for thinking aloud; the default never does."""
        text = await rewrite_output(turn.persona, turn.scene, text)
        if turn.persona.roleplay:
            return without_html(without_thinking(text))
        return text if turn.settings.preset == SHIPPED else without_thinking(text)

    async def finished(self, turn: Turn) -> None:
        scene = turn.scene
        if notes.SPACE in turn.state:
            causes = [trigger.line for trigger in turn.triggers] or turn.fresh
            await self.notebook(turn).commit(line.id for line in causes)
        changed = scene.changed_variables.items()
        if new := {name: value for name, value in changed if scene.variables.get(name) != value}:
            await self._store.values(turn.chat, VARIABLES).update(new)

    async def reset(self, chat: Chat) -> str | None:
        """In role-play a reset starts a new story: an empty notebook, and the card's greeting."""
        config = self._core.config
        settings = config.settings.of(chat)
        if not settings.roleplay:
            return None
        await self._store.values(chat, notes.SPACE).update({}, replace=True)
        persona = self._core.personas.of(chat, settings)
        asker = "" if chat.is_group else self._store.chats.name_of(chat, chat.id) or "你"
        scene = Scene(chat, datetime.now(settings.zone), config.names[0], asker, [])
        greeting = persona.macros(scene).expand(persona.card.greeting(group=chat.is_group))
        greeting = without_html(without_thinking(await rewrite_output(persona, scene, greeting)))
        return "\n".join(split(greeting, whole=True)) or None

    async def reload(self) -> list[str]:
        """A card that was copied into its folder by hand gets its book, as if it were imported."""
        cards, lore = self._core.personas.cards, self._core.lore
        report: list[str] = []
        for name in cards.names():
            if lore.library.find(book_name(name)):
                continue
            book = None
            with suppress(UserError):  # The folder reports a card that it cannot read.
                book = cards.get(name).book
            try:
                report += await lore.add_book(book_name(name), book) if book else ()
            except UserError as error:
                report.append(f"角色卡 {name} 里的世界书没有载入：{error}")
        return report

    def _may_read(self, turn: Turn) -> bool:
        capabilities = self._core.tools
        function = capabilities.catalog.functions[READ_NOTEBOOK]
        return not capabilities.availability(turn.scope).withheld(function)
