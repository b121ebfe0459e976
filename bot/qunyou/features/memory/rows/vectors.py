"""Entries' vectors, and how far each shelf has come in getting them."""

from collections.abc import Collection, Mapping

from sqlalchemy import Connection, select, update

from qunyou.features.memory.rows.index import Shelf
from qunyou.features.memory.tables import entries, shelves, vectors
from qunyou.store.sqlite import upsert


def behind(connection: Connection, embedder: str) -> list[Shelf]:
    lagging = (shelves.c.embedder != embedder) | (shelves.c.embedded < shelves.c.last)
    return [Shelf(*row) for row in connection.execute(select(shelves).where(lagging))]


def save(connection: Connection, shelf: Shelf, made: Mapping[int, bytes]) -> None:
    """Store the vectors of those entries that still exist, and the progress that `shelf` states."""
    alive = connection.scalars(select(entries.c.id).where(entries.c.id.in_(made)))
    upsert(connection, vectors, [{"id": id_, "vector": made[id_]} for id_ in alive])
    progress = {"embedder": shelf.embedder, "width": shelf.width, "embedded": shelf.embedded}
    connection.execute(update(shelves).where(shelves.c.id == shelf.id).values(progress))


def restart(connection: Connection, embedder: str, width: int) -> None:
    """Begin again wherever a model of this name once gave another width."""
    changed = (shelves.c.embedder == embedder) & (shelves.c.width != width)
    connection.execute(update(shelves).where(changed).values(width=width, embedded=0))


def load(
    connection: Connection, shelf: Shelf, latest: int, more: Collection[int]
) -> dict[int, bytes]:
    """The vectors of the latest entries, and of those in `more`."""
    made = select(vectors).where(vectors.c.id.between(shelf.entry(1), shelf.entry(shelf.embedded)))
    rows = [
        *connection.execute(made.order_by(vectors.c.id.desc()).limit(latest)),
        *connection.execute(made.where(vectors.c.id.in_(more))),
    ]
    return {id_: vector for id_, vector in rows if len(vector) == shelf.width}
