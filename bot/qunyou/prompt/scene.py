"""What goes into the assembler, and what comes out."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple

from qunyou.chat.types import Chat, Line
from qunyou.llm.types import Message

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
Stage = Literal["planner", "replyer", "plain"]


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


@dataclass(slots=True)
class Block:
    """Never changed once laid out. It is not frozen, which would make it five times dearer."""

    label: str
    role: Role
    text: str
    fixed: bool = False
    """The owner's text, the same from turn to turn. It holds no chat text and no member's name."""
    line: int | None = None
    """The id of the line that it shows."""
    varies: bool = False
    """It may read differently, or stand elsewhere, next turn."""


class Templates(NamedTuple):
    """A second pass over the owner's texts, after the macros."""

    guard: Callable[[str], str]
    """Makes what the owner did not write inert for that pass."""
    run: Callable[[list[Block], dict[str, Any]], Awaitable[None]]
    """Rewrites the blocks, and adds to the variables that macros wrote."""


@dataclass
class Scene:
    """One turn's material. Its texts are final: no macro in them is ever expanded."""

    chat: Chat
    now: datetime
    bot_name: str
    asker: str
    history: list[Line]
    """Oldest first. The model knows a line by its place here: `#1` is the first."""
    quoted: dict[int, Line] = field(default_factory=dict)
    """Quoted lines that are older than the history."""
    instructions: dict[Stage, str] = field(default_factory=dict)
    """The default instructions. A Profile's own replace the planner's."""
    standing: list[Block] = field(default_factory=list)
    """Fixed material for every stage, such as the owner's note on this chat."""
    abilities: str = ""
    """Fixed material for the planner alone: embedded skills and the rare functions."""
    offered: frozenset[str] = frozenset()
    """The names of the functions that the planner may call."""
    lore: list[Insertion] = field(default_factory=list)
    notes: list[Block] = field(default_factory=list)
    """Material of this turn alone, which ends the request."""
    asked: set[int] = field(default_factory=set)
    """The ids of the lines to be answered."""
    players: Mapping[str, str] = field(default_factory=dict)
    """Character names by user id."""
    described: str = ""
    """What the players say of their characters, already made safe."""
    recap: list[Block] = field(default_factory=list)
    """What stands for the lines that have left the history, just before it."""
    roleplay: bool = False
    results: str = ""
    """What fills the preset's Agent Results."""
    rewritten: dict[int, str] = field(default_factory=dict)
    """Lines' texts after the owner's regex scripts, by id, already made safe."""
    lore_rewritten: bool = False
    templates: Templates | None = None
    variables: dict[str, Any] = field(default_factory=dict)
    changed_variables: dict[str, Any] = field(default_factory=dict)
    """What macros wrote, counted once however often they ran."""


@dataclass(frozen=True)
class Prompt:
    """Only the first blocks have the role `system`; together they are the one system message."""

    blocks: Sequence[Block]
    messages: list[Message]
    sampling: Mapping[str, Any]
