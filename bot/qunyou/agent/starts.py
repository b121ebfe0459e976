"""When many chats wake at once, they start one at a time, so that none waits for them all."""

import asyncio
from collections import deque

ROUNDS = 4
"""A run takes dozens of rounds of the event loop, and each start lengthens those that follow."""


class Starts:
    """One every few rounds of the event loop: the newest and the oldest by turns.

    So a chat that asks just after a crowd does not queue behind it, and the crowd still drains.
    """

    def __init__(self) -> None:
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._busy = False

    async def wait(self) -> None:
        loop = asyncio.get_running_loop()
        if self._busy:
            self._waiting.append(turn := loop.create_future())
            await turn
        else:
            self._busy = True
            loop.call_soon(self._next, 1)

    def _next(self, count: int) -> None:
        self._busy = bool(self._waiting)
        if not self._busy:
            return
        if count % ROUNDS == 0:
            turn = self._waiting.pop() if count // ROUNDS % 2 else self._waiting.popleft()
            if not turn.done():
                turn.set_result(None)
        asyncio.get_running_loop().call_soon(self._next, count + 1)
