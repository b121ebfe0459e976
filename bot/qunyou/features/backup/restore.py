"""Putting a backup in place: checked first, and with what it replaces set aside."""

import contextlib
import os
import shutil
import sqlite3
import tempfile
import time
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

from filelock import FileLock, Timeout
from sqlalchemy import inspect, update

from qunyou.chat.types import UserError
from qunyou.config.files import decode, parse_json
from qunyou.config.moves import finish_moves, is_moving, move_all
from qunyou.config.paths import Paths, command
from qunyou.features.backup.archive import (
    FOLDERS,
    FORMAT,
    MANIFEST,
    code_paths,
    databases_of,
    is_database,
    remove,
)
from qunyou.features.backup.redaction import carry_keys
from qunyou.store.migrate import read_format
from qunyou.store.sends import note_handled
from qunyou.store.snapshots import snapshot_path, with_journals
from qunyou.store.sqlite import (
    connect_existing,
    copy_database,
    create_database,
    is_sound,
    open_engine,
)
from qunyou.store.tables import bookmarks

MAX_FILES = 200_000
MAX_MANIFEST_BYTES = 10_000


def restore_backup(
    paths: Paths, file: Path, *, with_code: bool = False, only_damaged: bool = False
) -> list[str]:
    """Restore a backup or a bare database snapshot, and return what the owner should know."""
    if not file.exists():
        raise UserError(f"没有恢复：找不到文件 {file}")
    with _staging(paths) as staged:
        if bare := is_database(file):
            _copy_snapshot(file, staged)
        has_secrets = bare or _unpack(file, staged)
        if only_damaged:
            replaced = _damaged(paths)
            for database in replaced:
                if not _counterpart(paths, staged, database).exists():
                    afresh = command("discard-damaged", paths)
                    raise UserError(
                        f"{file.name} 里没有 {database.name}。换一份，或者放弃它：{afresh}"
                    )
            notes = [f"只换了 {'、'.join(one.name for one in replaced)}，其余的保持不变。"]
        elif bare:
            replaced, notes = [paths.database], ["这是一份数据库快照，所以设置和素材保持不变。"]
        else:
            notes = _settle_code(paths, staged, with_code)
            notes += [] if has_secrets else _keep_keys(paths, staged)
            replaced = [paths.database, *(paths.data / folder for folder in FOLDERS)]
        for database in {paths.database, *databases_of(paths)}:
            theirs = _counterpart(paths, staged, database)
            if theirs.exists() and any(map(database.is_relative_to, replaced)):
                _check_database(theirs, file)
        if paths.database in replaced:
            _prepare_database(paths, staged)
            _carry_answered(paths)
            staged.restored.touch()
            replaced.append(paths.restored)
        return notes + _swap(paths, staged, replaced)


def discard_damaged(paths: Paths) -> list[str]:
    """Go on without the damaged databases. What was heard since the damage is kept."""
    with _staging(paths) as staged:
        replaced = _damaged(paths)
        if is_sound(paths.interim):
            _copy_snapshot(paths.interim, staged)
        create_database(staged.database, wal=True)
        names = "、".join(one.name for one in replaced)
        return [f"已放弃 {names}，可以启动机器人了。", *_swap(paths, staged, replaced)]


@contextlib.contextmanager
def _staging(paths: Paths) -> Iterator[Paths]:
    try:
        paths.data.mkdir(parents=True, exist_ok=True)
        with FileLock(paths.lock, timeout=0):
            finish_moves(paths)
            scratch = Path(tempfile.mkdtemp(prefix=".restore-", dir=paths.data))
            try:
                yield Paths(scratch)
            finally:
                if not is_moving(paths):
                    shutil.rmtree(scratch, ignore_errors=True)
    except Timeout:
        raise UserError("机器人正在使用这个数据目录，请先停止它再恢复") from None
    except OSError as error:
        cause = f"{error.filename or paths.data}：{error.strerror or error}"
        state = "恢复只做了一半，下次启动时会接着做" if is_moving(paths) else "没有恢复"
        raise UserError(f"{state}：{cause}") from error


def _damaged(paths: Paths) -> list[Path]:
    """Damage that only the running bot met has left an interim database."""
    own = databases_of(paths)
    damaged = {database for database in own if not is_sound(database)}
    if paths.interim.exists() or (paths.logs.exists() and not paths.database.exists()):
        damaged.add(paths.database)
    if not damaged:
        raise UserError("没有损坏的数据库，所以什么都没有改")
    return sorted(damaged)


def _counterpart(paths: Paths, other: Paths, file: Path) -> Path:
    return other.data / file.relative_to(paths.data)


def _copy_snapshot(file: Path, staged: Paths) -> None:
    try:
        copy_database(file, staged.database)
    except sqlite3.Error as error:
        raise UserError(f"{file.name} 里的数据库已损坏，或者读不出来（{error}）") from error


def _unpack(file: Path, staged: Paths) -> bool:
    """Say whether the backup holds the secrets."""
    try:
        with zipfile.ZipFile(file) as archive:
            entries = archive.infolist()
            if MANIFEST not in archive.namelist():
                raise UserError(f"{file.name} 不是群友的备份：里面没有 {MANIFEST}")
            with archive.open(MANIFEST) as source:
                manifest = parse_json(decode(source.read(MAX_MANIFEST_BYTES), MANIFEST), MANIFEST)
            if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
                raise UserError(f"{file.name} 的格式不认识，可能来自更新的群友；请先升级")
            if len(entries) > MAX_FILES:
                raise UserError(f"{file.name} 里的文件超过了 {MAX_FILES} 个")
            if (size := sum(e.file_size for e in entries)) > shutil.disk_usage(staged.data).free:
                raise UserError(f"磁盘空间不够：{file.name} 解开后有 {size >> 20} MB")
            for entry in entries:
                path = PureWindowsPath(entry.filename)
                if path.anchor or ".." in path.parts:
                    raise UserError(f"{file.name} 里的 {entry.filename} 指向了数据目录之外")
                unpacked = Path(archive.extract(entry, staged.data))
                unpacked.chmod(0o700 if entry.is_dir() else 0o600)
            return manifest.get("secrets") is True
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise UserError(f"{file.name} 不是完整的备份文件，可能已损坏（{error}）") from error


def _check_database(database: Path, file: Path) -> None:
    if not is_sound(database):
        raise UserError(f"{file.name} 里的数据库已损坏")


def _prepare_database(paths: Paths, staged: Paths) -> None:
    """What was said since the backup is not to be fetched from QQ: the chat may have been off."""
    create_database(staged.database, wal=True)
    engine = open_engine(staged.database)
    try:
        with engine.begin() as connection:
            used = paths.database.exists() or paths.safeguards.exists()
            if read_format(connection) and used and inspect(connection).has_table(bookmarks.name):
                connection.execute(update(bookmarks).values(alias="", time=int(time.time())))
    finally:
        engine.dispose()
    if not paths.safeguards.exists():
        _carry_opt_outs(paths, staged)
    with staged.database.open("r+b") as written:
        os.fsync(written.fileno())


def _carry_opt_outs(paths: Paths, staged: Paths) -> None:
    """From a folder that only format 1 has used, and that so has no forgotten.jsonl yet."""
    with (
        contextlib.suppress(sqlite3.Error),
        contextlib.closing(connect_existing(paths.database)) as old,
        contextlib.closing(connect_existing(staged.database)) as new,
        new,
    ):
        members = old.execute("SELECT chat, user_id FROM opt_outs")
        new.executemany("INSERT OR IGNORE INTO opt_outs VALUES (?, ?)", members)


def _carry_answered(paths: Paths) -> None:
    """QQ may deliver a question again that was answered after the backup was made."""
    query = "SELECT fingerprint FROM lines WHERE fingerprint AND run_id ORDER BY id DESC LIMIT 100"
    with (
        contextlib.suppress(sqlite3.Error),
        contextlib.closing(connect_existing(paths.database)) as old,
    ):
        note_handled(paths.sends, [mark for (mark,) in old.execute(query)])


def _keep_keys(paths: Paths, staged: Paths) -> list[str]:
    """A download has no keys and only two of the configuration files, so the rest stay."""
    with contextlib.suppress(UserError):  # Broken settings may be the very reason for restoring.
        carry_keys(paths, staged)
    if paths.providers.exists():
        remove(staged.providers)
    for folder, replaced in (("config", paths.settings), ("plugins", paths.agent)):
        for entry in sorted((paths.data / folder).rglob("*")):
            ours = entry.is_relative_to(replaced) or entry in code_paths(paths)
            if not entry.is_dir() and not ours:
                _copy(entry, staged.data / entry.relative_to(paths.data))
    if paths.providers.exists():
        return ["这份备份不含密钥：现有的模型服务商、密码和令牌保持不变。"]
    return ["这份备份不含密钥：启动后请在网页上重新填写，并核对 NapCat 里的令牌。"]


def _settle_code(paths: Paths, staged: Paths, with_code: bool) -> list[str]:
    """Done on the unpacked files, so that the file system decides which names are the same."""
    skipped = False
    for ours, theirs in zip(code_paths(paths), code_paths(staged), strict=True):
        if not (with_code and theirs.exists()):
            skipped |= remove(theirs)
            _copy(ours, theirs)
    note = "备份里的插件代码和 MCP 命令没有恢复；信得过它的话，加上 --with-code 再来一次。"
    return [note] if skipped else []


def _swap(paths: Paths, staged: Paths, replaced: list[Path]) -> list[str]:
    aside = Paths(snapshot_path(paths.backups, "before-restore"))
    files = [file for one in replaced for file in with_journals(one)]
    outdated = [paths.safeguards, *with_journals(paths.interim)]
    leaving = [
        (f, _counterpart(paths, aside, f)) for f in (*files, *outdated) if os.path.lexists(f)
    ]
    coming = [(_counterpart(paths, staged, file), file) for file in files]
    if leaving:
        aside.data.mkdir(0o700, parents=True)
    try:
        move_all(paths, leaving + [move for move in coming if move[0].exists()])
    finally:
        with contextlib.suppress(OSError):
            aside.data.rmdir()  # Only if all was undone.
    return [f"被换下来的数据在 {aside.data}"] if leaving else []


def _copy(source: Path, target: Path) -> None:
    if source.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, target, symlinks=True)
        else:
            shutil.copy2(source, target)
