"""A skill: Markdown instructions that the model reads when it needs them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Kind = Literal["内置", "用户", "内置（已修改）", "插件提供"]


@dataclass(frozen=True)
class Skill:
    name: str
    body: str
    description: str
    kind: Kind = "插件提供"
    plugin: str = ""
    file: Path | None = None
    """Its Markdown file, its folder or its zip."""
    packaged: bool = False
    """Whether `file` is a folder or a zip, which may hold reference files."""
    described: bool = True
    """False when the description is only the body's first line."""
    warning: str = ""
    when_to_use: str = ""
    priority: float = 0
    max_read_chars: int | None = None
    wants_embedding: bool = False


def first_line(body: str) -> str:
    """What stands in for a missing description."""
    lines = (line.strip().lstrip("#").strip() for line in body.splitlines())
    return next((line for line in lines if line.strip("-")), "")[:80]
