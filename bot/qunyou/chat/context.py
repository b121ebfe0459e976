"""What a plugin's function is given. This is public API."""

from typing import Any, Protocol

from qunyou.chat.identity import Chat, Sender


class Storage(Protocol):
    """JSON values that belong to one plugin in one chat, and survive restarts."""

    async def get(self, key: str, default: Any = None) -> Any: ...

    async def set(self, key: str, value: Any) -> None: ...

    async def delete(self, key: str) -> None: ...

    async def items(self) -> dict[str, Any]: ...


class Context(Protocol):
    @property
    def chat(self) -> Chat:
        """The chat in which the function was called."""

    @property
    def sender(self) -> Sender:
        """The person for whom it was called."""

    @property
    def storage(self) -> Storage: ...

    async def send(self, text: str) -> None:
        """Say `text` in the chat, exactly and as plain text."""
