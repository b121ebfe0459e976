"""Copies of the database, and the room that the automatic ones may take."""

import itertools
import shutil
import sqlite3
from contextlib import closing
from datetime import datetime
from pathlib import Path

from qunyou.chat.errors import UserError
from qunyou.store.sqlite import copy_database

PREFIX = "snapshot-"


def snapshot_path(backups: Path, label: str, suffix: str = "") -> Path:
    """An unused name for something that `prune_snapshots` may one day delete."""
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


def prune_snapshots(backups: Path, limit: int) -> None:
    """Delete the oldest beyond `limit` bytes. The newest stays, as do the owner's own files."""
    total = 0
    for place, path in enumerate(sorted(backups.glob(f"{PREFIX}[0-9]*"), reverse=True)):
        total += size_of(path)
        if place and total > limit:
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()


def size_of(path: Path) -> int:
    """The bytes in a file or under a folder; what vanishes meanwhile counts for nothing."""
    try:
        if path.is_dir() and not path.is_symlink():
            return sum(map(size_of, path.iterdir()))
        return path.lstat().st_size
    except OSError:
        return 0


def is_database(file: Path) -> bool:
    """Closing a file drops this process's locks on it, so a `.db` is left to SQLite to open."""
    if file.suffix.lower() != ".db":
        return False
    try:
        with closing(sqlite3.connect(f"{file.resolve().as_uri()}?mode=rw", uri=True)) as connection:
            connection.execute("PRAGMA schema_version")
    except sqlite3.DatabaseError as error:
        return error.sqlite_errorname not in ("SQLITE_NOTADB", "SQLITE_CANTOPEN")
    return True


def is_sound(database: Path) -> bool:
    try:
        with closing(sqlite3.connect(database)) as connection:
            return bool(connection.execute("PRAGMA quick_check(1)").fetchone() == ("ok",))
    except sqlite3.Error:
        return False
