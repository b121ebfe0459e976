"""How much of the disk the data folder takes."""

import shutil
from pathlib import Path
from typing import NamedTuple

from qunyou.config.paths import Paths

LOW_BYTES = 500 << 20


class DiskUse(NamedTuple):
    kinds: dict[str, int]
    """Bytes, by a label for people."""
    free: int

    @property
    def total(self) -> int:
        return sum(self.kinds.values())

    @property
    def low(self) -> bool:
        return self.free < LOW_BYTES


def disk_use(paths: Paths) -> DiskUse:
    """Walks the folder, so call it on a thread."""
    kinds = dict.fromkeys(("数据库和图片", "设置和素材", "日志", "备份"), 0)
    for entry in paths.data.iterdir():
        if entry.name.startswith(paths.database.name):
            kind = "数据库和图片"
        else:
            kind = {paths.logs: "日志", paths.backups: "备份"}.get(entry, "设置和素材")
        kinds[kind] += size_of(entry)
    return DiskUse(kinds, shutil.disk_usage(paths.data).free)


def size_of(path: Path) -> int:
    """The bytes in a file or under a folder; what vanishes meanwhile counts for nothing."""
    try:
        if path.is_dir() and not path.is_symlink():
            return sum(map(size_of, path.iterdir()))
        return path.lstat().st_size
    except OSError:
        return 0
