"""The lore judge's log, and the vectors of entries' metadata."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass

from sqlalchemy import Connection, delete, insert, select
from sqlalchemy.schema import Column, Index, MetaData, Table
from sqlalchemy.types import JSON, Float, LargeBinary, Text

from qunyou.chat.types import Chat, Line
from qunyou.store.database import Database
from qunyou.store.lines import CHUNK, Reason
from qunyou.store.sqlite import upsert
from qunyou.store.tables import Id, lines

metadata = MetaData()

decisions = Table(
    "lore_decisions",
    metadata,
    Column("id", Id, primary_key=True),
    Column("chat", Text, nullable=False),
    Column("time", Float, nullable=False),
    Column("mode", Text, nullable=False),
    Column("lines", JSON, nullable=False),
    Column("keywords", JSON, nullable=False),
    Column("picks", JSON, nullable=False),
    Column("problem", Text, nullable=False),
    Index("lore_decisions_by_chat", "chat", "time"),
)

vectors = Table(
    "lore_vectors",
    metadata,
    Column("book", Text, primary_key=True),
    Column("digest", Text, primary_key=True),
    Column("vector", LargeBinary, nullable=False),
)


KEPT_DECISIONS = 2000


@dataclass(frozen=True)
class Decision:
    """It holds no chat text, only the ids of the lines that the judge read."""

    chat: Chat
    time: float
    mode: str
    lines: list[int]
    keywords: list[str]
    picks: list[str]
    problem: str = ""


class Decisions:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, decision: Decision) -> None:
        def save(connection: Connection) -> None:
            visible = select(lines.c.id).where(lines.c.id.in_(decision.lines), lines.c.hidden == "")
            if len(connection.execute(visible).all()) < len(decision.lines):
                return
            row = asdict(decision) | {"chat": decision.chat.key}
            newest = connection.execute(
                insert(decisions).returning(decisions.c.id), row
            ).scalar_one()
            connection.execute(delete(decisions).where(decisions.c.id <= newest - KEPT_DECISIONS))

        self._database.defer(save)

    async def recent(self, limit: int, offset: int = 0, chat: Chat | None = None) -> list[Decision]:
        query = select(*decisions.c[1:]).order_by(decisions.c.id.desc()).limit(limit).offset(offset)
        if chat:
            query = query.where(decisions.c.chat == chat.key)
        rows = await self._database.read_fresh(lambda c: c.execute(query).all())
        return [Decision(Chat.parse(key), *rest) for key, *rest in rows]

    def forgetting(self, connection: Connection, going: Sequence[Line], reason: Reason) -> None:
        ids, chats = {line.id for line in going}, {line.chat.key for line in going}
        query = select(decisions.c.id, decisions.c.lines).where(decisions.c.chat.in_(chats))
        if doomed := [id_ for id_, read in connection.execute(query) if ids.intersection(read)]:
            connection.execute(delete(decisions).where(decisions.c.id.in_(doomed)))


class Vectors:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def keep(self, book: str, digests: Collection[str]) -> dict[str, bytes]:
        """Those of the book's vectors that are still wanted. The others are deleted."""

        def sift(connection: Connection) -> dict[str, bytes]:
            query = select(vectors.c.digest, vectors.c.vector).where(vectors.c.book == book)
            found = {row.digest: row.vector for row in connection.execute(query)}
            stale = list(found.keys() - digests)
            for start in range(0, len(stale), CHUNK):
                among = vectors.c.digest.in_(stale[start : start + CHUNK])
                connection.execute(delete(vectors).where(vectors.c.book == book, among))
            return {digest: found[digest] for digest in found.keys() & digests}

        return await self._database.write(sift)

    async def add(self, book: str, made: dict[str, bytes]) -> None:
        rows = [{"book": book, "digest": key, "vector": vector} for key, vector in made.items()]
        await self._database.write(lambda connection: upsert(connection, vectors, rows))
