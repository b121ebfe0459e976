"""A folder of the owner's cards, presets or Profiles, laid over the shipped ones."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, TypeVar

from qunyou.chat.types import UserError
from qunyou.config.files import parse_json, read_text, write_json
from qunyou.config.names import safe_name
from qunyou.config.paths import resource
from qunyou.prompt.document import Document

D = TypeVar("D", bound=Document)


class DocumentFolder(Generic[D]):
    """A file is read when first used, and again at a reload if it has changed."""

    def __init__(
        self,
        title: str,
        folder: Path,
        read: Callable[[dict[str, Any], str], D],
        changed: Callable[[], None],
    ) -> None:
        self.title, self.folder, self.read, self._changed = title, folder, read, changed
        self._loaded: dict[str, D] = {}
        self._stamps: dict[str, tuple[int, int]] | None = None

    def names(self) -> list[str]:
        """The shipped ones first."""
        return list(self._shipped() | self._owned())

    def labels(self) -> dict[str, str]:
        shipped = self._shipped()
        return {name: f"{name}（内置）" if name in shipped else name for name in self.names()}

    def find(self, name: str) -> str | None:
        """The stored name that `name` means, whatever its case and suffix."""
        if name in self._loaded:
            return name
        names = self.names()
        loose = {stored.casefold(): stored for stored in names}
        wanted = name.strip().casefold()
        found = loose.get(wanted) or loose.get(re.sub(r"\.(json|png|charx)$", "", wanted))
        return name if name in names else found

    def get(self, name: str) -> D:
        if (stored := self.find(name) or name) not in self._loaded:
            self._loaded[stored] = self.load(stored)
        return self._loaded[stored]

    def load(self, name: str) -> D:
        """As its file is now."""
        stored = self.find(name) or name
        if not (path := self._owned().get(stored) or self._shipped().get(stored)):
            raise UserError(f"找不到{self.title}“{name}”，请重新导入，或在“人设”页另选一个")
        raw = parse_json(read_text(path), path.name)
        if not isinstance(raw, dict):
            raise UserError(f"{path.name} 不是{self.title}：内容应该是 {{…}} 这样的对象")
        return self.read(raw, path.name)

    def is_shipped(self, name: str) -> bool:
        return name in self._shipped()

    def is_owned(self, name: str) -> bool:
        return name in self._owned()

    def picture(self, name: str) -> Path:
        """Where the picture that a card came in is kept, for export."""
        return self.folder / "pictures" / f"{self.find(name) or safe_name(name)}.png"

    def file(self, name: str) -> Path:
        """Where the owner's file of that stored name is, or would be."""
        return self._owned().get(name) or self.folder / f"{name}.json"

    def put(self, name: str, document: D) -> str:
        """Return the stored name."""
        name = self.find(name) or self.find(safe_name(name)) or safe_name(name)
        path = self.file(name)
        write_json(path, document.export())
        self._loaded[name] = document
        self._changed()
        if self._stamps is not None:
            self._stamps[name] = _stamp(path)
        return name

    def delete(self, name: str) -> None:
        """A shipped one that was edited goes back to what was shipped."""
        if not (path := self._owned().get(name)):
            raise UserError(f"{self.title}“{name}”是内置的，或者已经删掉了")
        try:
            path.unlink()
            self.picture(name).unlink(missing_ok=True)
        except OSError as error:
            raise UserError(f"无法删除 {path.name}：{error.strerror}") from error
        self._loaded.pop(name, None)
        self._changed()
        if self._stamps is not None:
            self._stamps.pop(name, None)

    def reload(self) -> list[str]:
        """A file that has gone bad keeps its previous version."""
        old, new = self._stamps, {name: _stamp(path) for name, path in self._owned().items()}
        self._stamps, report = new, []
        self._changed()
        for name in sorted(old.keys() | new.keys() if old is not None else ()):
            if name not in new:
                self._loaded.pop(name, None)
                report.append(f"{self.title}：{name} 已删除")
            elif old is not None and new[name] != old.get(name):
                try:
                    self._loaded[name] = self.load(name)
                    report.append(f"{self.title}：{name}")
                except UserError as error:
                    new[name] = (0, 0)
                    report.append(f"{self.title}没有载入：{error}")
        strays = (
            path for path in self.folder.glob("*") if path.suffix.lower() in (".png", ".charx")
        )
        report += [
            f"{path.name} 还没有导入，请在“人设”页上传" for path in strays if path.stem not in new
        ]
        return report

    def _owned(self) -> dict[str, Path]:
        return _listing(self.folder)

    def _shipped(self) -> dict[str, Path]:
        return _listing(resource("data") / "agent" / self.folder.name)


def _listing(folder: Path) -> dict[str, Path]:
    files = folder.glob("[!.]*.[jJ][sS][oO][nN]")
    return {path.stem: path for path in sorted(files, key=lambda p: p.stem) if path.is_file()}


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_mtime_ns, status.st_size
