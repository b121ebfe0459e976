"""How far each chat has been heard, so that catching up takes only what was missed.

A bookmark passes every message, stored or not. Whatever was forgotten, or said while the chat was
off, therefore lies before it. A private chat has one for each account that it writes to.
"""

import time
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, select

from qunyou.chat.types import Chat
from qunyou.store.database import Database
from qunyou.store.sqlite import upsert
from qunyou.store.tables import bookmarks


class Bookmark(NamedTuple):
    alias: str
    time: float
    """On the platform's clock."""


class Bookmarks:
    def __init__(self, database: Database) -> None:
        self._moved = database.batch(_save)
        self._marks: dict[Chat, dict[str, Bookmark]] = {}
        for key, *mark in database.peek(lambda c: c.execute(select(bookmarks)).all()):
            chat, _, account = key.partition("@")
            self._marks.setdefault(Chat.parse(chat), {})[account] = Bookmark(*mark)
        self.at_start = max(
            (mark.time for marks in self._marks.values() for mark in marks.values()), default=0
        )
        """The latest time, on the platform's clock, that an earlier process heard of."""
        self.gaps: dict[tuple[Chat, str], Bookmark] = {}
        """By chat and account, where the unfetched stretch begins."""

    def passed(self, chat: Chat, account: str, alias: str, sent: float) -> None:
        """A message was heard. One that is delivered late does not move the bookmark back."""
        marks, whose = self._marks.setdefault(chat, {}), "" if chat.is_group else account
        if whose not in marks or sent >= marks[whose].time:
            marks[whose] = Bookmark(alias, sent)
            self._moved.add((f"{chat.key}@{whose}".removesuffix("@"), marks[whose]))

    def latest(self, chat: Chat, account: str) -> Bookmark | None:
        return self._marks.get(chat, {}).get("" if chat.is_group else account)

    def open_gap(self, chat: Chat, account: str) -> None:
        """Nothing says what was forgotten in a chat that has no bookmark, so it starts from now."""
        if mark := self.latest(chat, account):
            self.gaps.setdefault((chat, account), mark)
        else:
            self.passed(chat, account, "", int(time.time()))

    def skip(self, chat: Chat) -> None:
        """No account is ever to fetch what the chat has said until now."""
        for key in [key for key in self.gaps if key[0] == chat]:
            del self.gaps[key]
        for account in self._marks.get(chat, ()):
            self.passed(chat, account, "", int(time.time()))


def _save(connection: Connection, moved: Sequence[tuple[str, Bookmark]]) -> None:
    rows = [{"chat": key, **mark._asdict()} for key, mark in dict(moved).items()]
    upsert(connection, bookmarks, rows)
