"""Personas in a run: Agent Results, `persist/`, variables, and role-play's manners."""

from contextlib import suppress
from dataclasses import replace

from qunyou.agent.context import RunContext
from qunyou.agent.feature import Host
from qunyou.agent.hooks import Save
from qunyou.agent.turn import Turn
from qunyou.agent.turn_setup import presentable
from qunyou.chat.outgoing import Said
from qunyou.chat.types import Chat, UserError
from qunyou.config.settings import SHIPPED
from qunyou.features.lore.hooks import variables_now
from qunyou.features.lore.lore import Lore, card_book
from qunyou.features.tavern.greeting import greet
from qunyou.features.tavern.markup import gained_tags, without_html, without_thinking
from qunyou.features.tavern.notebook import SPACE, Notebook, forgetting
from qunyou.features.tavern.results import recount, replies_before
from qunyou.features.tavern.scripts import rewrite, rewrite_display, rewrite_output
from qunyou.prompt.preset import RESULTS
from qunyou.prompt.profile import READ_NOTEBOOK
from qunyou.prompt.scene import Block
from qunyou.tools.plugin import Builtins

UNSCRIPTED = "unscripted"


def enter_runs(bot: Host, lore: Lore, chosen_greetings: dict[Chat, int]) -> None:
    hooks = _Hooks(bot, lore, chosen_greetings)
    bot.on_forget(forgetting)
    bot.on_prompt(hooks.prepare)
    bot.on_request(hooks.request)
    bot.on_reply(hooks.outgoing)
    bot.on_display(hooks.display)
    bot.on_finished(hooks.finished, drafting=("write_persist",))
    bot.on_reset(hooks.reset)
    bot.on_reload(hooks.reload)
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

    bot.functions(builtins)


class _Hooks:
    def __init__(self, bot: Host, lore: Lore, chosen_greetings: dict[Chat, int]) -> None:
        self._bot, self._store, self._lore = bot, bot.store, lore
        self._chosen = chosen_greetings

    def notebook(self, turn: Turn) -> Notebook:
        if SPACE not in turn.state:
            turn.state[SPACE] = Notebook(self._store.values(turn.chat, SPACE))
        notebook: Notebook = turn.state[SPACE]
        turn.trace.saw(notebook.sources)
        return notebook

    async def prepare(self, turn: Turn) -> None:
        persona, scene = turn.persona, turn.scene
        scene.players, scene.roleplay = persona.players, persona.roleplay
        if persona.roleplay:
            text = self._bot.config.prompt("roleplay")
            scene.standing.append(Block("角色扮演", "system", text, fixed=True))
        if not persona.agent_mode:
            return
        if self._store.values(turn.chat, SPACE).peek() and self._may_read(turn):
            overview = self.notebook(turn).overview()
            scene.notes.append(Block("persist/", "user", f"（你的笔记）\n{overview}", varies=True))
        if RESULTS in persona.preset.active and scene.history and turn.settings.agent_results_chars:
            start = persona.first_shown(scene.history, {t.line.id for t in turn.triggers})
            first = scene.history[start]
            replies = await replies_before(self._store.database, first, turn.reset_at)
            scene.results, shown = recount(
                presentable(turn.settings, replies), turn.settings.agent_results_chars
            )
            turn.trace.saw(shown)

    async def request(self, turn: Turn) -> None:
        if turn.persona.scripts:
            await rewrite(turn.persona, turn.scene)

    async def outgoing(self, turn: Turn, text: str) -> str:
        """An owner's preset may well ask for thinking aloud; the default never does."""
        turn.state[UNSCRIPTED] = text
        if turn.persona.scripts:
            text = await rewrite_output(turn.persona, turn.scene, text)
        plain = turn.settings.preset == SHIPPED and not turn.persona.roleplay
        return text if plain else without_thinking(text)

    async def display(self, turn: Turn, text: str) -> str:
        """Outside a story, HTML is the model's subject, unless a script made it."""
        persona = turn.persona
        if persona.scripts:
            scene = replace(turn.scene, variables=variables_now(turn))
            text = await rewrite_display(persona, scene, text)
        scripted = persona.scripts and gained_tags(turn.state[UNSCRIPTED], text)
        return without_html(text) if persona.roleplay or scripted else text

    async def finished(self, turn: Turn) -> Save | None:
        notebook: Notebook | None = turn.state.get(SPACE)
        if not (notebook and notebook.draft):
            return None
        return lambda connection, _: notebook.save(connection, turn.causes)

    async def reset(self, chat: Chat) -> Said | None:
        """In role-play a reset starts a new story: an empty notebook, and the card's greeting."""
        settings = self._bot.config.settings.of(chat)
        if not (settings.roleplay or chat in self._chosen):
            return None
        chosen = self._chosen.pop(chat, 0)
        await self._store.values(chat, SPACE).update({}, replace=True)
        greetings = self._bot.personas.of(chat, settings).card.greetings(group=chat.is_group)
        return await greet(self._bot, self._lore, chat, next(iter(greetings[chosen:]), ""))

    async def reload(self) -> list[str]:
        """A card that was copied into its folder by hand gets its book, as if it were imported."""
        cards, lore = self._bot.personas.cards, self._lore
        report: list[str] = []
        for name in cards.names():
            if lore.files.find(card_book(name)):
                continue
            book = None
            with suppress(UserError):  # The folder reports a card that it cannot read.
                book = cards.get(name).book
            try:
                report += await lore.add_book(card_book(name), book) if book else ()
            except UserError as error:
                report.append(f"角色卡 {name} 里的世界书没有载入：{error}")
        return report

    def _may_read(self, turn: Turn) -> bool:
        tools = self._bot.tools
        function = tools.catalog.functions[READ_NOTEBOOK]
        return not tools.availability(turn.scope).withheld(function)
