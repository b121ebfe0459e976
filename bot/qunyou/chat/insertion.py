"""Lore on its way into a prompt."""

from dataclasses import dataclass
from typing import Literal

Role = Literal["system", "user", "assistant"]
Position = Literal[
    "before_char",
    "after_char",
    "before_examples",
    "after_examples",
    "before_note",
    "after_note",
    "depth",
    "outlet",
]


@dataclass(frozen=True)
class Insertion:
    """Rendered text and where its book wants it. Nothing in `text` is expanded again."""

    label: str
    text: str
    position: Position = "before_char"
    depth: int = 0
    role: Role = "system"
    outlet: str = ""
    constant: bool = False
    """The same on every turn, so it may stand in the cached prefix."""
