"""All that is peculiar to SQLite, apart from full-text search."""

import json
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

from sqlalchemy import (
    URL,
    Connection,
    Engine,
    Select,
    Table,
    bindparam,
    create_engine,
    event,
    func,
    select,
)
from sqlalchemy.dialects.sqlite import Insert, dialect, insert
from sqlalchemy.exc import DBAPIError

Rows = Sequence[Mapping[str, Any]]
PRAGMAS = ("journal_mode=WAL", "synchronous=NORMAL", "foreign_keys=ON", "secure_delete=ON")
BUSY_SECONDS = 5
SMALLEST_BYTES = 512
DAMAGE_SIGNS = (
    "not a database",
    "image is malformed",
    "malformed database",
    "unsupported file format",
)


def open_engine(path: Path) -> Engine:
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        connect_args={"timeout": BUSY_SECONDS, "isolation_level": None},
        json_serializer=partial(json.dumps, separators=(",", ":")),
        hide_parameters=True,
    )

    @event.listens_for(engine, "connect")
    def prepare(connection: sqlite3.Connection, _: object) -> None:
        for pragma in PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    def require_file(*_: object) -> None:
        """A further connection would quietly make a new database of one that has been emptied."""
        if not (path.exists() and path.stat().st_size):
            raise sqlite3.DatabaseError("file is not a database")

    if path.exists() and path.stat().st_size:
        event.listen(engine, "do_connect", require_file)
    return engine


def begin_writing(connection: Connection, *, patient: bool = True) -> None:
    """Take the write lock first: a reader that upgrades later fails without waiting."""
    if not patient:
        connection.exec_driver_sql("PRAGMA busy_timeout=20")
    try:
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    finally:
        if not patient:
            connection.exec_driver_sql(f"PRAGMA busy_timeout={BUSY_SECONDS * 1000:.0f}")


class Prepared:
    """A query on the way to every reply. Handed straight to the driver, it takes far less time.

    Columns are not converted, so a boolean comes back as a number.
    """

    def __init__(self, query: Select[*tuple[Any, ...]]) -> None:
        self._query = query

    def rows(self, connection: Connection, **values: object) -> list[Any]:
        """A value that is a list is for a parameter made by `listed`."""
        sql, constants = self._compiled
        lists = {name: json.dumps(v) for name, v in values.items() if isinstance(v, list)}
        return fetch(connection, sql, constants | values | lists)

    @cached_property
    def _compiled(self) -> tuple[str, dict[str, object]]:
        compiled = self._query.compile(dialect=dialect(paramstyle="named"))
        return str(compiled), dict(compiled.params or {})


def listed(name: str) -> Select[Any]:
    """The values of a `Prepared` query's parameter that is a list."""
    return select(func.json_each(bindparam(name)).table_valued("value"))


def fetch(connection: Connection, sql: str, values: Sequence[Any] | Mapping[str, Any]) -> list[Any]:
    try:
        rows: list[Any] = connection.connection.execute(sql, values).fetchall()
    except sqlite3.Error as error:
        raise DBAPIError.instance(sql, None, error, sqlite3.Error) from error
    return rows


def insert_new(connection: Connection, table: Table, rows: Rows) -> None:
    """Insert the rows whose keys are not there yet."""
    if rows:
        connection.execute(insert(table).on_conflict_do_nothing(), rows)


def upsert(connection: Connection, table: Table, rows: Rows, *, add: bool = False) -> None:
    """Insert rows. Where the key exists, replace the other columns, or `add` to them."""
    if rows:
        connection.execute(_upserting(table, tuple(rows[0]), add), rows)


@lru_cache(maxsize=64)
def _upserting(table: Table, names: tuple[str, ...], add: bool) -> Insert:
    statement = insert(table)
    changes = {
        name: table.c[name] + statement.excluded[name] if add else statement.excluded[name]
        for name in names
        if name not in table.primary_key.columns
    }
    return statement.on_conflict_do_update(table.primary_key.columns, set_=changes)


def create_database(file: Path, *, wal: bool) -> None:
    """Unless it is there. It appears with its header or not at all."""
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = file.with_name(f".{file.name}.new")
        with closing(sqlite3.connect(draft)) as connection:
            connection.execute("PRAGMA synchronous=OFF")
            connection.execute("PRAGMA journal_mode=WAL" if wal else "VACUUM")
        draft.replace(file)


def connect_existing(file: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{file.resolve().as_uri()}?mode=rw", uri=True)


def copy_database(source: Path, target: Path) -> None:
    """A consistent copy, even while another process writes."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with closing(connect_existing(source)) as old, closing(sqlite3.connect(target)) as new:
        old.backup(new)


class Check:
    """Reading a database through, which another thread may stop."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._connection: sqlite3.Connection | None = None

    def passes(self) -> bool:
        """Raises `sqlite3.Error` when there is no verdict: it is locked, say, or was stopped."""
        try:
            with closing(connect_existing(self._file)) as self._connection:
                return self._connection.execute("PRAGMA quick_check(1)").fetchall() == [("ok",)]
        except UnicodeDecodeError:  # SQLite's message quotes the garbage.
            return False
        except sqlite3.Error as error:
            if any(sign in str(error) for sign in (*DAMAGE_SIGNS, "Could not decode")):
                return False
            raise

    def stop(self) -> None:
        with suppress(sqlite3.ProgrammingError):
            if self._connection:
                self._connection.interrupt()


def is_sound(file: Path) -> bool:
    try:
        return file.stat().st_size >= SMALLEST_BYTES and Check(file).passes()
    except (OSError, sqlite3.Error):
        return False
