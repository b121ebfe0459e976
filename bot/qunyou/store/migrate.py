"""Bringing a database to this release's format."""

import logging
import time
from collections.abc import Sequence
from pathlib import Path

from sqlalchemy import Connection, Engine, MetaData, insert, inspect, select, update
from sqlalchemy.exc import OperationalError

from qunyou.chat.types import UserError
from qunyou.store.migrations import STEPS, Step
from qunyou.store.snapshots import take_snapshot
from qunyou.store.sqlite import BUSY_SECONDS, begin_writing
from qunyou.store.tables import metadata, stamp

log = logging.getLogger(__name__)


def migrate(
    engine: Engine,
    database: Path,
    backups: Path,
    steps: Sequence[Step] = STEPS,
    features: Sequence[MetaData] = (),
) -> None:
    """One transaction does it all, so a failure leaves the database as it was.

    Tables that are declared and missing, as those of a feature that was added, are made.
    """
    latest, declared = len(steps) + 1, (metadata, *features)
    with _connect(engine) as connection:
        wanted = {name for tables in declared for name in tables.tables}
        complete = wanted <= {*inspect(connection).get_table_names()}
        if read_format(connection, latest) == latest and complete:
            return
        # Altering a table drops and remakes it, which must not cascade to its children.
        connection.detach()
        connection.exec_driver_sql("PRAGMA foreign_keys=OFF")
        begin_writing(connection)
        found = read_format(connection, latest)
        if 0 < found < latest:
            snapshot = take_snapshot(database, backups, f"format-{found}")
            log.warning("正在升级数据库，升级前的快照在 %s", snapshot)
            try:
                _apply(connection, steps[found - 1 :])
            except BaseException:
                snapshot.unlink()
                raise
            connection.execute(update(stamp).values(version=latest))
        for tables in declared:
            tables.create_all(connection)
        if not found:
            connection.execute(insert(stamp).values(version=latest))
        connection.commit()


def read_format(connection: Connection, latest: int = len(STEPS) + 1) -> int:
    """0 for an empty database. Raises `UserError` for a newer one, or another program's."""
    tables = inspect(connection).get_table_names()
    if not tables:
        return 0
    found = connection.scalar(select(stamp.c.version)) if stamp.name in tables else None
    if not isinstance(found, int) or found < 1:
        raise UserError("这个数据库不是群友建立的：里面没有格式编号。它没有被改动")
    if found > latest:
        raise UserError(
            f"数据库来自更新的群友（格式 {found}，这个版本只认识到 {latest}），没有被改动。"
            "请升级群友，或者用 restore 恢复 backups 文件夹里升级前的快照"
        )
    return found


def _apply(connection: Connection, steps: Sequence[Step]) -> None:
    from alembic.migration import MigrationContext
    from alembic.operations import Operations

    operations = Operations(MigrationContext.configure(connection))
    for step in steps:
        step(operations)


def _connect(engine: Engine) -> Connection:
    """SQLite does not wait when two processes turn a new file to WAL together, so we do."""
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            return engine.connect()
        except OperationalError as error:
            if "locked" not in str(error.orig) or time.monotonic() > deadline:
                raise
            time.sleep(0.02)
