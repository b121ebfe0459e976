"""World books in a run, and the functions that advance a story's variables and tables."""

import asyncio
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

from qunyou.agent.context import RunContext
from qunyou.agent.core import Core
from qunyou.agent.turn import Turn
from qunyou.chat.errors import UserError
from qunyou.chat.identity import Chat
from qunyou.chat.line import Line
from qunyou.llm.parsing import dumps, loads
from qunyou.lore.book import Book
from qunyou.lore.entry import Entry
from qunyou.lore.selection import Selection
from qunyou.lore.situation import Situation
from qunyou.prompt.personas import Persona
from qunyou.prompt.preset import KEYED_LORE
from qunyou.prompt.scene import Block, Scene
from qunyou.prompt.transcript import as_data
from qunyou.store.owner_tables import Table
from qunyou.store.story import texts_in
from qunyou.store.table_queries import Queries
from qunyou.templates.placeholders import shown
from qunyou.templates.variables import STATS, Update, read_updates, split_blocks, steps, updated
from qunyou.tools.plugin import Builtins, FunctionPlugin

RESUME_SECONDS = 2
MAX_NOTE_CHARS = 1500
BY_BLOCK = "在回复末尾写 <UpdateVariable>_.set('路径', 新值)</UpdateVariable>"


@dataclass
class Draft:
    """What a run changes. It is saved only if the run succeeds."""

    variables: dict[str, Any]
    changed: dict[str, Any] = field(default_factory=dict)
    situation: Situation | None = None
    active: list[Entry] = field(default_factory=list)
    settled: set[Entry] = field(default_factory=set)
    blocks: set[str] = field(default_factory=set)

    def apply(self, update: Update) -> None:
        old = self.variables | self.changed
        self.changed |= {k: v for k, v in updated(old, update).items() if old.get(k, ...) != v}


def books_of(core: Core, chat: Chat, persona: Persona | None = None) -> list[Book]:
    if not core.lore.library.books:
        return []
    persona = persona or core.personas.of(chat, core.config.settings.of(chat))
    return core.lore.books(chat, persona.card_name, persona.books)


def situate(
    core: Core, persona: Persona, scene: Scene, fresh: list[Line], books: list[Book]
) -> Situation:
    chat, lore = scene.chat, core.lore
    macros = replace(persona.macros(scene), variables=lore.variables(chat, books))
    late = persona.macros(scene, late=True)
    late_macros = replace(macros, passing=late.passing)
    settings, history = core.config.settings.of(chat), list(scene.history)
    situation = Situation(chat, settings, books, history, fresh, macros, late_macros)
    last = KEYED_LORE in persona.preset.active
    return replace(situation, card=persona.card_name, timers=lore.timers(chat), keyed_last=last)


@dataclass
class _Hooks:
    core: Core

    def draft(self, turn: Turn) -> Draft:
        if "lore" not in turn.state:
            turn.state["lore"] = Draft(self.core.lore.variables(turn.chat, ()))
        draft: Draft = turn.state["lore"]
        return draft

    async def prepare(self, turn: Turn) -> None:
        lore, scene = self.core.lore, turn.scene
        if tables := lore.tables.outlines.get(turn.chat.key):
            outline = "；".join(f"{name}({', '.join(columns)})" for name, columns in tables.items())
            scene.standing.append(Block("表格", "system", f"这个会话的表格：{outline}", fixed=True))
        books = books_of(self.core, turn.chat, turn.persona)
        if tables or any(book.has_variables for book in books):
            turn.trace.saw(lore.story.sources(turn.chat))
        if not books:
            return
        situation = situate(self.core, turn.persona, scene, turn.fresh, books)
        macros = situation.macros
        turn.state["lore"] = Draft(dict(macros.variables), macros.changed, situation)
        await self._light(turn, situation)
        displayed = any("_variable::" in entry.body for entry in self.draft(turn).active)
        if (stats := scene.variables.get(STATS)) and not displayed:
            how = "用 set_variable 更新" if turn.persona.agent_mode else BY_BLOCK
            values = as_data(dumps(stats)[:MAX_NOTE_CHARS])
            scene.notes.append(Block("变量", "user", f"当前变量（有变化时{how}）：{values}"))

    async def added(self, turn: Turn) -> None:
        """What the asker has added may light more entries. Those already lit stay."""
        if "lore" in turn.state and (first := (draft := self.draft(turn)).situation):
            earlier = {entry: entry in draft.active for entry in draft.settled}
            history = list(turn.scene.history)
            await self._light(
                turn, replace(first, history=history, fresh=turn.fresh, earlier=earlier)
            )

    async def _light(self, turn: Turn, situation: Situation) -> None:
        lore, draft, live = self.core.lore, self.draft(turn), not turn.preview
        selection = await lore.selector.select(situation, ask=live, log=live)
        draft.active += selection.outcome.active
        draft.settled |= selection.outcome.settled
        turn.scene.lore += selection.insertions
        turn.scene.variables.update(draft.variables | draft.changed)
        _record(turn, selection)
        if live:
            lore.report(turn.chat, selection)

    async def outgoing(self, turn: Turn, text: str) -> str:
        text, blocks = split_blocks(text)
        for block in blocks:
            if block in (draft := self.draft(turn)).blocks:
                continue
            draft.blocks.add(block)
            updates, problems = read_updates(block)
            for update in updates:
                try:
                    draft.apply(update)
                except UserError as error:
                    problems.append(str(error))
            label = "更新变量" + "，有的没能执行" * bool(problems)
            turn.trace.add("lore", label, text="\n".join([block.strip(), *problems]))
        return text

    async def finished(self, turn: Turn) -> None:
        if not ("lore" in turn.state and self.draft(turn).blocks):
            await self.outgoing(turn, turn.analysis)
        if draft := turn.state.get("lore"):
            if draft.changed:
                await self.record(turn, "", draft.variables, draft.variables | draft.changed)
                await self.core.lore.save_variables(turn.chat, draft.changed)
            if draft.situation and turn.said:
                timers = draft.situation.timers.after(draft.active)
                await self.core.lore.save_timers(turn.chat, timers)

    async def record(self, turn: Turn, holder: str, old: Any, new: Any) -> None:
        """Words that the run wrote, and no book holds, go when its lines are forgotten."""
        books = books_of(self.core, turn.chat, turn.persona)
        causes = {line.id for line in [trigger.line for trigger in turn.triggers] or turn.fresh}
        sources = {
            text: [*causes, *(line.id for line in turn.scene.history if text in line.text)]
            for text in {*texts_in(new)} - {*texts_in(old), STATS}
            if not any(text in entry.content for book in books for entry in book.entries)
        }
        if sources:
            await self.core.lore.story.record(turn.chat, holder, sources, new)


def _record(turn: Turn, selection: Selection) -> None:
    trace, outcome = turn.trace, selection.outcome
    if ruling := selection.ruling:
        for answer in ruling.answers:
            trace.answer(answer)
        if ruling.problem:
            trace.add("lore", "世界书决策失败，改用关键词", text=ruling.problem)
    if outcome.active or outcome.refused:
        lines = [f"✓ {entry.label}：{why}" for entry, why in outcome.active.items()]
        lines += [f"✗ {entry.label}：{why}" for entry, why in outcome.refused.items()]
        trace.add("lore", f"世界书：激活 {len(outcome.active)} 条", text="\n".join(lines))
    for entry, problem in outcome.problems.items():
        trace.add("error", f"世界书条目 {entry.label} 出错", text=problem)


def declare(core: Core) -> FunctionPlugin:
    lore, hooks, plugin = core.lore, _Hooks(core), Builtins()
    core.hooks.prompt.append(hooks.prepare)
    core.hooks.follow_up.append(hooks.added)
    core.hooks.reply.append(hooks.outgoing)
    core.hooks.finished.append(hooks.finished)
    core.hooks.reset.append(lore.reset)
    core.jobs.every(RESUME_SECONDS, lore.skillifier.resume)

    def no_variables(chat: Chat) -> str | None:
        used = any(book.has_variables for book in books_of(core, chat))
        return None if used else "这个会话的世界书没有用到变量"

    def no_tables(chat: Chat) -> str | None:
        return None if chat.key in lore.tables.outlines else "这个会话没有表格"

    @plugin.function(rare=True, where=no_variables)
    async def set_variable(ctx: RunContext, path: str, value: Any, add: bool = False) -> str:
        """修改剧情变量，path 如 阿青.好感度；add=true 表示加上 value。"""
        if isinstance(value, str) and value.lstrip().startswith(("[", "{", "true", "false")):
            value = value if (parsed := loads(value)) is None else parsed
        hooks.draft(ctx.turn).apply(Update("add" if add else "set", steps(path), value))
        return "已更新"

    @plugin.function(rare=True, effect="read", where=no_tables)
    async def query_table(ctx: RunContext, sql: str) -> str:
        """用 SQLite 的 SELECT 查询这个会话的表格。"""

        def select() -> str:
            with closing(Queries(lore.tables, ctx.chat)) as queries:
                return shown(queries.select(sql)) or "没有结果"

        return await asyncio.to_thread(select)

    @plugin.function(rare=True, where=no_tables)
    async def update_table(
        ctx: RunContext,
        table: str,
        values: dict[str, Any] | None = None,
        where: dict[str, Any] | None = None,
    ) -> str:
        """改表格，参数形如 {列: 值}。只给 values 是加行，只给 where 是删行，都给是修改。"""
        cells, wanted = ({k: shown(v) for k, v in (d or {}).items()} for d in (values, where))

        def edit() -> tuple[Table, list[str], str]:
            with lore.tables.editing(ctx.chat, table) as found:
                return found, [*texts_in(found.rows)], found.update(cells, wanted)

        changed, old, report = await asyncio.to_thread(edit)
        await hooks.record(ctx.turn, changed.name, old, changed.rows)
        return report

    return plugin
