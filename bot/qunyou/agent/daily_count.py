"""How often a day each member, and each chat, may have one dear thing done."""

from datetime import datetime

from qunyou.chat.types import Access, Chat, Sender, UserError
from qunyou.config.current import Config
from qunyou.store.store import Store


class DailyCount:
    """A member's count spans all chats, and both survive a restart. The owner has none."""

    def __init__(self, config: Config, store: Store, space: str, what: str) -> None:
        self._config, self._store, self._space, self._what = config, store, space, what
        self._day = ""
        self._counts: dict[tuple[Chat, str], int] = {}

    def take(self, chat: Chat, sender: Sender, *, per_member: int = 0, per_chat: int = 0) -> None:
        """Count one, or raise `UserError`. A limit of 0 is none."""
        for payer in self._payers(chat, sender):
            most, who = (per_chat, "这里") if payer[1] == "chat" else (per_member, "这个人")
            if 0 < most <= self._count(payer):
                raise UserError(f"{who}今天的{self._what}次数（{most} 次）用完了")
        self._add(chat, sender, 1)

    def give_back(self, chat: Chat, sender: Sender) -> None:
        self._add(chat, sender, -1)

    def _payers(self, chat: Chat, sender: Sender) -> list[tuple[Chat, str]]:
        if sender.access == Access.OWNER or chat.is_simulated:
            return []
        return [(Chat("private", sender.id, chat.platform), "member"), (chat, "chat")]

    def _count(self, payer: tuple[Chat, str]) -> int:
        day = datetime.now(self._config.settings.zone).date().isoformat()
        if day != self._day:
            self._day, self._counts = day, {}
        if payer not in self._counts:
            saved = self._store.values(payer[0], self._space).peek().get(payer[1])
            self._counts[payer] = saved[1] if saved and saved[0] == day else 0
        return self._counts[payer]

    def _add(self, chat: Chat, sender: Sender, more: int) -> None:
        for payer in self._payers(chat, sender):
            count = max(0, self._count(payer) + more)
            self._counts[payer] = count
            self._store.values(payer[0], self._space).set_later(payer[1], (self._day, count))
