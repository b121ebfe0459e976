"""Keeping a plugin that answers messages out of an endless exchange with another bot."""

import time
from dataclasses import dataclass

from qunyou.agent.worker import LOOP_EXCHANGES, LOOP_PAUSE_SECONDS, LOOP_SECONDS
from qunyou.chat.types import Chat, Line
from qunyou.config.safety import Limits

DAY_SECONDS = 86400


@dataclass
class Answered:
    """How plugins have been answering one speaker in one chat."""

    line: int = 0
    time: float = 0
    streak: int = 0
    today: int = 0
    paused_until: float = 0


class LoopGuard:
    def __init__(self) -> None:
        self._answered: dict[tuple[Chat, str], Answered] = {}
        self._since = time.time()

    def admit(self, line: Line, limits: Limits) -> str:
        """Count an answer to the line, or say why there may be none."""
        if (now := time.time()) - self._since > DAY_SECONDS:
            self._answered, self._since = {}, now
        known = self._answered.setdefault((line.chat, line.user_id), Answered())
        if known.line == line.id:
            return ""
        if 0 < limits.user_replies_per_day <= known.today:
            return "今天回应这个人的次数太多了"
        # A line from before the last answer is no reply to it.
        if (gap := line.time - known.time) >= 0:
            known.streak = known.streak + 1 if gap < LOOP_SECONDS[line.chat.kind] else 1
        if limits.user_replies_per_minute and known.streak > LOOP_EXCHANGES:
            known.streak, known.paused_until = 0, now + LOOP_PAUSE_SECONDS
        if now < known.paused_until:
            known.streak = 0
            return "一来一回太快太多，像是机器人在互聊"
        known.line, known.time, known.today = line.id, now, known.today + 1
        return ""
