"""The files of `persist/`, which go when a line that they were written for is forgotten."""

import json
import time
from collections.abc import Sequence
from typing import TypedDict

from sqlalchemy import Connection, delete, select

from qunyou.chat.line import Line
from qunyou.config.current import Config
from qunyou.store.schema.core import chat_values as table

SPACE = "persist"


class Note(TypedDict):
    text: str
    sources: list[int]


class Notes:
    def __init__(self, config: Config) -> None:
        self._config = config

    def added(self, connection: Connection, added: Sequence[Line]) -> None:
        """Only the agent writes notes."""

    def forgetting(self, connection: Connection, going: Sequence[Line]) -> None:
        """A line that merely grew old takes only the files that were last written for it."""
        ids = {line.id for line in going}
        withdrawn = {line.id for line in going if not self._expired(line)}
        for chat in {line.chat.key for line in going}:
            place = table.c.chat == chat, table.c.space == SPACE
            rows = connection.execute(select(table.c.key, table.c.value).where(*place)).all()
            for key, value in rows:
                sources = json.loads(value)["sources"]
                if withdrawn.intersection(sources) or ids.intersection(sources[-1:]):
                    connection.execute(delete(table).where(*place, table.c.key == key))

    def _expired(self, line: Line) -> bool:
        days = self._config.settings.of(line.chat).memory_retention_days
        return bool(days) and line.time <= time.time() - days * 86400
