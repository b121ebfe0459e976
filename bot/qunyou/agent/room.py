"""What is remembered about a chat between lines. It is dropped when the chat falls idle."""

import asyncio
import time
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from qunyou.agent.trace import Trace
from qunyou.agent.turn import Trigger, Turn
from qunyou.chat.identity import Chat
from qunyou.chat.line import Line

IDLE_SECONDS = 3600
PAUSE_SECONDS = 1.5
"""A batch goes to the judge when the chat has paused this long…"""
GATHER_SECONDS = 8
"""…or this long after its first line."""
MAX_WAITING = 30

JUDGE_BURST = 3
JUDGE_REFILL_SECONDS = 225
"""With the burst, at most 19 calls an hour on whether to join in."""


@dataclass
class Answered:
    """Someone whom the bot has just answered."""

    time: float
    doubts_left: int = 2
    interrupted: bool = False
    """Someone else has spoken since."""


@dataclass
class Room:
    chat: Chat
    reset_at: float
    anchor: float = 0
    """The time of the history's first line. It moves in jumps, so that the prefix stays cached."""
    touched: float = field(default_factory=time.time)

    asked: list[Trigger] = field(default_factory=list)
    asked_due: float = 0
    doubts: list[Trigger] = field(default_factory=list)
    doubts_due: float = 0
    waited: bool = False
    wake: asyncio.Event = field(default_factory=asyncio.Event)
    worker: asyncio.Task[None] | None = None
    task: asyncio.Task[Any] | None = None
    """The run or the judge's call that is under way."""
    trace: Trace | None = None
    turn: Turn | None = None
    forgotten: set[int] = field(default_factory=set)
    """Lines that the task had seen when they were forgotten."""

    answered: dict[str, Answered] = field(default_factory=dict)
    spoke_at: float = 0
    joined: deque[float] = field(default_factory=lambda: deque(maxlen=1000))
    judge_free_at: float = 0
    streak: tuple[str, int] = ("", 0)
    """Who has been answering the bot at once, and how many times in a row."""
    looping: dict[str, float] = field(default_factory=dict)
    told: dict[str, float] = field(default_factory=dict)

    @property
    def due(self) -> float:
        return self.asked_due if self.asked else self.doubts_due

    @property
    def is_idle(self) -> bool:
        return not self.worker and self.touched < time.time() - IDLE_SECONDS

    def ask(self, trigger: Trigger, delay: float = 0) -> None:
        """A direct question outranks every doubt, even one that is before the judge."""
        if not (self.asked and delay):
            self.asked_due = time.time() + delay
        self.asked = [*self.asked, trigger][-MAX_WAITING:]
        if self.task and self.trace and self.trace.run.kind == "judge":
            self.task.cancel()

    def doubt(self, trigger: Trigger) -> None:
        self.doubts = [*self.doubts, trigger][-MAX_WAITING:]
        now = time.time()
        self.doubts_due = min(now + PAUSE_SECONDS, self.doubts[0].line.time + GATHER_SECONDS)

    def interrupt(self, user_id: str = "") -> None:
        def others(triggers: list[Trigger]) -> list[Trigger]:
            return [t for t in triggers if user_id and t.sender.id != user_id]

        self.asked, self.doubts = others(self.asked), others(self.doubts)
        self.answered = {who: a for who, a in self.answered.items() if user_id not in ("", who)}
        if turn := self.turn:
            turn.added = others(turn.added)
        if self.task and not (user_id and (not turn or others(turn.triggers))):
            self.task.cancel()
        self.wake.set()

    def forget(self, ids: set[int]) -> None:
        """Nothing that waits keeps these lines, and a task that has seen one is cancelled."""
        self.asked = [trigger for trigger in self.asked if trigger.line.id not in ids]
        self.doubts = [trigger for trigger in self.doubts if trigger.line.id not in ids]
        if turn := self.turn:
            turn.arrived = [line for line in turn.arrived if line.id not in ids]
            turn.added = [trigger for trigger in turn.added if trigger.line.id not in ids]
        if self.task and self.trace and (seen := ids & self._seen(self.trace)):
            self.forgotten |= seen
            self.task.cancel()

    def overhear(self, line: Line) -> None:
        if self.turn:
            self.turn.arrived.append(line)
        for user_id, answered in self.answered.items():
            answered.interrupted |= user_id != line.user_id

    def follows_up(self, user_id: str, window: float) -> bool:
        last = self.answered.get(user_id)
        return bool(last and last.doubts_left > 0 and time.time() - last.time < window)

    def may_judge_joining(self) -> bool:
        return self.judge_free_at - time.time() <= (JUDGE_BURST - 1) * JUDGE_REFILL_SECONDS

    def judged_joining(self) -> None:
        self.judge_free_at = max(self.judge_free_at, time.time()) + JUDGE_REFILL_SECONDS

    def may_tell(self, what: str, every: float) -> bool:
        """True at most once in `every` seconds."""
        if time.time() - self.told.get(what, 0) < every:
            return False
        self.told[what] = time.time()
        return True

    def _seen(self, trace: Trace) -> set[int]:
        history = self.turn.scene.history if self.turn else []
        return {*trace.run.triggers, *trace.shown, *trace.run.sources, *(x.id for x in history)}
