"""Small JSON values that belong to a chat, in named spaces."""

import json
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, bindparam, delete, select

from qunyou.chat.types import Chat, UserError
from qunyou.store.database import Database
from qunyou.store.sqlite import Prepared, upsert
from qunyou.store.tables import chat_values as table

MAX_VALUE_CHARS = 1_000_000

IN_SPACE = (table.c.chat == bindparam("in_chat"), table.c.space == bindparam("in_space"))
ALL = Prepared(select(table.c.key, table.c.value).where(*IN_SPACE))
ONE = select(table.c.value).where(*IN_SPACE, table.c.key == bindparam("name"))
REMOVE = delete(table).where(*IN_SPACE, table.c.key == bindparam("name"))
CLEAR = delete(table).where(*IN_SPACE)


@dataclass(frozen=True)
class Values:
    """One space of one chat. It is a plugin's `Storage`; a write is committed when it returns."""

    database: Database
    chat: Chat
    space: str

    async def get(self, key: str, default: Any = None) -> Any:
        value = self.database.peek(lambda c: c.scalar(ONE, self._where(name=str(key))))
        return default if value is None else json.loads(value)

    async def set(self, key: str, value: Any) -> None:
        await self.update({str(key): value})

    async def delete(self, key: str) -> None:
        await self.database.write(lambda c: c.execute(REMOVE, self._where(name=str(key))))

    async def items(self) -> dict[str, Any]:
        return self.peek()

    def peek(self) -> dict[str, Any]:
        return self.database.peek(self.read)

    def read(self, connection: Connection) -> dict[str, Any]:
        return {key: json.loads(value) for key, value in ALL.rows(connection, **self._where())}

    async def update(self, values: dict[str, Any], *, replace: bool = False) -> None:
        await self.database.write(lambda c: self.write(c, values, replace=replace))

    def write(
        self, connection: Connection, values: dict[str, Any], *, replace: bool = False
    ) -> None:
        """Set several keys in the caller's transaction; with `replace`, the other keys go."""
        texts = {key: json.dumps(value, ensure_ascii=False) for key, value in values.items()}
        if any(len(text) > MAX_VALUE_CHARS for text in texts.values()):
            raise UserError(f"要保存的值太大，最多 {MAX_VALUE_CHARS} 个字符")
        if replace:
            connection.execute(CLEAR, self._where())
        place = {"chat": self.chat.key, "space": self.space}
        upsert(connection, table, [place | {"key": key, "value": texts[key]} for key in texts])

    def set_later(self, key: str, value: Any) -> None:
        """For a caller that keeps the value in memory, and cannot wait."""
        row = {"chat": self.chat.key, "space": self.space, "key": key, "value": json.dumps(value)}
        self.database.defer(lambda c: upsert(c, table, [row]))

    def _where(self, **more: str) -> dict[str, str]:
        return {"in_chat": self.chat.key, "in_space": self.space, **more}


def everywhere(database: Database, space: str) -> list[tuple[Chat, str, Any]]:
    """(chat, key, value) for a space of every chat."""
    query = select(table.c.chat, table.c.key, table.c.value).where(table.c.space == space)
    rows = database.peek(lambda c: c.execute(query).all())
    return [(Chat.parse(chat), key, json.loads(value)) for chat, key, value in rows]
