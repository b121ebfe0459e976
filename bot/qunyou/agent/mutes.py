"""Where the bot must keep quiet for a time, and whom it must not hear. They survive a restart."""

import time
from typing import Literal, NamedTuple

from qunyou.chat.identity import Chat
from qunyou.store.store import Store
from qunyou.store.values import everywhere

SPACE = "restraints"
FOR_EVER = 1e11

Kind = Literal["mute", "ban", "ban_all", "block"]
"""`mute` and `block` are admins' commands; `ban` and `ban_all` are QQ's own mutes."""


class Mute(NamedTuple):
    chat: Chat
    kind: Kind
    user_id: str
    until: float


class Mutes:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._until: dict[Chat, dict[tuple[Kind, str], float]] = {}
        for chat, _, (kind, user_id, until) in everywhere(store.database, SPACE):
            if until > time.time():
                self._until.setdefault(chat, {})[kind, user_id] = until

    def set(self, chat: Chat, kind: Kind, until: float, user_id: str = "") -> None:
        """An `until` of 0 lifts it."""
        if until or (kind, user_id) in self._until.get(chat, {}):
            self._until.setdefault(chat, {})[kind, user_id] = until
            self._store.values(chat, SPACE).set_later(f"{kind}:{user_id}", (kind, user_id, until))

    def holds(self, chat: Chat, kind: Kind, user_id: str = "") -> bool:
        return chat in self._until and self._until[chat].get((kind, user_id), 0) > time.time()

    def active(self) -> list[Mute]:
        return [
            Mute(chat, kind, user_id, until)
            for chat, held in self._until.items()
            for (kind, user_id), until in held.items()
            if until > time.time()
        ]
