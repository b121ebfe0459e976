"""What members have asked to have forgotten, listed outside the database and without their words.

A database that comes from a backup has not heard of the later requests, so they are met again.
"""

import contextlib
import json
import secrets
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from sqlalchemy import Connection, delete, insert, select

from qunyou.chat.types import Chat, Line
from qunyou.features.memory.tables import last_erasure
from qunyou.store.database import Database
from qunyou.store.lines import Reason

Kind = Literal["recall", "forget", "opt-out", "opt-in", "leave-alone", "may-write"]
"""The last two are about writing first, which meets them itself."""


class Erasure(NamedTuple):
    id: str
    kind: Kind
    chat: str
    user_id: str
    line: int = 0
    time: float = 0
    """With `line`, because another database may have given that id to another line."""


class Erasures:
    def __init__(self, path: Path, database: Database) -> None:
        self._path, self._database = path, database
        self._last = ""
        self._under_way: set[tuple[str, str]] = set()
        self._behind = True
        """The database may not have met all that is listed."""

    def listed(self) -> list[Erasure]:
        """Oldest first. A kill may have torn one."""
        found = []
        with contextlib.suppress(OSError), self._path.open("rb") as file:
            for text in file:
                with contextlib.suppress(ValueError, TypeError):
                    found.append(Erasure(*json.loads(text)))
        return found

    def add(self, kind: Kind, chat: str, user_id: str, line: int = 0, time: float = 0) -> Erasure:
        """A disk that refuses must not keep anything from being forgotten."""
        erasure = Erasure(secrets.token_hex(6), kind, chat, user_id, line, time)
        if not Chat.parse(chat).is_simulated:
            with contextlib.suppress(OSError), self._path.open("a", encoding="utf-8") as file:
                file.write(f"\n{json.dumps(erasure)}")
                file.flush()
                self._last = erasure.id
        return erasure

    @contextlib.asynccontextmanager
    async def meeting(self, kind: Kind, chat: Chat, user_id: str) -> AsyncIterator[None]:
        """A member's request, which the block carries out."""
        self.add(kind, chat.key, user_id)
        self._under_way.add((chat.key, user_id))
        try:
            yield
        finally:
            self._under_way.discard((chat.key, user_id))
        await self._database.write(self._mark)

    def forgetting(self, connection: Connection, going: Sequence[Line], reason: Reason) -> None:
        if reason == "recall" and not self._behind:
            for line in going:
                if (line.chat.key, line.user_id) not in self._under_way:
                    self.add("recall", line.chat.key, line.user_id, line.id, line.time)
            self._mark(connection)

    def unmet(self, listed: list[Erasure]) -> list[Erasure]:
        last = self._database.peek(lambda c: c.scalar(select(last_erasure)))
        met = next((place + 1 for place, one in enumerate(listed) if one.id == last), 0)
        return listed[met:]

    def caught_up(self, met: Sequence[Erasure]) -> None:
        self._behind = False
        if met:
            self._last = met[-1].id
            self._database.defer(self._mark)

    def _mark(self, connection: Connection) -> None:
        if self._last and not (self._behind or self._under_way):
            connection.execute(delete(last_erasure))
            connection.execute(insert(last_erasure).values(id=self._last))
