"""The files of `persist/`, which go when a line that they were written for is forgotten."""

import json
from collections.abc import Sequence
from typing import TypedDict

from sqlalchemy import Connection, delete, select

from qunyou.chat.line import Line
from qunyou.store.schema.core import chat_values as table

SPACE = "persist"


class Note(TypedDict):
    text: str
    sources: list[int]


class Notes:
    def added(self, connection: Connection, added: Sequence[Line]) -> None:
        """Only the agent writes notes."""

    def forgetting(self, connection: Connection, going: Sequence[Line]) -> None:
        ids = {line.id for line in going}
        for chat in {line.chat.key for line in going}:
            place = table.c.chat == chat, table.c.space == SPACE
            rows = connection.execute(select(table.c.key, table.c.value).where(*place)).all()
            if keys := [key for key, value in rows if ids & set(json.loads(value)["sources"])]:
                connection.execute(delete(table).where(*place, table.c.key.in_(keys)))
