"""The files of `persist/`, which go when a line that they were written for is forgotten."""

import json
from collections.abc import Sequence
from typing import TypedDict

from sqlalchemy import Connection, delete, select

from qunyou.chat.line import Line
from qunyou.store.lines import Reason
from qunyou.store.tables import chat_values as table

SPACE = "persist"


class Note(TypedDict):
    text: str
    sources: list[int]


def forgetting(connection: Connection, going: Sequence[Line], reason: Reason) -> None:
    """A line that merely grew old takes only the files that were last written for it."""
    ids = {line.id for line in going}
    for chat in {line.chat.key for line in going}:
        place = table.c.chat == chat, table.c.space == SPACE
        rows = connection.execute(select(table.c.key, table.c.value).where(*place)).all()
        for key, value in rows:
            sources = json.loads(value)["sources"]
            if ids.intersection(sources[-1:] if reason == "retention" else sources):
                connection.execute(delete(table).where(*place, table.c.key == key))
