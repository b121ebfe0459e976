"""Putting a backup in place: checked first, and with what it replaces set aside."""

import contextlib
import shutil
import tempfile
import zipfile
import zlib
from pathlib import Path, PureWindowsPath

from filelock import FileLock, Timeout

from qunyou.chat.types import UserError
from qunyou.config.files import decode, parse_json
from qunyou.config.paths import Paths
from qunyou.features.backup.archive import FOLDERS, FORMAT, MANIFEST, code_paths, is_database
from qunyou.features.backup.redaction import carry_keys
from qunyou.store.migrate import read_format
from qunyou.store.snapshots import is_sound, snapshot_path
from qunyou.store.sqlite import open_engine

MAX_FILES = 200_000
MAX_MANIFEST_BYTES = 10_000


def restore_backup(paths: Paths, file: Path, *, with_code: bool = False) -> list[str]:
    """Restore a backup or a bare database snapshot, and return what the owner should know."""
    try:
        file.stat()
        bare = is_database(file)
        paths.data.mkdir(parents=True, exist_ok=True)
        with (
            FileLock(paths.lock, timeout=0),
            tempfile.TemporaryDirectory(prefix=".restore-", dir=paths.data) as scratch,
        ):
            staged = Paths(Path(scratch))
            names = [paths.database.name + ending for ending in ("", "-wal", "-shm")]
            if bare:
                shutil.copyfile(file, staged.database)
                notes = ["这是一份数据库快照，所以设置和素材保持不变。"]
            else:
                has_secrets = _unpack(file, staged)
                notes = _settle_code(paths, staged, with_code)
                notes += [] if has_secrets else _keep_keys(paths, staged)
                names += FOLDERS
            _check_database(staged.database, file)
            return notes + _swap(paths, staged, names)
    except Timeout:
        raise UserError("机器人正在使用这个数据目录，请先停止它再恢复") from None
    except OSError as error:
        cause = "找不到文件" if isinstance(error, FileNotFoundError) else error.strerror or error
        raise UserError(f"没有恢复：{error.filename or file}：{cause}") from error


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
    if not database.exists():
        return
    if not is_sound(database):
        raise UserError(f"{file.name} 里的数据库已损坏")
    engine = open_engine(database)
    try:
        with engine.connect() as connection:
            read_format(connection)
    finally:
        engine.dispose()


def _keep_keys(paths: Paths, staged: Paths) -> list[str]:
    """A download has no keys and only two of the configuration files, so the rest stay."""
    with contextlib.suppress(UserError):  # Broken settings may be the very reason for restoring.
        carry_keys(paths, staged)
    if paths.providers.exists():
        _remove(staged.providers)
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
            skipped |= _remove(theirs)
            _copy(ours, theirs)
    note = "备份里的插件代码和 MCP 命令没有恢复；信得过它的话，加上 --with-code 再来一次。"
    return [note] if skipped else []


def _swap(paths: Paths, staged: Paths, names: list[str]) -> list[str]:
    aside = snapshot_path(paths.backups, "before-restore")
    leaving = [(paths.data / name, aside / name) for name in names if (paths.data / name).exists()]
    coming = [(staged.data / name, paths.data / name) for name in names]
    if leaving:
        aside.mkdir(0o700, parents=True)
    with contextlib.ExitStack() as undo:
        for source, target in leaving + coming:
            if source.exists():
                source.rename(target)
                undo.callback(target.rename, source)
        undo.pop_all()
    return [f"被换下来的数据在 {aside}"] if leaving else []


def _remove(path: Path) -> bool:
    found = path.exists()
    if path.is_dir():
        shutil.rmtree(path)
    elif found:
        path.unlink()
    return found


def _copy(source: Path, target: Path) -> None:
    if source.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, target, symlinks=True)
        else:
            shutil.copy2(source, target)
