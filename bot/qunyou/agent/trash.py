"""Copies of what the owner replaced or deleted, on their way to the feature that keeps them."""

from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlalchemy import Connection

from qunyou.chat.types import Chat

KEPT = "30 天内可以在“回收站”找回"
DISPLACED, SWAPPED = "找回旧的一份时被换下", "，换下来的那份留在了这里"


@dataclass(frozen=True)
class Copy:
    kind: str
    name: str
    why: str
    detail: str = ""
    """The page shows these four and the chat, and never `data` or `files`."""
    data: Any = None
    """JSON. It lies in the database, and so in every backup."""
    files: Mapping[str, bytes] = field(default_factory=dict)
    """They are in no backup: for whatever is large, or holds a key."""
    chat: Chat | None = None
    lines: Collection[int] = ()
    """The lines that it came from. Forgetting one reaches the copy; retention does not."""
    people: Collection[str] = ()
    """The members of `chat` whom it is about."""


class Restorer(NamedTuple):
    title: str
    restore: Callable[[Copy], Awaitable[str]]
    """Says what happened. It keeps a copy of what it replaces; on `UserError` this one stays."""
    without: Callable[[Any, set[int]], Any] | None = None
    """`data` without what came from forgotten lines. With no such function the whole copy goes."""
    pictured: bool = False
    """The page shows the file "picture", whose media type is the "mime" of `data`."""


class Trash:
    """This one keeps nothing. A feature puts its own in its place."""

    def __init__(self) -> None:
        self.kinds: dict[str, Restorer] = {}

    def keeping(self, *copies: Copy | None) -> AbstractAsyncContextManager[None]:
        """Keep them before the block runs, and drop them again if it raises."""
        return nullcontext()

    def add(self, connection: Connection, copy: Copy) -> None:
        """Keep it in the transaction that deletes the original."""

    def forget(self, connection: Connection, chat: Chat, user_id: str | None) -> None:
        """Destroy the copies that are about a member; with None, about anyone in the chat."""
