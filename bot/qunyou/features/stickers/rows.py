"""Stickers, their bytes included, and the lines in which a group's own were seen."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from sqlalchemy import Connection, bindparam, delete, exists, func, insert, select, update
from sqlalchemy.schema import Column, Index, MetaData, Table
from sqlalchemy.types import BigInteger, Integer, LargeBinary, Text

from qunyou.chat.types import Chat, Line
from qunyou.store.database import Database
from qunyou.store.lines import Reason
from qunyou.store.sqlite import Prepared
from qunyou.store.tables import Id

metadata = MetaData()

# `chat` and `ref` are empty for the owner's uploads, which serve every chat.
stickers = Table(
    "stickers",
    metadata,
    Column("id", Id, primary_key=True),
    Column("chat", Text, nullable=False),
    Column("ref", Text, nullable=False),
    Column("digest", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("tags", Text, nullable=False),
    Column("mime", Text, nullable=False),
    Column("size", Integer, nullable=False),
    Column("data", LargeBinary, nullable=False),
    Index("stickers_by_chat", "chat", "state"),
    Index("stickers_by_ref", "chat", "ref"),
    sqlite_autoincrement=True,
)

seen = Table(
    "sticker_lines",
    metadata,
    Column("line_id", BigInteger, primary_key=True),
    Column("ref", Text, primary_key=True),
    Column("chat", Text, nullable=False),
    Index("sticker_lines_by_ref", "chat", "ref"),
)


State = Literal["pending", "approved", "rejected"]
USED_BYTES = select(func.coalesce(func.sum(stickers.c.size), 0))
KNOWN = select(stickers.c.id).where(
    stickers.c.chat == bindparam("chat"), stickers.c.ref == bindparam("ref")
)
SIGHTINGS = select(func.count()).where(
    seen.c.chat == bindparam("chat"), seen.c.ref == bindparam("ref")
)


class Sticker(NamedTuple):
    id: int
    chat: str
    """A chat's key; empty for one that the owner uploaded."""
    state: State
    tags: str
    """Words with spaces between them. The first is its name."""
    mime: str


LISTED = select(*(stickers.c[name] for name in Sticker._fields)).order_by(stickers.c.id.desc())
USABLE = Prepared(
    LISTED.where(
        (stickers.c.chat == "") | (stickers.c.chat == bindparam("chat")),
        stickers.c.state == "approved",
    )
)


class StickerRows:
    def __init__(self, database: Database) -> None:
        self._database = database

    def usable(self, chat: Chat) -> list[Sticker]:
        rows = self._database.peek(lambda c: USABLE.rows(c, chat=chat.key))
        return [Sticker(*row) for row in rows]

    def get(self, number: int) -> Sticker | None:
        query = LISTED.where(stickers.c.id == number)
        row = self._database.peek(lambda c: c.execute(query).first())
        return Sticker(*row) if row else None

    async def all(self, state: State) -> list[Sticker]:
        query = LISTED.where(stickers.c.state == state)
        return [
            Sticker(*row) for row in await self._database.read(lambda c: c.execute(query).all())
        ]

    def count(self, state: State) -> int:
        query = select(func.count()).where(stickers.c.state == state)
        return self._database.peek(lambda c: c.execute(query).scalar_one())

    async def data(self, number: int) -> bytes:
        query = select(stickers.c.data).where(stickers.c.id == number)
        return await self._database.read(lambda c: c.scalar(query)) or b""

    async def lines_of_pending(self, number: int) -> Sequence[int]:
        """The lines that it was seen in. One that the owner has decided on outlives them."""
        same = (seen.c.chat == stickers.c.chat) & (seen.c.ref == stickers.c.ref)
        query = select(seen.c.line_id).join(stickers, same)
        query = query.where(stickers.c.id == number, stickers.c.state == "pending")
        return await self._database.read(lambda c: c.scalars(query).all())

    async def used_bytes(self) -> int:
        return await self._database.read(lambda c: c.scalar(USED_BYTES)) or 0

    def sightings(self, chat: Chat, ref: str) -> int:
        """In how many committed lines it was seen; 0 once it has been collected or rejected."""
        key = {"chat": chat.key, "ref": ref}
        if self._database.peek(lambda c: c.scalar(KNOWN, key)):
            return 0
        return self._database.peek(lambda c: c.scalar(SIGHTINGS, key)) or 0

    async def add(self, row: dict[str, Any], room: int, queue: int) -> int | None:
        """Store a sticker and return its id, or that of its double. None if it cannot be kept.

        The oldest pending ones make way, for `room` bytes in all and `queue` pending in a chat.
        """
        here = stickers.c.chat == row["chat"]
        pending = select(stickers.c.id, stickers.c.size).where(stickers.c.state == "pending")
        pending = pending.order_by(stickers.c.id)

        def save(connection: Connection) -> int | None:
            same = select(stickers.c.id).where(here, stickers.c.digest == row["digest"])
            if double := connection.scalar(same):
                return int(double)
            if row["chat"] and not connection.scalar(SIGHTINGS, row):
                return None
            excess = connection.execute(USED_BYTES).scalar_one() + row["size"] - room
            going = []
            for number, size in connection.execute(pending).all():
                if excess > 0:
                    going.append(number)
                    excess -= size
            if excess > 0:
                return None
            going += connection.scalars(pending.where(here)).all()[: 1 - queue]
            connection.execute(delete(stickers).where(stickers.c.id.in_(going)))
            adding = insert(stickers).returning(stickers.c.id)
            return int(connection.execute(adding, row).scalar_one())

        return await self._database.write(save)

    async def change(self, number: int, **values: Any) -> None:
        statement = update(stickers).where(stickers.c.id == number).values(values)
        await self._database.write(lambda c: c.execute(statement))

    async def tag_if_bare(self, number: int, tags: str) -> bool:
        """It may have been tagged while the model was looking at it."""
        statement = update(stickers).filter_by(id=number, tags="").values(tags=tags)
        return await self._database.write(lambda c: c.execute(statement).rowcount > 0)

    async def delete(self, number: int) -> None:
        statement = delete(stickers).where(stickers.c.id == number)
        await self._database.write(lambda c: c.execute(statement))

    def forgetting(self, connection: Connection, going: Sequence[Line], reason: Reason) -> None:
        """A sticker goes with the last line that holds it, unless the owner has decided on it."""
        if ids := [line.id for line in going if line.media]:
            connection.execute(delete(seen).where(seen.c.line_id.in_(ids)))
            held = exists().where(seen.c.chat == stickers.c.chat, seen.c.ref == stickers.c.ref)
            chats = {line.chat.key for line in going}
            pending = delete(stickers).where(stickers.c.state == "pending")
            connection.execute(pending.where(stickers.c.chat.in_(chats), ~held))
