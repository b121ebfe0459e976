"""Telling which bot a folder or a backup is of, by what it holds."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from qunyou.chat.types import UserError
from qunyou.features.moving.report import Report
from qunyou.features.moving.sources.astrbot import AstrBot
from qunyou.features.moving.sources.astrbot_folder import BACKUP_SIGNS, FOLDER_SIGNS, Layout
from qunyou.features.moving.sources.maibot import SIGNS, MaiBot
from qunyou.features.moving.sources.source import UNREADABLE, Source


def root_of(path: Path) -> Path | None:
    """Owners name the program's folder as often as its `data`."""
    with suppress(*UNREADABLE, ValueError):
        path = path.resolve()
        if path.is_file():
            with zipfile.ZipFile(path) as archive:
                return path if {*BACKUP_SIGNS} & {*archive.namelist()} else None
        above = [path.parent] * (path.name in ("data", "config") and path.is_dir())
        choices = [(path, FOLDER_SIGNS), (path / "data", FOLDER_SIGNS)]
        choices += [(folder, SIGNS) for folder in (path, *above, path / "MaiBot")]
        return next((root for root, signs in choices if _holds(root, signs)), None)
    return None


@contextmanager
def opened(path: Path, report: Report, *, variables: bool) -> Iterator[Source]:
    """With `variables`, a key may name one of this process's."""
    if not (root := root_of(path)):
        raise UserError(f"{path} 不是 AstrBot 或 MaiBot 的文件夹或备份")
    if root.is_file():
        with zipfile.ZipFile(root) as archive:
            yield AstrBot(Layout.of_backup(zipfile.Path(archive)), report, variables)
    elif _holds(root, FOLDER_SIGNS):
        yield AstrBot(Layout.of_folder(root), report, variables)
    else:
        yield MaiBot(root, report)


def _holds(folder: Path, signs: tuple[str, ...]) -> bool:
    return any((folder / sign).is_file() for sign in signs)
