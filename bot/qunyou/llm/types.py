"""What is asked of a model, and what comes back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from qunyou.chat.types import Chat, UserError

MediaRole = Literal["transcribe", "speech", "draw"]
"""These have endpoints of their own, and no chat model fills them unasked."""
Role = Literal[
    "think", "chat", "judge", "memory", "lore", "skillify", "image", "embedding", MediaRole
]
Message = dict[str, Any]
"""One message in OpenAI's chat format."""
Failure = Literal["unconfigured", "cap", "auth", "balance", "overflow", "refused", "unavailable"]


@dataclass(frozen=True)
class Request:
    role: Role
    purpose: str
    """A short Chinese label for the ledger, such as 思考 or 记忆整理."""
    messages: Sequence[Message]
    chat: Chat | None = None
    tools: Sequence[Mapping[str, Any]] = ()
    sampling: Mapping[str, Any] = field(default_factory=dict)
    """temperature, top_p, max_tokens and the like, under OpenAI's names."""
    background: bool = False
    """Background work may take 30% of a cap, and stops first."""
    deadline: float | None = None
    """Seconds for all tries together, in place of the setting."""
    stable: int | None = None
    """How many characters of the messages the next request will begin with too, if one follows."""

    @property
    def prefill(self) -> str:
        """The start of the answer, from which the model is to go on."""
        last = self.messages[-1] if self.messages else {}
        return str(last.get("content") or "") if last.get("role") == "assistant" else ""


@dataclass(frozen=True)
class Call:
    id: str
    name: str
    arguments: dict[str, Any]
    problem: str = ""
    """Why the arguments could not be read. Such a call is answered but never run."""


@dataclass(frozen=True)
class Usage:
    input: int = 0
    cached: int = 0
    """The part of `input` that hit the provider's cache."""
    output: int = 0
    yuan: float = 0


@dataclass(frozen=True)
class Answer:
    text: str
    """Free of reasoning and tool markup."""
    calls: tuple[Call, ...]
    message: Message | None
    """What to append before the calls' results; None when there is nothing to replay."""
    usage: Usage
    model: str
    truncated: bool = False


class ModelError(UserError):
    """Every try failed. The message is for the owner, never for a chat, and holds no key."""

    def __init__(self, kind: Failure, message: str) -> None:
        super().__init__(message)
        self.kind = kind
