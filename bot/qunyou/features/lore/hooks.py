"""World books in a run."""

from contextlib import ExitStack
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from sqlalchemy import Connection

from qunyou.agent.hooks import Save
from qunyou.agent.turn import Turn
from qunyou.chat.alerts import Alerts
from qunyou.features.lore.entry import Entry
from qunyou.features.lore.lore import TIMERS, Lore
from qunyou.features.lore.owner_tables import TableDraft
from qunyou.features.lore.persona_texts import situate, templates_for
from qunyou.features.lore.scripting.variables import (
    MAX_CHARS,
    STATS,
    Update,
    apply_block,
    oversize,
    split_blocks,
    updated,
)
from qunyou.features.lore.selection import Selection
from qunyou.features.lore.situation import Situation
from qunyou.features.lore.story import VARIABLES, Sources, texts_in
from qunyou.llm.parsing import dumps
from qunyou.prompt.scene import Block, Scene
from qunyou.prompt.transcript import as_data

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
    tables: dict[str, TableDraft] = field(default_factory=dict)

    def apply(self, update: Update) -> None:
        self.become(updated(self.variables | self.changed, update))

    def become(self, new: dict[str, Any]) -> None:
        old = self.variables | self.changed
        self.changed |= {k: v for k, v in new.items() if old.get(k, ...) != v}


def variables_now(turn: Turn) -> dict[str, Any]:
    """With all that the run has changed so far."""
    draft: Draft | None = turn.state.get("lore")
    return turn.scene.variables | _changes(turn.scene, draft.changed if draft else {})


def _changes(scene: Scene, drafted: dict[str, Any]) -> dict[str, Any]:
    """The draft's, over those of the persona's own macros and templates, which came first."""
    first = scene.variables
    return drafted | {
        name: rebased(first.get(name, ...), value, drafted.get(name, first.get(name, ...)))
        for name, value in scene.changed_variables.items()
        if first.get(name) != value
    }


@dataclass
class Hooks:
    lore: Lore
    alerts: Alerts

    def draft(self, turn: Turn) -> Draft:
        if "lore" not in turn.state:
            turn.state["lore"] = Draft(self.lore.variables(turn.chat, ()))
        draft: Draft = turn.state["lore"]
        return draft

    async def prepare(self, turn: Turn) -> None:
        lore, scene = self.lore, turn.scene
        if tables := lore.tables.outlines.get(turn.chat.key):
            outline = "；".join(f"{name}({', '.join(columns)})" for name, columns in tables.items())
            scene.standing.append(Block("表格", "system", f"这个会话的表格：{outline}", fixed=True))
        books = lore.books_of(turn.chat, turn.persona) if lore.files.books else []
        if turn.persona.has_templates:
            scene.templates = templates_for(lore, turn.persona, scene)
        reading = turn.persona.reads_variables
        if tables or reading or any(book.has_variables for book in books):
            turn.trace.saw(lore.story.sources(turn.chat))
        if books:
            situation = situate(self.lore, turn.persona, scene, turn.fresh, books)
            macros = situation.macros
            turn.state["lore"] = Draft(dict(macros.variables), macros.changed, situation)
            await self._activate(turn, situation)
        elif reading:
            scene.variables.update(self.draft(turn).variables)
        else:
            return
        displayed = any("_variable::" in entry.body for entry in self.draft(turn).active)
        if (stats := scene.variables.get(STATS)) and not displayed:
            how = "用 set_variable 更新" if turn.persona.agent_mode else BY_BLOCK
            able = "set_variable" in scene.offered or not turn.persona.agent_mode
            head = f"当前变量（有变化时{how}）" if able else "当前变量"
            values = as_data(dumps(stats)[:MAX_NOTE_CHARS])
            scene.notes.append(Block("变量", "user", f"{head}：{values}"))

    async def added(self, turn: Turn) -> None:
        """What the asker has added may light more entries. Those already lit stay."""
        if "lore" in turn.state and (first := (draft := self.draft(turn)).situation):
            earlier = {entry: entry in draft.active for entry in draft.settled}
            history = list(turn.scene.history)
            await self._activate(
                turn, replace(first, history=history, fresh=turn.fresh, earlier=earlier)
            )

    async def _activate(self, turn: Turn, situation: Situation) -> None:
        lore, draft, live = self.lore, self.draft(turn), not turn.preview
        selection = await lore.selector.select(situation, ask=live, log=live)
        draft.active += selection.outcome.active
        draft.settled |= selection.outcome.settled
        turn.scene.lore += selection.insertions
        turn.scene.variables.update(draft.variables | draft.changed)
        _record(turn, selection)
        if live:
            lore.report(turn.chat, selection)

    async def outgoing(self, turn: Turn, text: str) -> str:
        if "<" not in text:
            return text
        text, blocks = split_blocks(text)
        for block in blocks:
            if block in (draft := self.draft(turn)).blocks:
                continue
            draft.blocks.add(block)
            new, problems = apply_block(draft.variables | draft.changed, block)
            draft.become(new)
            label = "更新变量" + "，有的没能执行" * bool(problems)
            turn.trace.add("lore", label, text="\n".join([block.strip(), *problems]))
        return text

    async def finished(self, turn: Turn) -> Save | None:
        if not ("lore" in turn.state and self.draft(turn).blocks):
            await self.outgoing(turn, turn.analysis)
        scene = turn.scene
        if not ("lore" in turn.state or scene.changed_variables):
            return None
        lore, chat, draft = self.lore, turn.chat, self.draft(turn)
        books = lore.books_of(chat, turn.persona)
        changed = self._fitting(turn, _changes(scene, draft.changed))
        timers = (
            draft.situation.timers.after(draft.active) if draft.situation and turn.said else None
        )

        def sources(old: Any, new: Any) -> Sources:
            """Words that the run wrote, and no book holds, go when its lines are forgotten."""
            return {
                text: [*turn.causes, *(line.id for line in scene.history if text in line.text)]
                for text in {*texts_in(new)} - {*texts_in(old), STATS}
                if not any(text in entry.content for book in books for entry in book.entries)
            }

        def save(connection: Connection, other_files: ExitStack) -> None:
            if timers:
                lore.values(chat, TIMERS).write(connection, asdict(timers))
            if changed:
                values = lore.values(chat, VARIABLES)
                now = lore.variables(
                    chat, books if draft.situation else (), values.read(connection)
                )
                new = rebased(draft.variables, draft.variables | changed, now)
                values.write(connection, {name: new[name] for name in changed if name in new})
                if told := sources(draft.variables, draft.changed):
                    lore.story.record(connection, chat, "", told, new)
            if draft.tables:
                for table in other_files.enter_context(lore.tables.saving(chat, draft.tables)):
                    edited = draft.tables[table.name]
                    told = sources(edited.first.rows, edited.table.rows)
                    lore.story.record(connection, chat, table.name, told, table.rows)

        return save if changed or timers or draft.tables else None

    def _fitting(self, turn: Turn, changed: dict[str, Any]) -> dict[str, Any]:
        key = f"lore:variables:{turn.chat.key}"
        if not (left_out := changed and oversize(self.draft(turn).variables, changed)):
            self.alerts.clear(key)
            return changed
        text = (
            f"{turn.chat} 的变量会超过 {MAX_CHARS} 个字，{left_out[0][:20]} 等 {len(left_out)} 个"
            f"没有保存。请检查角色卡“{turn.persona.card_name}”和它用的预设、世界书里的 setvar"
        )
        self.alerts.report(key, text)
        turn.trace.add("error", "有的变量没有保存", text=text)
        return {name: changed[name] for name in changed.keys() - left_out}


def rebased(first: Any, drafted: Any, stored: Any) -> Any:
    """A run's changes, except where the stored value has changed too. `...` is no value."""
    if stored == first:
        return drafted
    first = {} if first is ... else first
    if not all(isinstance(value, dict) for value in (first, drafted, stored)):
        return stored
    both = {
        key: rebased(first.get(key, ...), drafted.get(key, ...), stored.get(key, ...))
        for key in stored | drafted
    }
    return {key: value for key, value in both.items() if value is not ...}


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
