"""How far each chat has been heard, so that catching up takes only what was missed.

A bookmark passes every message, stored or not. Whatever was forgotten, or said while the chat was
off, therefore lies before it.
"""

import time
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, select

from qunyou.chat.identity import Chat
from qunyou.store.database import Database
from qunyou.store.sqlite import upsert
from qunyou.store.tables import bookmarks


class Bookmark(NamedTuple):
    alias: str
    time: float
    """On the platform's clock."""


class Bookmarks:
    def __init__(self, database: Database) -> None:
        self._moved = database.batch(self._save)
        rows = database.peek(lambda c: c.execute(select(bookmarks)).all())
        self._marks = {Chat.parse(key): Bookmark(*mark) for key, *mark in rows}
        self.gaps: dict[Chat, Bookmark] = {}
        """Where each chat's unfetched stretch begins. Remove one, and it is never fetched."""

    def passed(self, chat: Chat, alias: str, sent: float) -> None:
        """A message was heard. One that is delivered late does not move the bookmark back."""
        if chat not in self._marks or sent >= self._marks[chat].time:
            mark = self._marks[chat] = Bookmark(alias, sent)
            self._moved.add((chat, mark))

    def latest(self, chat: Chat) -> Bookmark | None:
        return self._marks.get(chat)

    def open_gap(self, chat: Chat) -> None:
        """Nothing says what was forgotten in a chat that has no bookmark, so it starts from now."""
        if chat in self._marks:
            self.gaps.setdefault(chat, self._marks[chat])
        else:
            self.passed(chat, "", int(time.time()))

    def _save(self, connection: Connection, moved: Sequence[tuple[Chat, Bookmark]]) -> None:
        rows = [{"chat": chat.key, **mark._asdict()} for chat, mark in dict(moved).items()]
        upsert(connection, bookmarks, rows)
