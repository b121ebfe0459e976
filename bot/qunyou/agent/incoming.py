"""A message as an adapter hands it over."""

from dataclasses import dataclass

from qunyou.chat.identity import Access, Chat
from qunyou.chat.line import Media


@dataclass(slots=True)
class Incoming:
    chat: Chat
    account: str
    user_id: str
    name: str
    text: str
    """The whole message, with mentions and attachments as marks."""
    words: str
    """Only what was typed."""
    alias: str = ""
    time: float = 0
    """When the platform says that it was sent; 0 for now."""
    role: Access = Access.MEMBER
    nickname: str = ""
    """The account's own name, where `name` is a group card."""
    title: str = ""
    to_me: bool = False
    """It mentions or pokes the bot."""
    mentions: tuple[str, ...] = ()
    """The ids of the others that it mentions."""
    quote: str | None = None
    media: tuple[Media, ...] = ()
    bare: bool = False
    """It is nothing but a mention of the bot."""
    foreign: bool = False
    """It is a command of another plugin in this process."""
