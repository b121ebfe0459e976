"""What a chat command is, and what it is given."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from qunyou.chat.types import Access, Chat, Line, Sender


@dataclass(frozen=True)
class Order:
    chat: Chat
    sender: Sender
    argument: str
    """What was typed after the command's name."""
    mentions: tuple[str, ...]
    quoted: Line | None
    quoting: bool
    """A message is quoted, even if it is not one that we have."""


@dataclass(frozen=True)
class Command:
    """What `run` returns, or the `UserError` that it raises, is sent to the chat as a notice."""

    name: str
    help: str
    run: Callable[[Order], Awaitable[str | None]]
    access: Access = Access.MEMBER
    usage: str = ""
    own_chat: bool = False
    """Anyone may use it in their own private chat."""
    always: bool = False
    """It works even where the bot is off or muted."""

    def allows(self, chat: Chat, sender: Sender) -> bool:
        return sender.access >= self.access or (self.own_chat and not chat.is_group)
