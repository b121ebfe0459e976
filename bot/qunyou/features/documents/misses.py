"""The questions for which the documents had nothing. A row names a line, and holds no words."""

from collections.abc import Sequence

from sqlalchemy import Connection, delete, select
from sqlalchemy.schema import Column, MetaData, Table

from qunyou.chat.types import Line
from qunyou.store.lines import Reason, is_visible
from qunyou.store.sqlite import insert_new
from qunyou.store.store import Store
from qunyou.store.tables import Id

KEPT = 200

metadata = MetaData()
misses = Table(
    "document_misses", metadata, Column("line_id", Id, primary_key=True, autoincrement=False)
)
NEWEST = select(misses.c.line_id).order_by(misses.c.line_id.desc()).limit(KEPT)


class Misses:
    def __init__(self, store: Store) -> None:
        self._store = store

    def add(self, line_id: int) -> None:
        def save(connection: Connection) -> None:
            insert_new(connection, misses, [{"line_id": line_id}] * is_visible(connection, line_id))
            connection.execute(delete(misses).where(misses.c.line_id.not_in(NEWEST)))

        self._store.database.defer(save)

    def drop(self, line_id: int) -> None:
        self._store.database.defer(lambda c: _delete(c, [line_id]))

    async def lines(self) -> list[Line]:
        """Newest first."""
        ids = await self._store.database.read_fresh(lambda c: c.scalars(NEWEST).all())
        return sorted(self._store.lines.get(ids).values(), key=lambda line: -line.time)

    def forgetting(self, connection: Connection, going: Sequence[Line], reason: Reason) -> None:
        _delete(connection, [line.id for line in going])


def _delete(connection: Connection, ids: list[int]) -> None:
    connection.execute(delete(misses).where(misses.c.line_id.in_(ids)))
