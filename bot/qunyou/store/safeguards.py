"""A copy, outside the database, of the little that the bot must know to answer without it.

That is whom it serves, where it is muted, whom it must not hear and what it has spent today.
"""

import asyncio
import contextlib
import json
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, func, select

from qunyou.chat.types import UserError
from qunyou.config.files import write_json
from qunyou.config.paths import Paths
from qunyou.store.database import Database
from qunyou.store.sqlite import insert_new
from qunyou.store.tables import chat_values, chats, id_blocks, spending

LAST_DAY = select(func.max(spending.c.day)).scalar_subquery()
COPIED = {
    chats: select(chats),
    chat_values: select(chat_values).where(chat_values.c.space == "restraints"),
    spending: select(spending).where(spending.c.day == LAST_DAY),
    id_blocks: select(id_blocks).order_by(id_blocks.c.id.desc()).limit(1),
}


class Safeguards:
    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self._written: dict[str, Any] = {}
        self._commits = -1
        self.rows: dict[str, list[dict[str, Any]]] = {}
        self.files: set[Path] = set()
        """The database files that this folder has had."""
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            saved = self._written = json.loads(paths.safeguards.read_bytes())
            self.files = {paths.data / name for name in saved["files"]}
            self.rows = saved["rows"]

    async def refresh(self, database: Database) -> None:
        if self._commits != database.commits:
            self._commits = database.commits
            self.rows = await database.read(read_rows)
        await asyncio.to_thread(self.save)

    def save(self) -> None:
        """A disk that refuses is reported by the database."""
        names = sorted(file.relative_to(self._paths.data).as_posix() for file in {*self.files})
        if (content := {"files": names, "rows": self.rows}) != self._written:
            with contextlib.suppress(UserError):
                write_json(self._paths.safeguards, content)
                self._written = content

    def fill(self, connection: Connection) -> None:
        for table in COPIED:
            insert_new(connection, table, self.rows.get(table.name, ()))


def read_rows(connection: Connection) -> dict[str, list[dict[str, Any]]]:
    return {
        table.name: [dict(row) for row in connection.execute(query).mappings()]
        for table, query in COPIED.items()
    }
