"""The tables that an owner keeps for a chat, in a database file apart from the bot's own."""

import asyncio
import json
import sqlite3
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from qunyou.chat.types import Chat, UserError
from qunyou.store.database import StoreError
from qunyou.store.health import Health

MAX_TABLES = 50
MAX_COLUMNS = 50
MAX_ROWS = 5000
MAX_CHARS = 500_000
SCHEMA = """CREATE TABLE IF NOT EXISTS tables (
    chat TEXT, name TEXT COLLATE NOCASE, columns TEXT, rows TEXT, PRIMARY KEY (chat, name)
)"""
Cells = dict[str, str]


@dataclass
class Table:
    """Cells are text. A column that holds only numbers is numeric in queries."""

    name: str
    columns: list[str]
    rows: list[list[str]]

    def check(self) -> None:
        if not self.name.isidentifier() or len(self.name) > 40 or self.name.startswith("sqlite_"):
            raise UserError("表名只能用汉字、字母、数字和下划线，不以数字开头，最多 40 个字")
        names = {column.lower() for column in self.columns}
        if "" in names or not 0 < len(names) == len(self.columns):
            raise UserError("第一行应该是列名，不能有空的或重复的")
        size = sum(len(cell) for row in (self.columns, *self.rows) for cell in row)
        if len(self.columns) > MAX_COLUMNS or len(self.rows) > MAX_ROWS or size > MAX_CHARS:
            raise UserError(f"一张表最多 {MAX_COLUMNS} 列、{MAX_ROWS} 行、{MAX_CHARS} 个字")

    def place(self, column: str) -> int:
        if column not in self.columns:
            raise UserError(f"表 {self.name} 没有“{column}”列，只有：{'、'.join(self.columns)}")
        return self.columns.index(column)

    def updated(
        self, values: Cells, where: Cells, spared: Collection[tuple[str, ...]] = ()
    ) -> tuple["Table", str]:
        """Add a row (no `where`), delete rows (no `values`) or change rows, and say which."""
        cells = {self.place(column): cell for column, cell in values.items()}
        wanted = {self.place(column): cell for column, cell in where.items()}
        if not (cells or wanted):
            raise UserError("values 和 where 至少要给一个")
        rows = [*self.rows] if wanted else [*self.rows, [""] * len(self.columns)]
        found = (
            [
                at
                for at, row in enumerate(rows)
                if all(row[n] == cell for n, cell in wanted.items()) and tuple(row) not in spared
            ]
            if wanted
            else [-1]
        )
        if not found:
            raise UserError("没有符合 where 的行")
        for at in found:
            rows[at] = [cells.get(n, cell) for n, cell in enumerate(rows[at])] if cells else []
        table = replace(self, rows=[row for row in rows if row])
        table.check()
        return table, f"已{'添加' if not wanted else '修改' if cells else '删除'} {len(found)} 行"


@dataclass
class TableDraft:
    """A table as a run first saw it, as the run has it now, and the edits in between."""

    first: Table
    table: Table
    edits: list[tuple[Cells, Cells]] = field(default_factory=list)

    def over(self, stored: Table) -> Table:
        """The edits made again, on all but the rows that were written in the meantime."""
        if stored == self.first:
            return self.table
        spared = {*map(tuple, stored.rows)} - {*map(tuple, self.first.rows)}
        for values, where in self.edits:
            with suppress(UserError):
                stored, _ = stored.updated(values, where, spared)
        return stored


class OwnerTables:
    def __init__(self, path: Path, health: Health) -> None:
        self._path, self._health = path, health
        health.watch(path)
        self.outlines: dict[str, dict[str, list[str]]] = {}
        """By chat key, each table's columns."""

    async def reload(self) -> None:
        if self._path.exists() and self._path not in self._health.damaged:
            await asyncio.to_thread(self._outline)

    def read(self, chat: Chat, name: str) -> Table:
        """This blocks, so call it on a thread."""
        with self._open() as connection:
            if table := _find(connection, chat, name):
                return table
        raise self._missing(chat, name)

    @contextmanager
    def editing(self, chat: Chat, name: str) -> Iterator[Table]:
        """One transaction, which blocks. Nothing is saved if the block raises."""
        with self._open() as connection:
            connection.execute("BEGIN IMMEDIATE")
            if not (table := _find(connection, chat, name)):
                raise self._missing(chat, name)
            yield table
            _put(connection, chat, table)

    @contextmanager
    def saving(self, chat: Chat, drafts: Mapping[str, TableDraft]) -> Iterator[list[Table]]:
        """Like `editing`, it gives the tables as they will be. A deleted one stays away."""
        with self._open() as connection:
            connection.execute("BEGIN IMMEDIATE")
            stored = filter(None, (_find(connection, chat, name) for name in drafts))
            tables = [drafts[old.name].over(old) for old in stored if old.name in drafts]
            for table in tables:
                _put(connection, chat, table)
            yield tables

    async def put(self, chat: Chat, table: Table) -> None:
        """Add a table, or replace the one of that name."""
        if len({table.name, *self.outlines.get(chat.key, ())}) > MAX_TABLES:
            raise UserError(f"一个会话最多 {MAX_TABLES} 张表")
        await self._restructure(lambda connection: _put(connection, chat, table))

    async def drop(self, chat: Chat, name: str) -> None:
        statement = "DELETE FROM tables WHERE chat = ? AND name = ?"
        await self._restructure(lambda c: c.execute(statement, (chat.key, name)))

    async def _restructure(self, work: Callable[[sqlite3.Connection], object]) -> None:
        def run() -> None:
            with self._open() as connection:
                work(connection)
            self._outline()

        await asyncio.to_thread(run)

    def _outline(self) -> None:
        outlines: dict[str, dict[str, list[str]]] = {}
        with self._open() as connection:
            listing = connection.execute("SELECT chat, name, columns FROM tables ORDER BY name")
            for chat, name, columns in listing:
                outlines.setdefault(chat, {})[name] = json.loads(columns)
        self.outlines = outlines

    def _missing(self, chat: Chat, name: str) -> UserError:
        known = "、".join(self.outlines.get(chat.key, ())) or "（无）"
        return UserError(f"这个会话没有表“{name}”。现有的：{known}")

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            self._health.prepare(self._path)
            with closing(sqlite3.connect(self._path)) as connection, connection:
                connection.execute("PRAGMA secure_delete=ON")
                connection.execute(SCHEMA)
                yield connection
        except (sqlite3.Error, OSError) as error:
            raise StoreError(f"表格数据库 {self._path.name} 无法使用：{error}") from error


def _find(connection: sqlite3.Connection, chat: Chat, name: str) -> Table | None:
    query = "SELECT name, columns, rows FROM tables WHERE chat = ? AND name = ?"
    row = connection.execute(query, (chat.key, name)).fetchone()
    return Table(row[0], json.loads(row[1]), json.loads(row[2])) if row else None


def _put(connection: sqlite3.Connection, chat: Chat, table: Table) -> None:
    table.check()
    row = (chat.key, table.name, json.dumps(table.columns), json.dumps(table.rows))
    connection.execute("REPLACE INTO tables VALUES (?, ?, ?, ?)", row)
