"""Descriptions of pictures, found by line or by content."""

from collections.abc import Sequence

from sqlalchemy import Connection, bindparam, delete, select

from qunyou.chat.line import Line
from qunyou.features.vision.tables import pictures
from qunyou.store.database import Database
from qunyou.store.lines import Reason, is_visible
from qunyou.store.sqlite import upsert

BY_DIGEST = select(pictures.c.description).where(pictures.c.digest == bindparam("digest")).limit(1)
BY_LINE = select(pictures.c.description).where(
    pictures.c.line_id == bindparam("line"), pictures.c.ref == bindparam("ref")
)


class Descriptions:
    def __init__(self, database: Database) -> None:
        self._database = database

    def of_line(self, line: Line, ref: str) -> str:
        key = {"line": line.id, "ref": ref}
        return self._database.peek(lambda c: c.scalar(BY_LINE, key)) or ""

    def of_content(self, digest: str) -> str:
        return self._database.peek(lambda c: c.scalar(BY_DIGEST, {"digest": digest})) or ""

    async def put(self, line: Line, ref: str, digest: str, description: str) -> None:
        row = {"line_id": line.id, "ref": ref, "digest": digest, "description": description}
        await self._database.write(lambda c: upsert(c, pictures, [row] * is_visible(c, line.id)))

    def forgetting(self, connection: Connection, going: Sequence[Line], reason: Reason) -> None:
        if ids := [line.id for line in going if line.media]:
            connection.execute(delete(pictures).where(pictures.c.line_id.in_(ids)))
