"""How often one member may make the bot answer."""

import math
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from qunyou.agent.turn import Trigger
from qunyou.chat.types import Access, Chat, Sender
from qunyou.config.current import Config
from qunyou.store.store import Store

SPACE = "quota"
TELL_AGAIN_SECONDS = 600
CROWDED = "大家太热情了，我缓一分钟"


class Exceeded(NamedTuple):
    reason: str
    notice: str
    """What to tell the member; empty when they have been told."""


@dataclass
class Use:
    day: str
    today: int
    told_today: bool
    passed_over: int = 0
    """Questions that were given back today because the bot chose not to answer."""
    told_at: float = -math.inf
    recent: deque[float] = field(default_factory=deque)


class Quotas:
    """A member's use counts across all chats. The day's count survives a restart."""

    def __init__(self, config: Config, store: Store) -> None:
        self._config = config
        self._store = store
        self._uses: dict[Chat, Use] = {}

    def spend(
        self, chat: Chat, sender: Sender, *, daily: bool = True, minute: bool = True
    ) -> Exceeded | None:
        """Count one answer for the sender, or say why there may be none."""
        limits = self._config.settings.limits
        per_minute = limits.user_replies_per_minute * minute
        per_day = limits.user_replies_per_day * daily
        if not (per_minute or per_day) or not (person := self._person(chat, sender)):
            return None
        use, now = self._use(person), time.monotonic()
        while use.recent and use.recent[0] < now - 60:
            use.recent.popleft()
        if per_day and use.today >= per_day:
            told, use.told_today = use.told_today, True
            self._save(person, use)
            return Exceeded("今天的回复次数用完了", "" if told else "今天聊得够多啦，明天再找我吧")
        if per_minute and len(use.recent) >= per_minute:
            if not (told := now - use.told_at < TELL_AGAIN_SECONDS):
                use.told_at = now
            return Exceeded("一分钟内问得太多", "" if told else "说得太快啦，歇一分钟再找我")
        self.charge(chat, sender, daily=daily, minute=minute)
        return None

    def charge(
        self, chat: Chat, sender: Sender, *, daily: bool = True, minute: bool = True
    ) -> None:
        """Count one, even past the limits."""
        if person := self._person(chat, sender):
            use = self._use(person)
            if minute:
                use.recent.append(time.monotonic())
            if daily:
                use.today += 1
                self._save(person, use)

    def give_back(self, chat: Chat, unanswered: Sequence[Trigger], *, failed: bool) -> None:
        """A silence still costs a call, so a day gives back no more of them than its quota."""
        per_day = self._config.settings.limits.user_replies_per_day
        for person in filter(None, {self._person(chat, t.sender) for t in unanswered if t.paid}):
            use = self._use(person)
            if failed and use.recent:
                use.recent.pop()
            if use.today and (failed or use.passed_over < per_day):
                use.today, use.passed_over = use.today - 1, use.passed_over + (not failed)
                use.told_today = False
                self._save(person, use)

    def sweep(self) -> None:
        idle = time.monotonic() - TELL_AGAIN_SECONDS
        self._uses = {
            person: use
            for person, use in self._uses.items()
            if max([use.told_at, *use.recent]) > idle
        }

    def _person(self, chat: Chat, sender: Sender) -> Chat | None:
        """None for someone who has no quota."""
        limits = self._config.settings.limits
        limited = limits.user_replies_per_minute or limits.user_replies_per_day
        if not limited or sender.access == Access.OWNER or chat.is_simulated:
            return None
        return Chat("private", sender.id, chat.platform)

    def _use(self, person: Chat) -> Use:
        day = datetime.now(self._config.settings.zone).date().isoformat()
        use = self._uses.get(person)
        if not use:
            use = Use(*self._store.values(person, SPACE).peek().get("use", (day, 0, False)))
        use = self._uses[person] = use if use.day == day else Use(day, 0, False)
        return use

    def _save(self, person: Chat, use: Use) -> None:
        saved = (use.day, use.today, use.told_today, use.passed_over)
        self._store.values(person, SPACE).set_later("use", saved)
