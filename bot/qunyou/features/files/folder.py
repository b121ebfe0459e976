"""The one folder that the model may read. The owner fills it."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from qunyou.chat.types import UserError
from qunyou.config.files import decode
from qunyou.config.names import check_name
from qunyou.config.paths import Paths

MAX_BYTES = 4 * 2**20
MAX_ENTRIES = 200


class ReadableFolder:
    """Messages name only what the model asked for, never a place on the machine."""

    def __init__(self, paths: Paths) -> None:
        self._folder = paths.agent / "files"
        self._private = paths.data / "config"

    def tree(self, path: str) -> str:
        folder = self._locate(path)
        if path.strip("./ ") and not os.path.isdir(folder):  # noqa: PTH112 (a name may be too long)
            raise UserError(f"没有文件夹 {path}")
        lines = list(islice(self._walk(folder), MAX_ENTRIES + 1))
        if len(lines) > MAX_ENTRIES:
            lines[-1] = f"（只列出了前 {MAX_ENTRIES} 个，用 path 指定子文件夹可以看更多）"
        return "\n".join(lines) or "这里还没有文件。"

    def read(self, path: str) -> str:
        file = self._locate(path)
        if not os.path.isfile(file):  # noqa: PTH113 (a name may be too long)
            raise UserError(f"没有文件 {path}，可以先用 get_dir_tree 看看有哪些")
        try:
            with file.open("rb") as opened:
                data = opened.read(MAX_BYTES + 1)
        except OSError as error:
            raise UserError(f"无法读取 {path}：{error.strerror}") from None
        if len(data) > MAX_BYTES:
            raise UserError(f"{path} 太大，只能读 {MAX_BYTES >> 20} MiB 以内的文本文件")
        return decode(data, path)

    def _locate(self, path: str) -> Path:
        """Names are checked before the disk is touched: on Windows a path can name a server."""
        parts = [
            part for part in path.strip().replace("\\", "/").split("/") if part not in ("", ".")
        ]
        for part in parts:
            check_name(part, "只能读资料文件夹里的文件：路径的每一段", 255)
        place = Path(os.path.realpath(self._folder.joinpath(*parts)))
        if not self._holds(place):
            raise UserError("只能读资料文件夹里的文件")
        return place

    def _holds(self, place: Path) -> bool:
        """The folder may itself be a link, but not one that leads to the configuration."""
        root, private = self._folder.resolve(), self._private.resolve()
        apart = not private.is_relative_to(root) and not root.is_relative_to(private)
        if not apart or not place.is_relative_to(root):
            return False
        return not any(part.startswith(".") for part in place.relative_to(root).parts)

    def _walk(self, top: Path) -> Iterator[str]:
        root = self._folder.resolve()
        for folder, folders, names in os.walk(top):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            for file in (Path(folder, name) for name in sorted(names)):
                if file.is_file() and not file.name.startswith(".") and self._holds(file.resolve()):
                    yield f"{file.relative_to(root).as_posix()}（{file.stat().st_size} 字节）"
