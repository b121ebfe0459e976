"""Reminders that have yet to fire, and scheduled tasks."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, delete, func, insert, select, update
from sqlalchemy.schema import Column, Index, MetaData, Table
from sqlalchemy.types import JSON, BigInteger, Boolean, Float, Integer, Text

from qunyou.chat.types import Chat, UserError
from qunyou.store.database import Database
from qunyou.store.lines import is_visible
from qunyou.store.tables import Id

MAX_CHARS, MAX_OWNERS_TASK_CHARS = 200, 2000
PAUSED = "已暂停"
ENDED = "已结束"
"""A task that had only one time stays a while, so that its run can be looked at."""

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
    Column("for_id", Text, nullable=False, server_default=""),
    Column("for_name", Text, nullable=False, server_default=""),
    Column("is_task", Boolean, nullable=False, server_default="0"),
    Column("paused", Text, nullable=False, server_default=""),
    Column("failures", Integer, nullable=False, server_default="0"),
    Column("runs", JSON, nullable=False, server_default="[]"),
    Index("reminders_by_due", "due"),
    Index("reminders_by_line", "line_id"),
    sqlite_autoincrement=True,
)


SOONEST_FIRST = select(reminders).order_by(
    reminders.c.paused != "", reminders.c.due, reminders.c.id
)
DUE = SOONEST_FIRST.where(reminders.c.due <= bindparam("now"), reminders.c.paused == "")


class Reminder(NamedTuple):
    id: int
    chat: Chat
    user_id: str
    """Who set it; "" for the owner, from outside any chat."""
    name: str
    text: str
    due: float
    repeat: str
    line_id: int | None = None
    """The line that asked for it."""
    for_id: str = ""
    """Whom it reminds, if that is someone else."""
    for_name: str = ""
    is_task: bool = False
    """`text` is then what the agent is to do. The other fields are a task's too."""
    paused: str = ""
    """Why, if it is."""
    failures: int = 0
    """In a row."""
    runs: Sequence[tuple[float, int, str]] = ()
    """(time, run id or 0, what came of it) of its latest times, newest first."""


class ReminderRows:
    def __init__(self, database: Database) -> None:
        self._database = database

    def due(self, now: float) -> list[Reminder]:
        return self._peek(DUE, now=now)

    def get(self, number: int) -> Reminder | None:
        return next(iter(self._peek(SOONEST_FIRST.where(reminders.c.id == number))), None)

    def paused_for(self, reason: str) -> list[Reminder]:
        return self._peek(SOONEST_FIRST.where(reminders.c.paused == reason))

    async def all(self, chat: Chat | None = None) -> list[Reminder]:
        query = SOONEST_FIRST.where(reminders.c.chat == chat.key) if chat else SOONEST_FIRST
        return _load(await self._database.read(lambda c: c.execute(query).all()))

    async def add(self, new: Reminder, quota: int | None) -> Reminder:
        """Asking twice for the same thing makes one, which is returned as it is now."""
        row = new._asdict() | {"chat": new.chat.key}
        del row["id"]
        theirs = [reminders.c[key] == row[key] for key in ("chat", "user_id")]
        theirs.append(reminders.c.paused != ENDED)
        # A task's next time moves on, and stands still while it is paused.
        timing = ("repeat",) if new.is_task and new.repeat else ("repeat", "due")
        same = [reminders.c[key] == row[key] for key in ("text", "for_id", "is_task", *timing)]

        def save(connection: Connection) -> Reminder:
            if double := connection.execute(select(reminders).where(*theirs, *same)).all():
                return _load(double)[0]
            if new.line_id and not is_visible(connection, new.line_id):
                raise UserError("要求提醒的那条消息已经撤回了")
            count = connection.execute(select(func.count()).where(*theirs)).scalar_one()
            if quota and count >= quota:
                raise UserError(f"每人最多同时有 {quota} 个提醒和定时任务，请先取消一个")
            adding = insert(reminders).returning(reminders.c.id)
            return new._replace(id=connection.execute(adding, row).scalar_one())

        return await self._database.write(save)

    async def claim(self, reminder: Reminder, following: float | None, **values: Any) -> bool:
        """Commit that this time is spent. False if it was changed or claimed meanwhile."""
        values |= {"due": following} if following else {"paused": ENDED}
        stays = following or reminder.is_task
        change = update(reminders).values(values) if stays else delete(reminders)
        unchanged = (reminders.c[k] == getattr(reminder, k) for k in ("id", "due", "text"))
        statement = change.where(*unchanged, reminders.c.paused == "")
        return await self._database.write(lambda c: c.execute(statement).rowcount > 0)

    async def change(self, number: int, **values: Any) -> None:
        statement = update(reminders).where(reminders.c.id == number).values(values)
        await self._database.write(lambda c: c.execute(statement))

    async def delete(self, number: int) -> bool:
        statement = delete(reminders).where(reminders.c.id == number)
        return await self._database.write(lambda c: c.execute(statement).rowcount > 0)

    def delete_asked_in(self, connection: Connection, line_ids: list[int], *, all_: bool) -> None:
        """All of them, or only those that have ended."""
        statement = delete(reminders).where(reminders.c.line_id.in_(line_ids))
        connection.execute(statement if all_ else statement.where(reminders.c.paused == ENDED))

    def _peek(self, query: Any, **values: object) -> list[Reminder]:
        return _load(self._database.peek(lambda c: c.execute(query, values).all()))


def _load(rows: Sequence[Any]) -> list[Reminder]:
    return [Reminder(number, Chat.parse(chat), *rest) for number, chat, *rest in rows]
