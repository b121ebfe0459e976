"""The data folder as one zip file, consistent even while the bot runs."""

import json
import os
import shutil
import sqlite3
import tempfile
import time
import zipfile
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from pathlib import Path
from threading import Event

from qunyou.chat.types import UserError
from qunyou.config.paths import Paths, command
from qunyou.features.backup.redaction import redacted_files
from qunyou.store.safeguards import Safeguards
from qunyou.store.sqlite import connect_existing, copy_database, is_sound

MANIFEST = "qunyou-backup.json"
FORMAT = 1
FOLDERS = ("config", "plugins", "prompts")
JOURNALS = (".db-wal", ".db-shm", ".db-journal")


def default_name() -> str:
    return f"qunyou-{datetime.now():%Y%m%d-%H%M%S}.zip"


def code_paths(paths: Paths) -> tuple[Path, Path]:
    """What makes the machine run programs: plugin code and MCP commands."""
    return paths.agent / "plugins", paths.servers


def databases_of(paths: Paths) -> set[Path]:
    """The bot's own, which may be gone. The owner's files may hold others."""
    return Safeguards(paths).files | ({paths.database} if paths.database.exists() else set())


def remove(path: Path) -> bool:
    found = path.exists()
    if path.is_dir():
        shutil.rmtree(path)
    elif found:
        path.unlink()
    return found


def write_backup(paths: Paths, target: Path, *, secrets: bool, stop: Event | None = None) -> None:
    """Blocks. Without `secrets`, code stays out too, since keys are often written into it."""
    if not paths.database.is_file() and not (paths.data / "config").is_dir():
        raise UserError(f"{paths.data} 里没有群友的数据，请用 --data 指明数据目录")
    if target.exists() and not _is_backup(target):
        raise UserError(f"{target} 已经存在，而且不是群友的备份，所以没有覆盖它")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".backup-", dir=target.parent) as scratch:
            draft = Path(scratch, "draft.zip")
            draft.touch(0o600)
            with draft.open("wb") as file:
                with zipfile.ZipFile(
                    file, "w", zipfile.ZIP_DEFLATED, compresslevel=3, strict_timestamps=False
                ) as archive:
                    _fill(archive, paths, Path(scratch), secrets, stop or Event())
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
    except OSError as error:
        raise UserError(f"备份没有完成：{error.filename or target}：{error.strerror}") from error
    except sqlite3.Error as error:
        raise UserError(f"备份没有完成，数据库复制不出来：{error}") from error
    except UnicodeEncodeError as error:
        raise UserError(f"备份没有完成：文件名 {error.object!r} 是乱码，请先改名") from error


def _fill(
    archive: zipfile.ZipFile, paths: Paths, scratch: Path, secrets: bool, stop: Event
) -> None:
    def name(file: Path) -> str:
        return file.relative_to(paths.data).as_posix()

    def add(source: Path, file: Path) -> None:
        """A database is large enough to keep the bot from exiting."""
        large = source.stat().st_size > zipfile.ZIP64_LIMIT // 2
        with (
            source.open("rb") as content,
            archive.open(name(file), "w", force_zip64=large) as entry,
        ):
            while chunk := content.read(1 << 20):
                if stop.is_set():
                    raise UserError("备份没有完成：机器人正在退出")
                entry.write(chunk)

    own = databases_of(paths)
    for file in own:
        if not (file.exists() and file.stat().st_size and is_database(file)):
            raise _damaged(file)
    manifest = {"format": FORMAT, "time": int(time.time()), "secrets": secrets}
    archive.writestr(MANIFEST, json.dumps(manifest))
    if secrets:
        files = [file for folder in FOLDERS for file in _files_in(paths.data / folder)]
    else:
        files = [*_material(paths, paths.agent), *_material(paths, paths.prompts)]
        for file, text in redacted_files(paths).items():
            archive.writestr(name(file), text)
    for file in [paths.database, *files]:
        if scratch.name in file.parts or file.name.endswith(JOURNALS) or not file.is_file():
            continue
        if file == paths.database or is_database(file):
            copy_database(file, copy := scratch / "copy.db")
            if file in own and not is_sound(copy):
                raise _damaged(file)
            add(copy, file)
            copy.unlink()
        else:
            archive.write(file, name(file))


def _damaged(file: Path) -> UserError:
    return UserError(
        f"数据库 {file.name} 已损坏或不见了，所以没有备份。运行 {command('doctor')} 看怎么恢复"
    )


def _material(paths: Paths, folder: Path) -> Iterator[Path]:
    """A link may lead to a file of keys, so only what really lies in the folder counts."""
    code, root = code_paths(paths)[0].resolve(), folder.resolve()
    for file in _files_in(folder):
        if file.resolve().is_relative_to(root) and not file.resolve().is_relative_to(code):
            yield file


def _files_in(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Follows links, except round in a circle."""
    if folder.is_dir() and folder.name != "__pycache__" and folder.resolve() not in above:
        for entry in sorted(folder.iterdir()):
            yield from _files_in(entry, (*above, folder.resolve())) if entry.is_dir() else [entry]


def _is_backup(file: Path) -> bool:
    try:
        if file.is_file() and not file.stat().st_size:
            return True
        with zipfile.ZipFile(file) as archive:
            return MANIFEST in archive.namelist()
    except (OSError, zipfile.BadZipFile):
        return False


def is_database(file: Path) -> bool:
    """Closing a file drops this process's locks on it, so a `.db` is left to SQLite to open."""
    if file.suffix.lower() != ".db":
        return False
    try:
        with closing(connect_existing(file)) as connection:
            connection.execute("PRAGMA schema_version")
    except sqlite3.DatabaseError as error:
        return error.sqlite_errorname not in ("SQLITE_NOTADB", "SQLITE_CANTOPEN")
    return True
