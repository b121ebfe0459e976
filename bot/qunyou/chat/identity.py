"""Where something is said, and by whom."""

import re
import unicodedata
from enum import IntEnum
from typing import Literal, NamedTuple, Self

from qunyou.chat.errors import UserError

SIMULATED_PLATFORMS = ("terminal", "sandbox")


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
