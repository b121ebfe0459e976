"""Whether the bot is taking part in a group's talk, and how often the judge may be asked."""

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass, field

from qunyou.config.settings import Settings


@dataclass
class Conversation:
    """It opens when the bot speaks or is called, and closes after some time or some lines."""

    opened: float = -math.inf
    lines: int = 0
    """How many the members have said since."""
    awaited: set[str] = field(default_factory=set)
    """Those whom it last answered, until they speak."""

    def open(self, answered: Iterable[str] = ()) -> None:
        self.opened, self.lines, self.awaited = time.monotonic(), 0, set(answered)

    def close(self) -> None:
        self.opened = -math.inf

    def is_open(self, settings: Settings) -> bool:
        recent = time.monotonic() - self.opened < settings.follow_up_window
        return recent and self.lines < settings.follow_up_lines

    def heard(self, user_id: str) -> None:
        self.lines += 1
        self.awaited.discard(user_id)


@dataclass
class Ration:
    """`burst` calls at once, then one every `seconds`."""

    burst: int
    seconds: float
    _full_at: float = -math.inf

    @property
    def due(self) -> float:
        """When the next call may be made, on the monotonic clock."""
        return self._full_at - (self.burst - 1) * self.seconds

    def take(self) -> None:
        self._full_at = max(self._full_at, time.monotonic()) + self.seconds
