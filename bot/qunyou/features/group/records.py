"""The log of actions, which holds no member's name or words, and those who wait to join."""

import time
from typing import Literal, NamedTuple

from sqlalchemy import Connection, delete, insert, select, update
from sqlalchemy.schema import Column, Index, MetaData, Table
from sqlalchemy.types import Float, Text

from qunyou.chat.types import Chat
from qunyou.store.database import Database
from qunyou.store.sqlite import upsert
from qunyou.store.tables import Id

MAX_ENTRIES, MAX_APPLICANTS = 2000, 200
"""In each group."""
WAIT_SECONDS = 7 * 86400

Kind = Literal["mute", "unmute", "recall", "mark", "unmark", "kick", "admit", "reject", "warn"]
Outcome = Literal["done", "unconfirmed", "failed"]
LABELS: dict[Kind, str] = {
    "mute": "禁言",
    "unmute": "解除禁言",
    "recall": "撤回",
    "mark": "设为精华",
    "unmark": "取消精华",
    "kick": "踢出",
    "admit": "同意入群",
    "reject": "拒绝入群",
    "warn": "警告",
}

metadata = MetaData()

actions = Table(
    "group_actions",
    metadata,
    Column("id", Id, primary_key=True),
    Column("time", Float, nullable=False),
    *(
        Column(name, Text, nullable=False)
        for name in ("chat", "kind", "user_id", "detail", "asker", "reason", "outcome", "cause")
    ),
    Index("group_actions_by_chat", "chat", "id"),
)

applicants = Table(
    "group_applicants",
    metadata,
    Column("chat", Text, primary_key=True),
    Column("user_id", Text, primary_key=True),
    *(Column(name, Text, nullable=False) for name in ("account", "flag", "comment")),
    Column("time", Float, nullable=False),
)


class Action(NamedTuple):
    chat: Chat
    kind: Kind
    user_id: str
    """The person acted on."""
    asker: str = ""
    """Empty for a rule, or for the owner's page."""
    reason: str = ""
    minutes: int = 0
    messages: tuple[str, ...] = ()

    @property
    def detail(self) -> str:
        if self.kind == "recall":
            return f"{len(self.messages)} 条"
        for size, unit in ((1440, "天"), (60, "小时"), (1, "分钟")):
            if self.minutes and self.minutes % size == 0:
                return f"{self.minutes // size} {unit}"
        return ""


class Entry(NamedTuple):
    time: float
    chat: Chat
    kind: Kind
    user_id: str
    detail: str
    asker: str
    reason: str
    outcome: Outcome
    cause: str


class Applicant(NamedTuple):
    chat: Chat
    user_id: str
    account: str
    flag: str
    comment: str
    time: float


class Log:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def begin(self, action: Action) -> int:
        """Committed before QQ is asked, so that not even a crash leaves an action out."""
        about = (action.kind, action.user_id, action.detail, action.asker, action.reason)
        entry = Entry(time.time(), action.chat, *about, "unconfirmed", "还没有结果")
        here = actions.c.chat == action.chat.key
        oldest = select(actions.c.id).where(here).order_by(actions.c.id.desc()).offset(MAX_ENTRIES)

        def save(connection: Connection) -> int:
            row = entry._asdict() | {"chat": action.chat.key}
            number = connection.execute(insert(actions).returning(actions.c.id), row).scalar_one()
            connection.execute(delete(actions).where(actions.c.id.in_(oldest)))
            return int(number)

        return await self._database.write(save)

    def end(self, number: int, outcome: Outcome, cause: str = "") -> None:
        change = update(actions).filter_by(id=number).values(outcome=outcome, cause=cause)
        self._database.defer(lambda c: c.execute(change))

    async def page(self, chat: Chat | None, limit: int, offset: int = 0) -> list[Entry]:
        query = select(actions).filter_by(**_of(chat)).order_by(actions.c.id.desc())
        query = query.limit(limit).offset(offset)
        rows = await self._database.read_fresh(lambda c: c.execute(query).all())
        return [Entry(when, Chat.parse(key), *rest) for _, when, key, *rest in rows]

    async def was_kicked(self, chat: Chat, user_id: str) -> bool:
        query = select(actions.c.id).filter_by(chat=chat.key, user_id=user_id, kind="kick")
        query = query.where(actions.c.outcome != "failed")
        return await self._database.read_fresh(lambda c: c.scalar(query) is not None)


class Applicants:
    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self, chat: Chat | None = None) -> list[Applicant]:
        """Newest first."""
        query = select(applicants).filter_by(**_of(chat)).order_by(applicants.c.time.desc())
        query = query.where(applicants.c.time > time.time() - WAIT_SECONDS)
        rows = self._database.peek(lambda c: c.execute(query).all())
        return [Applicant(Chat.parse(key), *rest) for key, *rest in rows]

    async def add(self, new: Applicant) -> None:
        """A repeat replaces the earlier one, and the oldest make room."""
        columns, here = applicants.c, applicants.c.chat == new.chat.key
        oldest = select(columns.user_id).where(here).order_by(columns.time.desc())
        crowding = here & columns.user_id.in_(oldest.offset(MAX_APPLICANTS))

        def save(connection: Connection) -> None:
            upsert(connection, applicants, [new._asdict() | _of(new.chat)])
            connection.execute(delete(applicants).where(crowding))

        await self._database.write(save)

    async def sweep(self) -> None:
        stale = applicants.c.time <= time.time() - WAIT_SECONDS
        if self._database.peek(lambda c: c.execute(select(applicants).where(stale)).first()):
            self._database.defer(lambda c: c.execute(delete(applicants).where(stale)))

    async def remove(self, chat: Chat, user_id: str) -> None:
        statement = delete(applicants).filter_by(chat=chat.key, user_id=user_id)
        await self._database.write(lambda c: c.execute(statement))


def _of(chat: Chat | None) -> dict[str, str]:
    return {"chat": chat.key} if chat else {}
