"""A story's variables, lore timers, notes and tables, as one JSON value."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any

from sqlalchemy import Connection

from qunyou.chat.types import Chat
from qunyou.features.lore.hooks import rebased
from qunyou.features.lore.lore import TIMERS, Lore
from qunyou.features.lore.owner_tables import Table, TableDraft
from qunyou.features.lore.story import SOURCES, VARIABLES, without
from qunyou.features.tavern.notebook import SPACE as NOTES
from qunyou.features.tavern.notebook import is_lost
from qunyou.store.lines import Reason

SPACES, TABLES = (VARIABLES, TIMERS, SOURCES, NOTES), "tables"
State = dict[str, dict[str, Any]]
"""By part: one of the `SPACES` of `store.values`, or `TABLES`. Any part may be left out."""
Rows = list[list[str]]


def read_values(lore: Lore, chat: Chat, connection: Connection) -> State:
    return {space: lore.values(chat, space).read(connection) for space in SPACES}


def read(lore: Lore, chat: Chat, connection: Connection) -> State:
    """This blocks on the tables' file."""
    names = lore.tables.outlines.get(chat.key, ())
    tables = {name: cells_of(lore.tables.read(chat, name)) for name in names}
    return read_values(lore, chat, connection) | {TABLES: tables}


def cells_of(table: Table) -> dict[str, Any]:
    return {"columns": table.columns, "rows": table.rows}


def fitted(cells: dict[str, Any], table: dict[str, Any]) -> dict[str, Any] | None:
    """`cells` in the columns that the owner has since given `table`. None if they share none.

    A row that `table` still has takes its new cells from there.
    """
    old, new = cells["columns"], table["columns"]
    if old == new or not (shared := [name for name in new if name in old]):
        return cells if old == new else None
    gone, come = ([name for name in side if name not in shared] for side in (old, new))
    former = dict(zip(come, gone, strict=True)) if len(come) == len(gone) else {}

    def key(columns: list[str], row: list[str]) -> tuple[str, ...]:
        return tuple(row[columns.index(name)] for name in shared)

    def refit(row: list[str]) -> list[str]:
        values = dict(zip(old, row, strict=True))
        return [values.get(former.get(name, name), "") for name in new]

    present = {} if former else {key(new, row): row for row in table["rows"]}
    rows = [present.get(key(old, row)) or refit(row) for row in cells["rows"]]
    return {"columns": new, "rows": rows}


@contextmanager
def writing(
    lore: Lore, chat: Chat, connection: Connection, now: State, new: State
) -> Iterator[None]:
    """Put `new` in place of `now`. The tables' file commits only if the block succeeds."""
    for space in new.keys() - {TABLES}:
        lore.values(chat, space).write(connection, new[space], replace=True)
    drafts = {
        name: TableDraft(Table(name, **now[TABLES][name]), Table(name, **cells))
        for name, cells in new[TABLES].items()
        if cells != now[TABLES][name]
    }
    if not drafts:
        yield
        return
    with lore.tables.saving(chat, drafts):
        yield


def changed(state: State, old: State, new: State) -> State:
    """`state` with the change from `old` to `new` made in it, except where it differs from both."""
    result = {**state, TABLES: {**state[TABLES]}}
    for space in new.keys() - {TABLES}:
        result[space] = rebased(old[space], new[space], state[space])
    for name, cells in new.get(TABLES, {}).items():
        table, first = state[TABLES].get(name), old[TABLES].get(name)
        if table and first and table["columns"] == first["columns"] == cells["columns"]:
            rows = _changed_rows(table["rows"], first["rows"], cells["rows"])
            result[TABLES][name] = table | {"rows": rows}
    return result


def _changed_rows(rows: Rows, old: Rows, new: Rows) -> Rows:
    if rows == old or old == new:
        return new if rows == old else rows
    rows, matcher = [*rows], SequenceMatcher(None, [*map(tuple, old)], [*map(tuple, new)])
    for kind, start, end, first, last in reversed(matcher.get_opcodes()):
        place = min(end, len(rows))
        pairs = zip_longest(old[start:end], new[first:last]) if kind != "equal" else ()
        for gone, come in reversed([*pairs]):
            if gone is None:
                rows.insert(place, come)
            elif gone in rows:
                at = rows.index(gone)
                rows[at : at + 1] = [come] if come else []
    return rows


def cited(*states: State) -> list[int]:
    """The lines from which their words came."""
    sources = [texts for state in states for texts in state.get(SOURCES, {}).values()]
    notes = [note for state in states for note in state.get(NOTES, {}).values()]
    groups = [*(ids for texts in sources for ids in texts.values()), *(n["sources"] for n in notes)]
    return sorted({line for group in groups for line in group})


def after_forgetting(state: State, ids: set[int], reason: Reason) -> State:
    """What lore and the notebook do to the present state when these lines are forgotten."""
    left = {**state}
    if NOTES in state:
        left[NOTES] = {
            k: note for k, note in state[NOTES].items() if not is_lost(note, ids, reason)
        }
    for holder, texts in state.get(SOURCES, {}).items():
        doomed = {key for key in texts if ids.intersection(texts[key])}
        kept = {key: lines for key, lines in texts.items() if key not in doomed}
        left[SOURCES] = left[SOURCES] | {holder: kept}
        if doomed and reason != "retention":
            left |= _blanked(left, holder, doomed)
    return left


def _blanked(state: State, holder: str, doomed: Collection[str]) -> State:
    if not holder and VARIABLES in state:
        return {VARIABLES: without(state[VARIABLES], doomed)}
    if table := state.get(TABLES, {}).get(holder):
        rows = [[without(cell, doomed) for cell in row] for row in table["rows"]]
        return {TABLES: state[TABLES] | {holder: table | {"rows": rows}}}
    return {}
