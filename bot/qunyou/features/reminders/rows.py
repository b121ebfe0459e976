"""Reminders that have yet to fire."""

from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, func, insert, select, update
from sqlalchemy.schema import Column, Index, MetaData, Table
from sqlalchemy.types import BigInteger, Float, Text

from qunyou.chat.types import Chat, UserError
from qunyou.store.database import Database
from qunyou.store.lines import is_visible
from qunyou.store.tables import Id

metadata = MetaData()

reminders = Table(
    "reminders",
    metadata,
    Column("id", Id, primary_key=True),
    Column("chat", Text, nullable=False),
    Column("user_id", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("due", Float, nullable=False),
    Column("repeat", Text, nullable=False),
    Column("line_id", BigInteger),
    Index("reminders_by_due", "due"),
    Index("reminders_by_line", "line_id"),
    sqlite_autoincrement=True,
)


SOONEST_FIRST = select(reminders).order_by(reminders.c.due, reminders.c.id)
DUE = SOONEST_FIRST.where(reminders.c.due <= bindparam("now"))


class Reminder(NamedTuple):
    id: int
    chat: Chat
    user_id: str
    name: str
    text: str
    due: float
    repeat: str
    line_id: int | None
    """The line that asked for it."""


class ReminderRows:
    def __init__(self, database: Database) -> None:
        self._database = database

    def due(self, now: float) -> list[Reminder]:
        rows = self._database.peek(lambda c: c.execute(DUE, {"now": now}).all())
        return [Reminder(number, Chat.parse(chat), *rest) for number, chat, *rest in rows]

    async def all(self, chat: Chat | None = None) -> list[Reminder]:
        query = SOONEST_FIRST.where(reminders.c.chat == chat.key) if chat else SOONEST_FIRST
        rows = await self._database.read(lambda c: c.execute(query).all())
        return [Reminder(number, Chat.parse(chat), *rest) for number, chat, *rest in rows]

    async def add(self, new: Reminder, quota: int | None) -> int:
        """Returns its id. Asking twice for the same thing makes one reminder."""
        row = new._asdict() | {"id": None, "chat": new.chat.key}
        theirs = (reminders.c.chat == new.chat.key, reminders.c.user_id == new.user_id)
        same = (reminders.c[key] == row[key] for key in ("text", "due", "repeat"))

        def save(connection: Connection) -> int:
            if double := connection.scalar(select(reminders.c.id).where(*theirs, *same)):
                return int(double)
            if new.line_id and not is_visible(connection, new.line_id):
                raise UserError("要求提醒的那条消息已经撤回了")
            count = connection.execute(select(func.count()).where(*theirs)).scalar_one()
            if quota and count >= quota:
                raise UserError(f"每人最多同时有 {quota} 个提醒，请先取消一个")
            del row["id"]
            adding = insert(reminders).returning(reminders.c.id)
            return int(connection.execute(adding, row).scalar_one())

        return await self._database.write(save)

    async def claim(self, reminder: Reminder, following: float | None) -> bool:
        """Commit that this time is spent. False if it was cancelled or claimed meanwhile."""
        change = update(reminders).values(due=following) if following else delete(reminders)
        statement = change.where(reminders.c.id == reminder.id, reminders.c.due == reminder.due)
        return await self._database.write(lambda c: c.execute(statement).rowcount > 0)

    async def delete(self, number: int) -> bool:
        statement = delete(reminders).where(reminders.c.id == number)
        return await self._database.write(lambda c: c.execute(statement).rowcount > 0)

    def delete_asked_in(self, connection: Connection, line_ids: list[int]) -> None:
        connection.execute(delete(reminders).where(reminders.c.line_id.in_(line_ids)))
