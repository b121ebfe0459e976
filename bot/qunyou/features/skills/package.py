"""A folder or a zip that holds SKILL.md and reference files."""

import io
import os
import stat
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from qunyou.chat.types import UserError
from qunyou.config.files import decode, read_bytes
from qunyou.config.names import check_name

MAIN = "SKILL.md"
ARCHIVES = (".zip", ".ttskill")
MAX_FILES = 1000
MAX_FILE_BYTES = 16 * 2**20
MAX_TOTAL_BYTES = 256 * 2**20
MAX_RATIO = 100
UTF8_NAMES = 0x800
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, OSError, EOFError, ValueError, RuntimeError)

Package = dict[str, Callable[[], bytes]]
"""Each file's path below SKILL.md's folder, and the way to read it."""


class Member(NamedTuple):
    path: str
    size: int
    read: Callable[[], bytes]


def open_package(source: Path | bytes | Mapping[str, bytes]) -> Package:
    """From a folder, a zip's path or bytes, or loose files. Nothing is read until asked for."""
    if isinstance(source, Mapping):
        return _checked(Member(path, len(b), partial(bytes, b)) for path, b in source.items())
    return _checked(_walk(source) if isinstance(source, Path) and source.is_dir() else _zip(source))


def holds_skill(archive: bytes) -> bool:
    try:
        with zipfile.ZipFile(io.BytesIO(archive)) as opened:
            return any(_is_main(name) for name in opened.namelist())
    except ZIP_ERRORS:
        return False


def _is_main(path: str) -> bool:
    return path.replace("\\", "/").rpartition("/")[2].lower() == MAIN.lower()


def _checked(members: Iterable[Member]) -> Package:
    found = list(islice(members, MAX_FILES + 1))
    if len(found) > MAX_FILES:
        raise UserError(f"技能包里的文件太多，最多 {MAX_FILES} 个")
    sizes = [member.size for member in found]
    if max(sizes, default=0) > MAX_FILE_BYTES or sum(sizes) > MAX_TOTAL_BYTES:
        raise UserError("技能包太大：每个文件最多 16 MiB，总共最多 256 MiB")
    files: Package = {}
    for member in found:
        parts = [part for part in member.path.replace("\\", "/").split("/") if part != "."]
        if ".." in parts or "" in parts:
            raise UserError(f"技能包里的路径 {member.path} 指向了包外")
        if not any(part.startswith(".") or part == "__MACOSX" for part in parts):
            for part in parts:
                check_name(part, f"技能包里的文件名 {part} ", 200)
            files["/".join(parts)] = member.read
    mains = sorted(filter(_is_main, files), key=lambda path: path.count("/"))
    if not mains:
        raise UserError(f"技能包里没有 {MAIN}")
    if len(mains) > 1 and mains[0].count("/") == mains[1].count("/"):
        raise UserError(f"技能包里有好几个 {MAIN}，请分开导入")
    root = mains[0][: -len(MAIN)]
    main = files.pop(mains[0])
    inside = {path[len(root) :]: files[path] for path in sorted(files) if path.startswith(root)}
    return {MAIN: main} | inside


def _walk(root: Path) -> Iterator[Member]:
    """Links are left out, so that nothing outside the folder can be read through it."""
    root = root.resolve()
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for file in (Path(folder, name) for name in names):
            if file.is_file() and file.resolve() == file:
                path = file.relative_to(root).as_posix()
                yield Member(path, file.stat().st_size, partial(read_bytes, file))


def _zip(source: Path | bytes) -> Iterator[Member]:
    def opened() -> zipfile.ZipFile:
        return zipfile.ZipFile(io.BytesIO(source) if isinstance(source, bytes) else source)

    def read(entry: zipfile.ZipInfo) -> bytes:
        try:
            with opened() as archive, archive.open(entry) as file:
                return file.read(entry.file_size + 1)
        except ZIP_ERRORS:
            raise UserError(f"压缩包里的 {entry.filename} 读不出来：已损坏或者有密码") from None

    try:
        with opened() as archive:
            entries = [e for e in archive.infolist() if not e.filename.endswith(("/", "\\"))]
    except ZIP_ERRORS:
        raise UserError("不是有效的 zip 压缩包") from None
    packed = sum(entry.compress_size for entry in entries)
    if sum(entry.file_size for entry in entries) > max(packed * MAX_RATIO, 2**20):
        raise UserError(f"压缩包的压缩比超过了 {MAX_RATIO}:1")
    for entry in entries:
        path = entry.filename
        if not entry.flag_bits & UTF8_NAMES and path == entry.orig_filename and not path.isascii():
            path = decode(path.encode("cp437"), "压缩包里的文件名")
        if stat.S_ISLNK(entry.external_attr >> 16):
            raise UserError(f"压缩包里的 {path} 是符号链接")
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise UserError("压缩包用了不支持的压缩方法，请用普通的 zip 格式重新压缩")
        yield Member(path, entry.file_size, partial(read, entry))
