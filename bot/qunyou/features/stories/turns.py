"""What each turn changed, so that it can be undone and the owner's later edits stay."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, insert, select

from qunyou.agent.hooks import Save
from qunyou.agent.turn import Turn
from qunyou.chat.types import Chat, Line, UserError
from qunyou.features.lore.lore import Lore
from qunyou.features.lore.story import SOURCES
from qunyou.features.stories import history, state
from qunyou.features.stories.state import TABLES, State
from qunyou.features.stories.tables import changes
from qunyou.features.tavern.notebook import SPACE as NOTES
from qunyou.store.lines import is_visible
from qunyou.store.sqlite import upsert
from qunyou.store.tables import runs

KEPT_TURNS, SEARCHED_LINES = 10, 200
NO_TURN = "还没有可以收回或重来的一轮。想换开场白，用 /新故事"


class Exchange(NamedTuple):
    """A turn's lines. Its run may have failed, or its question have been recalled."""

    asked: list[Line]
    answer: list[Line]


def last_exchange(connection: Connection, chat: Chat, since: float) -> Exchange:
    """In a group, what was said beside the story's turns is passed over."""
    recent = history.latest(connection, chat, since, SEARCHED_LINES)
    waiting: list[Line] = []
    for line in reversed(recent):
        if line.bot and line.run_id:
            if waiting:
                break
            turn = [x for x in recent if x.run_id == line.run_id]
            return Exchange([x for x in turn if not x.bot], [x for x in turn if x.bot])
        if not line.bot and (not chat.is_group or _was_asked(connection, line)):
            waiting.insert(0, line)
    if not waiting:
        raise UserError(NO_TURN)
    return Exchange([line for line in waiting if line.run_id == waiting[-1].run_id], [])


def _was_asked(connection: Connection, line: Line) -> bool:
    return bool(connection.scalar(select(runs.c.id).filter_by(id=line.run_id, kind="reply")))


def recording(lore: Lore, turn: Turn) -> Save | None:
    """To be run after the saves of lore and the notebook, in their transaction."""
    chat, drafts = turn.chat, turn.state["lore"].tables if "lore" in turn.state else {}
    first = lore.database.peek(lambda c: state.read_values(lore, chat, c))
    drafted = turn.scene.changed_variables or turn.state.keys() & {"lore", NOTES}
    if not (
        any(first.values()) or drafted or turn.deeds.written or chat.key in lore.tables.outlines
    ):
        return None
    # A memory is undone with its turn. Other deeds last, and are not to be done twice.
    done = [deed for deeds in (*turn.earlier, turn.deeds) for deed in deeds.written]
    deeds = [deed for deed in done if deed[0] != "remember"]

    def save(connection: Connection, _: ExitStack) -> None:
        last = state.read_values(lore, chat, connection)
        parts = [part for part in last if part == SOURCES or last[part] != first[part]]
        before, after = ({part: side[part] for part in parts} for side in (first, last))
        before[TABLES] = {name: state.cells_of(draft.first) for name, draft in drafts.items()}
        after[TABLES] = {name: state.cells_of(draft.table) for name, draft in drafts.items()}
        if drafts:
            follow_tables(connection, chat, before, after)
        if turn.causes:
            _put(connection, chat, max(turn.causes), before, after, deeds)
        turns = select(changes.c.asked).where(*_turns_of(chat)).order_by(changes.c.asked.desc())
        old = changes.c.asked.in_(turns.offset(KEPT_TURNS))
        connection.execute(delete(changes).where(*_turns_of(chat), old))

    return save


def undone(
    connection: Connection, chat: Chat, exchange: Exchange, now: State
) -> tuple[State, list[tuple[str, str]] | None]:
    """The state before it, and its lasting deeds; or `now` and None, if it has no record."""
    latest = select(changes).where(*_turns_of(chat)).order_by(changes.c.asked.desc()).limit(1)
    if not (row := connection.execute(latest).first()):
        return now, None
    recalled = exchange.answer and not is_visible(connection, row.asked)
    if not (recalled or row.asked in (line.id for line in exchange.asked)):
        return now, None
    connection.execute(delete(changes).where(*_turns_of(chat), changes.c.asked == row.asked))
    earlier = state.changed(now, row.after, row.before)
    follow_tables(connection, chat, now, earlier)
    return earlier, [(function, user) for function, user in row.deeds]


def owners_tables(connection: Connection, chat: Chat, now: State) -> State:
    """The tables of `now` without what the story wrote in them, and with the owner's edits."""
    if not (row := _tables_row(connection, chat)):
        return {TABLES: now[TABLES]}
    known, played = {}, {}
    for name in now[TABLES].keys() & row.before[TABLES].keys() & row.after[TABLES].keys():
        table, last = now[TABLES][name], row.after[TABLES][name]
        first, fitted = state.fitted(row.before[TABLES][name], table), state.fitted(last, table)
        # With other columns and other rows too, it is a new table of the owner's.
        if first and fitted and fitted in (last, table):
            known[name], played[name] = first, fitted
    edited = state.changed({TABLES: known}, {TABLES: played}, {TABLES: now[TABLES]})
    return {TABLES: now[TABLES] | edited[TABLES]}


def follow_tables(connection: Connection, chat: Chat, now: State, new: State) -> None:
    """Note that it is the story, not the owner, that changes these tables from `now` to `new`."""
    if new[TABLES]:
        row = _tables_row(connection, chat)
        before, after = (row.before[TABLES], row.after[TABLES]) if row else ({}, {})
        own = before | owners_tables(connection, chat, now)[TABLES]
        played = {TABLES: after | new[TABLES], SOURCES: new[SOURCES]}
        _put(connection, chat, 0, {TABLES: own}, played)


def copy_last(connection: Connection, chat: Chat, source: int, target: int) -> None:
    """Between the present story, 0, and a save: so that the last answer can be retried there."""
    query = select(changes).where(*_turns_of(chat, source)).order_by(changes.c.asked.desc())
    row = connection.execute(query.limit(1)).mappings().first()
    drop(connection, chat, target)
    if row:
        connection.execute(insert(changes), {**row, "save": target})


def drop(connection: Connection, chat: Chat, save: int = 0) -> None:
    connection.execute(delete(changes).where(*_turns_of(chat, save)))


def _turns_of(chat: Chat, save: int = 0) -> tuple[Any, ...]:
    return changes.c.chat == chat.key, changes.c.save == save, changes.c.asked != 0


def _tables_row(connection: Connection, chat: Chat) -> Any:
    return connection.execute(select(changes).filter_by(chat=chat.key, save=0, asked=0)).first()


def _put(
    connection: Connection,
    chat: Chat,
    asked: int,
    before: State,
    after: State,
    deeds: Sequence[tuple[str, str]] = (),
) -> None:
    row = {"chat": chat.key, "save": 0, "asked": asked, "before": before, "after": after}
    upsert(connection, changes, [row | {"cited": state.cited(before, after), "deeds": deeds}])
