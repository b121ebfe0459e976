"""Lines and notes that are out of reach for a time, because they belong to another story."""

from collections.abc import Collection, Sequence
from itertools import islice

from sqlalchemy import Connection, func, select, update

from qunyou.chat.types import Chat, Line
from qunyou.features.memory import index, notes, tables
from qunyou.features.memory.indexer import Indexer, of_line
from qunyou.store.lines import ASIDE, is_visible
from qunyou.store.tables import lines as stored


class Aside:
    def __init__(self, indexer: Indexer) -> None:
        self._indexer = indexer

    def put_away(self, connection: Connection, lines: Sequence[Line]) -> None:
        index.remove(connection, [*map(of_line, lines)])
        self._indexer.untidy = True

    def bring_back(self, connection: Connection, lines: Sequence[Line]) -> None:
        """No digest is paid for again."""
        self._indexer.added(connection, lines)
        index.set_waiting(connection, [line.id for line in lines], False)

    def count(self, connection: Connection, chat: Chat, user_id: str) -> int:
        theirs = {"chat": chat.key, "user_id": user_id, "hidden": ASIDE}
        return connection.scalar(select(func.count()).select_from(stored).filter_by(**theirs)) or 0

    def notes_from(self, connection: Connection, line_ids: Sequence[int]) -> list[int]:
        """The ids of the notes that hold, and cite any of these lines."""
        made = notes.get(connection, notes.made_from(connection, line_ids))
        return sorted(note.id for note in made if not note.outdated)

    def digested_within(
        self, connection: Connection, ids: Collection[int], line_ids: Collection[int]
    ) -> list[int]:
        """Those of the notes that a digest made from these lines alone, or that correct one."""
        found = (note for note in notes.get(connection, ids) if note.origin != "request")
        return [note.id for note in found if all(line in line_ids for line in note.lines)]

    def replaced_by(self, connection: Connection, ids: Collection[int]) -> list[int]:
        """For each of the notes, the fact that held before it, if its lines are within reach."""
        found: list[int] = []
        for note in notes.get(connection, ids):
            older = (old for old in notes.replaced_by(connection, note) if old.lines)
            held = (old.id for old in older if all(is_visible(connection, x) for x in old.lines))
            found += islice(held, 1)
        return found

    def has_facts(self, connection: Connection, ids: Collection[int]) -> bool:
        """Role-play makes none, so they are about a real person."""
        return any(note.kind == "fact" for note in notes.get(connection, ids))

    def show_notes(self, connection: Connection, ids: Sequence[int], *, shown: bool) -> None:
        """One that is not shown counts as outdated."""
        for id_ in ids:
            connection.execute(update(tables.notes).filter_by(id=id_), {"outdated": not shown})
