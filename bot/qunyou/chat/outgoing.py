"""What the bot sends, and the way out to a platform.

SendError
├── SendFailedError       certainly not delivered
└── SendUnconfirmedError  perhaps delivered, so never sent again
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from qunyou.chat.types import Chat, Media

VOICE_MARK = "[语音]"


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Mention:
    user_id: str
    name: str


@dataclass(frozen=True)
class Quote:
    alias: str


@dataclass(frozen=True)
class Face:
    id: int
    name: str


@dataclass(frozen=True)
class Image:
    """`text` stands for the picture in history and is checked like any outgoing text."""

    data: bytes
    text: str = "[图片]"


@dataclass(frozen=True)
class Forward:
    """Long text folded into one forwarded message. It is sent alone."""

    pages: tuple[str, ...]


@dataclass(frozen=True)
class Gesture:
    """An `emoji` on the message `alias`, or else a poke of `user_id`. It is sent alone."""

    text: str
    user_id: str = ""
    alias: str = ""
    emoji: int = 0


@dataclass(frozen=True)
class Voice:
    """`text` as a sound file, or read in a group by one of QQ's `character`s. It is sent alone."""

    text: str
    data: bytes = b""
    character: str = ""


Part = Gesture | Text | Mention | Quote | Face | Image | Forward | Voice


def as_text(parts: Sequence[Part]) -> str:
    """How a message reads in history, and on a platform that has only text."""
    return "".join(map(_part_text, parts))


def _part_text(part: Part) -> str:
    match part:
        case Gesture(text) | Text(text) | Image(_, text):
            return text
        case Mention(_, name):
            return f"@{name} "
        case Face(_, name):
            return f"[{name}]"
        case Forward(pages):
            return "\n".join(pages)
        case Voice(text):
            return VOICE_MARK + text
        case Quote():
            return ""


class Said(NamedTuple):
    text: str
    written: str | None = None
    """As in `Line`."""


class Forwarded(NamedTuple):
    """One message inside a forward. Its name proves nothing."""

    name: str
    text: str
    media: Sequence[Media]


class SendError(Exception):
    """The message says why, in Chinese."""


class SendFailedError(SendError):
    pass


class SendUnconfirmedError(SendError):
    pass


class Transport(Protocol):
    """One connected account."""

    @property
    def account(self) -> str: ...

    @property
    def onebot(self) -> bool:
        """Whether faces, forwards and `call` work here."""

    async def send(self, chat: Chat, parts: Sequence[Part]) -> str:
        """Deliver one message and return its platform id. Raises `SendError`."""

    async def forwarded(self, ref: str) -> list[Forwarded]:
        """The messages of a forward."""

    async def title(self, chat: Chat) -> str:
        """A group's name, or "". Raises `SendError`."""

    async def own_name(self, chat: Chat) -> str:
        """The name that a group sees on the bot's messages, or "". Raises `SendError`."""

    async def call(self, action: str, **params: Any) -> Any:
        """Call a OneBot action and return its data. Raises `SendError`."""
