"""The types that every layer shares: a chat, a sender, a line, and the error for people."""

import re
import unicodedata
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal, NamedTuple, Self

SIMULATED_PLATFORMS = ("terminal", "sandbox")
IMPORTED = "导入"
"""The verdict on a line that was not heard here."""


class UserError(Exception):
    """Bad input or a refused request. The message is Chinese, names the cause and holds no key."""


class Chat(NamedTuple):
    """A group or a private chat. As text it is `group:N` on QQ, else `platform:group:N`."""

    kind: Literal["group", "private"]
    id: str
    platform: str = "qq"

    @classmethod
    def parse(cls, key: str) -> Self:
        plain = unicodedata.normalize("NFKC", key).strip()
        found = re.fullmatch(r"(?:([^:]+):)??(group|private)\s*:\s*(\S.*)", plain, re.IGNORECASE)
        if not found:
            raise UserError(f"会话“{key}”写得不对，应该是 group:群号 或 private:QQ号")
        platform, kind, number = found.groups()
        return cls("group" if kind.lower() == "group" else "private", number, platform or "qq")

    @property
    def key(self) -> str:
        short = f"{self.kind}:{self.id}"
        return short if self.platform == "qq" else f"{self.platform}:{short}"

    @property
    def is_group(self) -> bool:
        return self.kind == "group"

    @property
    def is_simulated(self) -> bool:
        """Whether this is the terminal or 试聊, where no real member listens."""
        return self.platform in SIMULATED_PLATFORMS

    @property
    def is_rehearsal(self) -> bool:
        """Whether this is 试聊 or an eval, from where nothing may act on a real chat."""
        return self.platform == "sandbox"

    def __str__(self) -> str:
        return self.key


class Access(IntEnum):
    MEMBER = 0
    ADMIN = 1
    OWNER = 2


class Sender(NamedTuple):
    """A person. `access` comes from the platform's ids, never from a name."""

    id: str
    name: str
    access: Access = Access.MEMBER


class Media(NamedTuple):
    """Something attached to a line. It is never shown to a model as it is.

    `ref` is the platform's name for it (a file name, a forward's id); `url` may have expired.
    """

    kind: Literal["image", "sticker", "forward", "file", "voice"]
    ref: str
    url: str = ""
    name: str = ""
    size: int = 0
    """In bytes, or 0 if the platform does not say."""
    checksum: str = ""


@dataclass(slots=True)
class Line:
    """One message of a chat's history. In `text`, attachments are short marks such as `[图片]`."""

    id: int
    chat: Chat
    time: float
    user_id: str
    name: str
    text: str
    bot: bool = False
    alias: str = ""
    """The platform's message id, or the id given in an import."""
    quote_id: int | None = None
    """The quoted line; 0 when a message was quoted that we do not have."""
    media: tuple[Media, ...] = ()
    verdict: str = ""
    """Why the gate did or did not run for it; on the bot's own lines, a doubt about delivery."""
    run_id: int | None = None
    hidden: str = ""
    """Why it is kept out of prompts and memory, if it is."""
    fingerprint: int | None = None
    """Equal for two deliveries of one message."""
    position: float = 0
    """Its place in the chat's history: near `time`, but it rises even when the clock steps back."""
    written: str | None = None
    """What the model reads of its own line, if that is not what the chat saw.

    Of an answer in several messages, the first holds it all and the others "".
    """

    def __post_init__(self) -> None:
        self.position = self.position or self.time
