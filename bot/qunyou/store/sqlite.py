"""All that is peculiar to SQLite, apart from full-text search."""

import json
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, Table, create_engine, event
from sqlalchemy.dialects.sqlite import insert

Rows = Sequence[Mapping[str, Any]]
PRAGMAS = ("journal_mode=WAL", "synchronous=NORMAL", "foreign_keys=ON", "secure_delete=ON")
BUSY_SECONDS = 5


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

    return engine


def begin_writing(connection: Connection) -> None:
    """Take the write lock first: a reader that upgrades later fails without waiting."""
    connection.exec_driver_sql("BEGIN IMMEDIATE")


def insert_new(connection: Connection, table: Table, rows: Rows) -> None:
    """Insert the rows whose keys are not there yet."""
    if rows:
        connection.execute(insert(table).on_conflict_do_nothing(), rows)


def upsert(connection: Connection, table: Table, rows: Rows, *, add: bool = False) -> None:
    """Insert rows. Where the key exists, replace the other columns, or `add` to them."""
    if not rows:
        return
    statement = insert(table)
    changes = {
        name: table.c[name] + statement.excluded[name] if add else statement.excluded[name]
        for name in rows[0]
        if name not in table.primary_key.columns
    }
    upserting = statement.on_conflict_do_update(table.primary_key.columns, set_=changes)
    connection.execute(upserting, rows)


def copy_database(source: Path, target: Path) -> None:
    """A consistent copy, even while another process writes."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(target)) as new:
        old.backup(new)
