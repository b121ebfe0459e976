"""Rows from another bot's SQLite file, or from its dump as JSON, a few at a time."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

from qunyou.chat.types import UserError
from qunyou.features.moving.sources.source import Row

PAGE_ROWS, PAGE_BYTES = 2000, 2 << 20
FARTHEST_JUMP = 1 << 40


def rows_in(file: Traversable, table: str) -> Iterator[Row]:
    """There are none if the file or table is missing. Damage raises `UserError` last."""
    if file.is_file():
        is_database = isinstance(file, Path) and file.suffix == ".db"
        yield from _stored(Path(str(file)), table) if is_database else _dumped(file, table)


def tables_in(path: Path) -> set[str]:
    try:
        with closing(_connect(path)) as connection:
            return {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
    except sqlite3.Error as error:
        raise UserError(f"{path.name} 读不了（{error}）") from None


def parsed(value: Any) -> Any:
    """A JSON column, which is text in a database."""
    return json.loads(value or "null") if isinstance(value, str) else value


def _dumped(file: Traversable, table: str) -> Iterator[Row]:
    import ijson

    try:
        with file.open("rb") as opened:
            yield from ijson.items(opened, f"{table}.item", use_float=True)
    except ijson.JSONError:
        raise UserError(f"{file.name} 已损坏，只读到了前面的") from None


def _stored(path: Path, table: str) -> Iterator[Row]:
    """No lock is held between pages. A damaged stretch is passed in growing jumps."""
    after, jump, damaged = 0, 1, False
    while jump < FARTHEST_JUMP:
        page: list[Row] = []
        try:
            _fill(page, path, table, after)
        except sqlite3.Error as error:
            if "no such table" in str(error):
                return
            if not error.sqlite_errorname.startswith("SQLITE_CORRUPT"):
                raise UserError(f"{path.name} 读不了（{error}）") from None
            damaged = True
        else:
            if not page:
                break
        yield from page
        after, jump = (page[-1]["_row"], 1) if page else (after + jump, jump + jump // 4 + 1)
    if damaged:
        raise UserError(f"{path.name} 有一部分损坏了，只读到了其余的")


def _fill(page: list[Row], path: Path, table: str, after: int) -> None:
    query = f'SELECT rowid AS _row, * FROM "{table}" WHERE rowid > ? ORDER BY rowid LIMIT ?'
    with closing(_connect(path)) as connection:
        rows, size = connection.execute(query, (after, PAGE_ROWS)), 0
        names = [column[0] for column in rows.description]
        for row in rows:
            page.append(dict(zip(names, row, strict=True)))
            if (size := size + sum(len(v) for v in row if type(v) in (str, bytes))) > PAGE_BYTES:
                break


def _connect(path: Path) -> sqlite3.Connection:
    with path.open("rb") as file:
        logged = file.read(19)[18:] == b"\2"
    # Such a file with no log beside it is not in use, and SQLite would leave a new log there.
    idle = logged and not path.with_name(f"{path.name}-wal").exists()
    address = f"{path.resolve().as_uri()}?mode=ro&immutable={idle:d}"
    connection = sqlite3.connect(address, uri=True, timeout=30)
    connection.text_factory = lambda data: data.decode(errors="replace")
    connection.execute("PRAGMA writable_schema = ON")  # Or a file cut short gives nothing.
    return connection
