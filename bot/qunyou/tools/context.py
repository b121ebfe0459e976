"""What a plugin's code is given, and what it can say. `Context`, `At` and `Image` are public."""

from dataclasses import dataclass, field
from typing import Any, Protocol

from qunyou.chat.types import Chat, Sender


@dataclass(frozen=True)
class At:
    """An @ of one member."""

    id: str | int


@dataclass(frozen=True)
class Image:
    """A picture: the bytes of a PNG, JPEG, GIF or WebP file."""

    data: bytes = field(repr=False)


class Storage(Protocol):
    """JSON values that belong to one plugin in one chat, and survive restarts."""

    async def get(self, key: str, default: Any = None) -> Any: ...

    async def set(self, key: str, value: Any) -> None: ...

    async def delete(self, key: str) -> None: ...

    async def items(self) -> dict[str, Any]: ...


class Context(Protocol):
    """What a plugin's function, command, event handler or schedule is given."""

    @property
    def chat(self) -> Chat:
        """The chat in which it runs."""

    @property
    def sender(self) -> Sender:
        """The person for whom it runs; the bot itself if there is none."""

    @property
    def text(self) -> str:
        """The text of the message that caused it, if one did."""

    @property
    def storage(self) -> Storage: ...

    @property
    def settings(self) -> Any:
        """An instance of the model given to `plugin.settings`, as the owner filled it in."""

    async def send(self, text: str | At | Image = "", *more: str | At | Image) -> None:
        """Say one message in the chat. Text is sent exactly, and as plain text."""

    async def ask(self, prompt: str) -> str:
        """What the chat model answers to `prompt` alone."""
