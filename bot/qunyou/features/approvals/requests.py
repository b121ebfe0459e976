"""Friend requests and group invitations, kept until the owner answers."""

from typing import NamedTuple

from sqlalchemy import Column, Connection, Float, MetaData, Table, Text, delete, select

from qunyou.chat.types import Chat
from qunyou.store.database import Database
from qunyou.store.sqlite import upsert

metadata = MetaData()

table = Table(
    "join_requests",
    metadata,
    Column("chat", Text, primary_key=True),
    Column("account", Text, primary_key=True),
    Column("flag", Text, nullable=False),
    Column("user_id", Text, nullable=False),
    Column("comment", Text, nullable=False),
    Column("time", Float, nullable=False),
)


MAX_KEPT = 500


class JoinRequest(NamedTuple):
    chat: Chat
    """The chat that accepting would open."""
    account: str
    flag: str
    """The platform's handle for answering."""
    user_id: str
    comment: str
    time: float


class JoinRequests:
    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[JoinRequest]:
        query = select(table).order_by(table.c.time)
        rows = self._database.peek(lambda c: c.execute(query).all())
        return [JoinRequest(Chat.parse(key), *rest) for key, *rest in rows]

    async def add(self, request: JoinRequest) -> bool:
        """Say whether it is new. A repeat replaces the earlier one; the oldest make room."""
        newest = select(table.c.time).order_by(table.c.time.desc())

        def save(connection: Connection) -> bool:
            known = connection.scalar(newest.filter_by(**_key(request)))
            upsert(connection, table, [request._asdict() | _key(request)])
            cut = newest.offset(MAX_KEPT).limit(1).correlate(None).scalar_subquery()
            connection.execute(delete(table).where(table.c.time <= cut))
            return known is None

        return await self._database.write(save)

    async def remove(self, request: JoinRequest) -> None:
        await self._database.write(lambda c: c.execute(delete(table).filter_by(**_key(request))))


def _key(request: JoinRequest) -> dict[str, str]:
    return {"chat": request.chat.key, "account": request.account}
