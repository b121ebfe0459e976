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
    late: bool = False
    """It was missed when it was sent: it comes from a backlog, or from catching up."""
    position: float = 0
    """Where a missed message belongs in history; 0 for the end."""
    role: Access = Access.MEMBER
    rank: str = ""
    """群主 or 管理员, if the sender is one."""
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
    invites: bool = False
    """It is a card that invites the bot to a group."""
    foreign: bool = False
    """It is a command of another plugin in this process."""
