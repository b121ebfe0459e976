"""How often one member may make the bot answer."""

import math
import time
from collections import deque
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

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
    told_at: float = -math.inf
    recent: deque[float] = field(default_factory=deque)


class Quotas:
    """A member's use counts across all chats. The day's count survives a restart."""

    def __init__(self, config: Config, store: Store) -> None:
        self._config = config
        self._store = store
        self._uses: dict[Chat, Use] = {}

    def spend(self, chat: Chat, sender: Sender, *, daily: bool = True) -> Exceeded | None:
        """Count one answer for the sender, or say why there may be none."""
        limits = self._config.settings.limits
        per_minute, per_day = limits.user_replies_per_minute, limits.user_replies_per_day * daily
        if sender.access == Access.OWNER or chat.is_simulated or not (per_minute or per_day):
            return None
        person, now = Chat("private", sender.id, chat.platform), time.monotonic()
        use = self._use(person)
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
        use.recent.append(now)
        if daily:
            use.today += 1
            self._save(person, use)
        return None

    def sweep(self) -> None:
        idle = time.monotonic() - TELL_AGAIN_SECONDS
        self._uses = {
            person: use
            for person, use in self._uses.items()
            if max([use.told_at, *use.recent]) > idle
        }

    def _use(self, person: Chat) -> Use:
        day = datetime.now(self._config.settings.zone).date().isoformat()
        use = self._uses.get(person)
        if not use:
            use = Use(*self._store.values(person, SPACE).peek().get("use", (day, 0, False)))
        use = self._uses[person] = use if use.day == day else Use(day, 0, False)
        return use

    def _save(self, person: Chat, use: Use) -> None:
        self._store.values(person, SPACE).set_later("use", (use.day, use.today, use.told_today))
