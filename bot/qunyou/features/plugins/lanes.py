"""The order in which one plugin's calls run in one chat, and how many there may be."""

import asyncio
from collections import deque
from collections.abc import Callable, Coroutine, Hashable
from typing import Any

from qunyou.agent.feature import Host
from qunyou.chat.types import Chat

MAX_WAITING = 100
MAX_RUNNING = 10
TURN_SECONDS = 1.0

Work = Callable[[], Coroutine[Any, Any, None]]


class Lanes:
    """A lane's calls take turns, so that two which read and then write do not undo each other.

    One that is slow holds up the next for `TURN_SECONDS` at most.
    """

    def __init__(self, bot: Host[Any]) -> None:
        self._bot = bot
        self._waiting: dict[tuple[Chat, Hashable], deque[Work]] = {}
        self._running: dict[tuple[Chat, Hashable], set[asyncio.Task[None]]] = {}

    def add(self, chat: Chat, name: Hashable, work: Work) -> bool:
        """False if the lane is full."""
        if (lane := (chat, name)) not in self._waiting:
            self._waiting[lane] = deque()
            self._bot.router.track(chat, self._bot.jobs.start(self._serve(lane)))
        if len(self._waiting[lane]) >= MAX_WAITING:
            return False
        self._waiting[lane].append(work)
        return True

    async def _serve(self, lane: tuple[Chat, Hashable]) -> None:
        waiting, running = self._waiting[lane], self._running.setdefault(lane, set())

        def ended(task: asyncio.Task[None]) -> None:
            running.discard(task)
            if not running and lane not in self._waiting:
                self._running.pop(lane, None)

        try:
            while waiting:
                if len(running) >= MAX_RUNNING:
                    await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
                running.add(task := self._bot.jobs.start(waiting.popleft()()))
                task.add_done_callback(ended)
                self._bot.router.track(lane[0], task)
                await asyncio.wait([task], timeout=TURN_SECONDS)
        finally:
            del self._waiting[lane]
            if not running:
                self._running.pop(lane, None)
