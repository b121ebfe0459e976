"""What is remembered about a chat between lines. It is dropped when the chat falls idle."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from qunyou.agent.errand import Errand
from qunyou.agent.trace import Trace
from qunyou.agent.turn import Trigger, Turn, hidden_from
from qunyou.chat.types import Chat, Line, Sender
from qunyou.config.settings import Settings

CONTEXT = "context"
"""The space of `store.values` that holds `reset`."""
IDLE_SECONDS = 3600
PAUSE_SECONDS = 1.5
"""A batch goes to the judge when the chat has paused this long…"""
GATHER_SECONDS = 8
"""…or this long after its first line."""
TYPING_SECONDS = 10
LONGEST_WAIT_SECONDS = 30
"""A question waits no longer than this, however its asker goes on."""
MAX_WAITING = 30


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


@dataclass
class ChatState:
    chat: Chat
    reset_at: float
    anchor: float = 0
    """The position of the history's first line. It moves in jumps, so the prefix stays cached."""
    judge_anchor: float = 0
    touched: float = field(default_factory=time.time)

    asked: list[Trigger] = field(default_factory=list)
    asked_first: float = 0
    """This and the other times of waiting are on the monotonic clock."""
    asked_last: float = 0
    asked_due: float = 0
    doubts: list[Trigger] = field(default_factory=list)
    doubts_first: float = 0
    doubts_due: float = 0
    waited_for: int = 0
    """The last line of the batch to which the judge last said `wait`."""
    errands: deque[tuple[Errand, asyncio.Future[str]]] = field(default_factory=deque)
    """Each with what is told when it is over: why it did not run, or ""."""
    errand: Errand | None = None
    """The one under way."""
    wake: asyncio.Event = field(default_factory=asyncio.Event)
    worker: asyncio.Task[None] | None = None
    hold: asyncio.Lock = field(default_factory=asyncio.Lock)
    """While it is locked, the worker begins nothing."""
    account: str = ""
    """In private, the account whose questions the worker has taken."""
    task: asyncio.Task[Any] | None = None
    """The run or the judge's call that is under way."""
    trace: Trace | None = None
    turn: Turn | None = None
    forgotten: set[int] = field(default_factory=set)
    """Lines that the task had seen when they were forgotten."""
    recalls: dict[int, tuple[str, Sender]] = field(default_factory=dict)
    """Who wrote and who recalled each line that was recalled during the task."""
    unheeded: dict[str, float] = field(default_factory=dict)
    """Until when the lines of someone who keeps recalling them are not worth a judge's call."""

    conversation: Conversation = field(default_factory=Conversation)
    doubt_ration: Ration = field(default_factory=lambda: Ration(30, 10))
    """Past it, doubts are not dropped: they wait, and make larger batches."""
    joining_ration: Ration = field(default_factory=lambda: Ration(3, 225))
    """At most 19 calls an hour on whether to join in."""
    spoke_at: float = 0
    joined: deque[float] = field(default_factory=lambda: deque(maxlen=1000))
    streak: tuple[str, int] = ("", 0)
    """Who has been answering the bot at once, and how many times in a row."""
    looping: dict[str, float] = field(default_factory=dict)
    told: dict[str, float] = field(default_factory=dict)

    @property
    def due(self) -> float:
        return self.asked_due if self.asked else max(self.doubts_due, self.doubt_ration.due)

    @property
    def is_idle(self) -> bool:
        return not self.worker and self.touched < time.time() - IDLE_SECONDS

    def serves(self, account: str) -> bool:
        """Whether a private question to that account is waiting, or being answered."""
        return account in (self.account, *(trigger.account for trigger in self.asked))

    def ask(self, trigger: Trigger, delay: float = 0) -> None:
        """A direct question outranks every doubt, even one that is before the judge."""
        now = self.asked_last = time.monotonic()
        self.asked_first = self.asked_first if self.asked else now
        if not (self.asked and delay and self.chat.is_group):
            self._put_off(now + delay)
        self.asked = [*self.asked, trigger][-MAX_WAITING:]
        if self.task and self.trace and self.trace.run.kind == "judge":
            self.task.cancel()

    def typing(self, began: bool, delay: float) -> None:
        """The asker began to type, or stopped. `delay` is the wait for a line that may follow."""
        longest = self.asked_last + TYPING_SECONDS
        if began:
            self._put_off(longest)
        else:
            self._put_off(min(self.asked_due, time.monotonic() + delay))
        self.wake.set()

    def doubt(self, trigger: Trigger) -> None:
        now = time.monotonic()
        self.doubts_first = self.doubts_first if self.doubts else now
        self.doubts = [*self.doubts, trigger][-MAX_WAITING:]
        self.doubts_due = min(now + PAUSE_SECONDS, self.doubts_first + GATHER_SECONDS)

    def interrupt(self, user_id: str = "") -> None:
        def others(triggers: list[Trigger]) -> list[Trigger]:
            return [t for t in triggers if user_id and t.sender.id != user_id]

        self.asked, self.doubts = others(self.asked), others(self.doubts)
        if not user_id:
            self.conversation.close()
            while self.errands:
                if not (over := self.errands.pop()[1]).done():
                    over.set_result("被打断了")
        if turn := self.turn:
            turn.added = others(turn.added)
        if user_id and self.errand and self.errand.sender and self.errand.sender.id != user_id:
            return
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

    def said(self) -> None:
        """The bot has spoken, in a run or not."""
        self.touched = time.time()
        self.conversation.open()

    def overhear(self, line: Line) -> None:
        if self.turn and hidden_from(self.turn.triggers, [line]):
            self.turn.left_out.add(line.id)
        elif self.turn:
            self.turn.arrived.append(line)
        self.conversation.heard(line.user_id)

    def may_tell(self, what: str, every: float) -> bool:
        """True at most once in `every` seconds."""
        if time.time() - self.told.get(what, 0) < every:
            return False
        self.told[what] = time.time()
        return True

    def _put_off(self, until: float) -> None:
        self.asked_due = min(until, self.asked_first + LONGEST_WAIT_SECONDS)

    def _seen(self, trace: Trace) -> set[int]:
        history = self.turn.scene.history if self.turn else []
        return {*trace.run.triggers, *trace.shown, *trace.run.sources, *(x.id for x in history)}
