"""A file that the owner brings, on its way to the feature that recognises it."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from qunyou.chat.types import UserError
from qunyou.config.files import read_bytes

MAX_BYTES = 64 << 20
Way = Literal["", "ask", "update", "replace", "both"]


class Upload(NamedTuple):
    name: str
    data: bytes
    """Empty for a folder."""
    path: Path | None = None
    """Where it lies, if it came from the command line."""
    use: bool = False
    """Make it the default for all chats."""
    way: Way = ""
    """What to do if it meets something of its name. Nobody can be asked on the command line."""
    card: str = ""
    """The character card that it came inside."""

    @classmethod
    def at(cls, path: Path, *, use: bool = False) -> "Upload":
        if path.is_file() and path.stat().st_size > MAX_BYTES:
            raise UserError(f"{path.name} 太大，最多 {MAX_BYTES >> 20} MB")
        return cls(path.name, b"" if path.is_dir() else read_bytes(path), path, use)


class Change(NamedTuple):
    """One row of a preview. `old` is None where it is missing here, and `new` in the file."""

    path: tuple[str, ...]
    verdict: str
    old: object = None
    new: object = None


@dataclass
class Report:
    lines: list[str] = field(default_factory=list)
    """The first says what the file was."""
    choices: dict[str, str] = field(default_factory=dict)
    """The settings that would put it to use."""
    ways: dict[Way, str] = field(default_factory=dict)
    """With these, and their labels, it is a preview: nothing has changed yet."""
    changes: list[Change] = field(default_factory=list)
    users: list[str] = field(default_factory=list)
    """Who uses what it replaces: chats by their keys, and others in words."""
    carried: list[Upload] = field(default_factory=list)
    """What came inside it and was left out, to be asked about in turn."""


class Importer(NamedTuple):
    recognise: Callable[[Upload], bool]
    load: Callable[[Upload], Awaitable[Report]]


async def import_upload(importers: Sequence[Importer], upload: Upload) -> Report:
    """On `UserError` nothing has changed."""
    for importer in importers:
        if importer.recognise(upload):
            return await importer.load(upload)
    raise UserError(f"不认识 {upload.name} 这种文件")
