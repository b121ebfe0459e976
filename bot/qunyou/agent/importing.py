"""A file that the owner brings, on its way to the feature that recognises it."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from qunyou.chat.errors import UserError


class Upload(NamedTuple):
    name: str
    data: bytes
    """Empty for a folder."""
    path: Path | None = None
    """Where it lies, if it came from the command line."""
    use: bool = False
    """Make it the default for all chats."""


@dataclass
class Report:
    lines: list[str] = field(default_factory=list)
    """The first says what the file was."""
    choices: dict[str, str] = field(default_factory=dict)
    """The settings that would put it to use."""


class Importer(NamedTuple):
    recognise: Callable[[Upload], bool]
    load: Callable[[Upload], Awaitable[Report]]


async def import_upload(importers: Sequence[Importer], upload: Upload) -> Report:
    """On `UserError` nothing has changed."""
    for importer in importers:
        if importer.recognise(upload):
            return await importer.load(upload)
    raise UserError(f"不认识 {upload.name} 这种文件")
