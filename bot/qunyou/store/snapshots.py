"""Copies of the database."""

import itertools
import sqlite3
from contextlib import closing
from datetime import datetime
from pathlib import Path

from qunyou.chat.types import UserError
from qunyou.store.sqlite import copy_database

PREFIX = "snapshot-"


def snapshot_path(backups: Path, label: str, suffix: str = "") -> Path:
    """An unused name for something that may one day be deleted to make room."""
    stem = f"{PREFIX}{datetime.now():%Y%m%d-%H%M%S}-{label}"
    names = (f"{stem}{f'-{count}' if count else ''}{suffix}" for count in itertools.count())
    return next(backups / name for name in names if not (backups / name).exists())


def take_snapshot(database: Path, backups: Path, label: str) -> Path:
    target = snapshot_path(backups, label, ".db")
    try:
        copy_database(database, target)
    except sqlite3.Error as error:
        target.unlink(missing_ok=True)
        raise UserError(f"没能在 {backups} 留下快照，所以没有改动数据库：{error}") from error
    return target


def is_sound(database: Path) -> bool:
    try:
        with closing(sqlite3.connect(database)) as connection:
            return bool(connection.execute("PRAGMA quick_check(1)").fetchone() == ("ok",))
    except sqlite3.Error:
        return False
