"""Copies of the database."""

import itertools
import sqlite3
import tempfile
from datetime import datetime
from pathlib import Path

from qunyou.chat.types import UserError
from qunyou.store.sqlite import copy_database

PREFIX, STAMP, DAILY = "snapshot-", "%Y%m%d-%H%M%S", "daily"


def snapshot_path(backups: Path, label: str, suffix: str = "") -> Path:
    """An unused name for something that may one day be deleted to make room."""
    stem = f"{PREFIX}{datetime.now():{STAMP}}-{label}"
    names = (f"{stem}{f'-{count}' if count else ''}{suffix}" for count in itertools.count())
    return next(backups / name for name in names if not (backups / name).exists())


def take_snapshot(database: Path, backups: Path, label: str) -> Path:
    """It gets its name only when it is whole, so a kill leaves nothing that passes for one."""
    backups.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".backup-", dir=backups) as scratch:
        try:
            copy_database(database, draft := Path(scratch, database.name))
        except sqlite3.Error as error:
            raise UserError(f"没能在 {backups} 留下快照，所以没有改动数据库：{error}") from error
        return draft.rename(snapshot_path(backups, label, ".db"))


def daily_backups(backups: Path) -> list[Path]:
    """Newest first."""
    return sorted(backups.glob(f"{PREFIX}[0-9]*-{DAILY}*.zip"), reverse=True)


def with_journals(database: Path) -> list[Path]:
    return [Path(f"{database}{ending}") for ending in ("", "-wal", "-shm", "-journal")]


def set_aside(database: Path, backups: Path) -> Path:
    """Move a database that nobody has open."""
    folder = snapshot_path(backups, database.stem)
    folder.mkdir(0o700, parents=True)
    for file in filter(Path.exists, with_journals(database)):
        file.rename(folder / file.name)
    return folder
