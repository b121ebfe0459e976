"""Sends that are under way. Each is committed before it goes out, and is never replayed."""

from collections.abc import Sequence

from sqlalchemy import Connection, bindparam, delete, insert, select

from qunyou.chat.types import Chat, Line
from qunyou.store.database import Database
from qunyou.store.lines import Lines
from qunyou.store.tables import sends

UNCONFIRMED = "未确认送达"
KEPT = ("id", "time", "user_id", "name", "text", "run_id", "hidden")

BEGIN = insert(sends)
END = delete(sends).where(sends.c.id == bindparam("line"))


class Sends:
    """A table apart from the lines, so that the reply does not wait for their indexing."""

    def __init__(self, database: Database, lines: Lines) -> None:
        self._database = database
        self._lines = lines
        self._begun = database.batch(_begin)
        self._ended = database.batch(_end)

    async def begin(self, line: Line) -> None:
        """Raises `StoreError`."""
        self._begun.add(line)
        await self._database.flush(self._begun)

    def end(self, line: Line) -> None:
        """The line enters history no later than it is struck off here."""
        self._lines.add(line)
        self._ended.add(line)

    def recover(self) -> None:
        """What a crash left under way enters history as unconfirmed."""
        for row in self._database.peek(lambda c: c.execute(select(sends)).mappings().all()):
            known = {name: row[name] for name in KEPT}
            line = Line(**known, chat=Chat.parse(row["chat"]), bot=True, verdict=UNCONFIRMED)
            line.position = self._lines.next_position(line.chat)
            if self._lines.get([line.id]):
                self._ended.add(line)
            else:
                self.end(line)


def _begin(connection: Connection, begun: Sequence[Line]) -> None:
    rows = [
        {name: getattr(line, name) for name in KEPT} | {"chat": line.chat.key} for line in begun
    ]
    connection.execute(BEGIN, rows)


def _end(connection: Connection, ended: Sequence[Line]) -> None:
    connection.execute(END, [{"line": line.id} for line in ended])
