"""What a chat command is and what it is given, and the way to the commands of plugins."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from qunyou.chat.types import Access, Chat, Line, Sender

if TYPE_CHECKING:
    from qunyou.agent.gate import Heard
    from qunyou.chat.outgoing import Part
    from qunyou.llm.types import Answer
    from qunyou.tools.plugin import Function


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
    is_wish: bool = False
    """It says how its sender wants to be treated. Past a limit it still runs, unanswered."""
    listed: Callable[[Order], object] = bool
    """Whether it is of any use to this sender here. If not, the help leaves it out."""
    kept: str = ""
    """What history has in place of its answer, if that is not to be stored."""
    aliases: tuple[str, ...] = ()
    """As in `/重来`. The owner's aliases come first."""
    where: Callable[[Chat], bool] = lambda _: True
    """In other chats it is not listed, and its aliases are left to other bots."""
    open_in: Callable[[Chat], bool] = lambda _: False
    """The chats in which anyone may use it."""

    def allows(self, chat: Chat, sender: Sender) -> bool:
        own = self.own_chat and not chat.is_group
        return sender.access >= self.access or own or self.open_in(chat)


class Plugins(Protocol):
    """Whatever runs plugins' commands and events. Without it, they only offer functions."""

    def is_command(self, heard: Heard, sender: Sender) -> bool: ...

    def hear(self, heard: Heard, sender: Sender, line: Line, recorded: bool) -> str:
        """A visible line is about to be stored. If it is a command, return its verdict.

        It is not `recorded` if its author wants only their calls to the bot to be kept.
        """

    def usages(self, chat: Chat, sender: Sender) -> list[str]:
        """A line of help for each command that the sender can use there."""

    def settings_of(self, plugin: str) -> Any: ...

    def compose(self, chat: Chat, sender: Sender, given: Sequence[object]) -> list[Part]:
        """The message for what was passed to `ctx.send`."""

    async def ask(self, plugin: str, chat: Chat, payer: Sender | None, prompt: str) -> Answer: ...

    def failed(self, function: Function, chat: Chat, error: BaseException) -> None:
        """A call of the model's raised this."""
