"""The chats that the bot knows, and what their members are called."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from sqlalchemy import Connection, bindparam, select

from qunyou.chat.types import Chat
from qunyou.store.database import Database
from qunyou.store.sqlite import upsert
from qunyou.store.tables import chats, names

Standing = Literal["served", "waiting", "refused"]

NAME_OF = (
    select(names.c.name)
    .where(names.c.chat == bindparam("chat"), names.c.user_id == bindparam("user"))
    .order_by(names.c.time.desc())
    .limit(1)
)


@dataclass(frozen=True, slots=True)
class KnownChat:
    chat: Chat
    title: str
    account: str
    """The bot account that serves it."""
    standing: Standing
    created: float


class Chats:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._changed = database.batch(_save_chats)
        self._names = database.batch(_save_names)
        self._known: dict[Chat, KnownChat] = {}
        self.refresh()

    def refresh(self) -> None:
        """Learn of chats that another process added, such as an import."""
        for key, *rest in self._database.peek(lambda c: c.execute(select(chats)).all()):
            chat = Chat.parse(key)
            self._known.setdefault(chat, KnownChat(chat, *rest))

    def get(self, chat: Chat) -> KnownChat | None:
        return self._known.get(chat)

    def all(self) -> list[KnownChat]:
        self.refresh()
        return list(self._known.values())

    def put(self, chat: Chat, **changes: Any) -> KnownChat:
        """Add the chat as served if it is new, and change the given fields of `KnownChat`."""
        old = self._known.get(chat)
        new = replace(old or KnownChat(chat, "", "", "served", time.time()), **changes)
        if new != old:
            self._known[chat] = new
            self._changed.add(new)
        return new

    def save_all(self) -> None:
        for known in self._known.values():
            self._changed.add(known)

    def note_name(self, chat: Chat, user_id: str, name: str, when: float) -> None:
        """Record a card or nickname. The one noted last is current; the others are former names."""
        self._names.add({"chat": chat.key, "user_id": user_id, "name": name, "time": when})

    def name_of(self, chat: Chat, user_id: str) -> str | None:
        for row in reversed(self._names.rows):
            if row["user_id"] == user_id and row["chat"] == chat.key:
                return str(row["name"])
        values = {"chat": chat.key, "user": user_id}
        name: str | None = self._database.peek(lambda c: c.scalar(NAME_OF, values))
        return name


def _save_chats(connection: Connection, changed: Sequence[KnownChat]) -> None:
    rows = [
        {name: getattr(known, name) for name in KnownChat.__slots__} | {"chat": known.chat.key}
        for known in changed
    ]
    upsert(connection, chats, rows)


def _save_names(connection: Connection, rows: Sequence[dict[str, Any]]) -> None:
    upsert(connection, names, rows)
