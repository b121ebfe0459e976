"""What an owner brings from another bot, each kind on its way to the feature that takes it."""

from collections.abc import Awaitable, Callable, Collection, Generator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

from qunyou.chat.types import Chat, Line

Taker = Callable[[Any, bool], Awaitable[bool]]
"""Given an item and `dry`, says whether it is new here. If `dry`, it only looks. It replaces
nothing: a `UserError` says why the item stays behind."""
NAME_TAKEN = "这里已经有同名的，没有覆盖"
SOMEONE = "0"
"""The user id on a line whose speaker was not recorded."""


@dataclass
class History:
    """All the lines. Reading them blocks; the taker counts as it goes."""

    lines: Generator[Line, None, None]
    done: int = 0
    added: int = 0
    known: int = 0
    withheld: int = 0


class Character(NamedTuple):
    name: str
    card: dict[str, str]


class Recollection(NamedTuple):
    """A fact about `subject`, or with none an episode."""

    chat: Chat
    text: str
    start: float
    end: float = 0
    title: str = ""
    subject: str = ""
    people: Collection[str] = ()
    """The members whom it names."""


class Jargon(NamedTuple):
    chat: Chat | None
    word: str
    meaning: str
    status: Literal["owner", "learned"]


class Expression(NamedTuple):
    chat: Chat
    situation: str
    style: str
    status: Literal["owner", "learned", "rejected"]


class StickerFile(NamedTuple):
    name: str
    tags: str
    data: bytes


class SkillArchive(NamedTuple):
    name: str
    data: bytes
    on: bool


class DocumentText(NamedTuple):
    name: str
    text: str
    chats: tuple[Chat, ...] | None
    """None is all of them."""


class ToolServer(NamedTuple):
    name: str
    entry: dict[str, Any]
    """As in mcp.json."""


class ScheduledTask(NamedTuple):
    chat: Chat
    when: str
    text: str
    creator: str
    """A user id; "" is the owner."""


class Mover(Protocol):
    """Whatever reads another bot's folder or backup for `qunyou import`."""

    def recognises(self, path: Path) -> bool: ...

    async def at_terminal(self, path: Path, dry: bool, facts_to: Collection[Chat]) -> None: ...
