"""Background tasks, all of which end with the process."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

log = logging.getLogger(__name__)
T = TypeVar("T")
Work = Callable[[], Awaitable[object]]


class Jobs:
    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()
        self._periodic: list[tuple[float, Work]] = []
        self.serving = False

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Run `work` now. If it fails, the failure is logged and touches nothing else."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._ended)
        return task

    def every(self, seconds: float, work: Work) -> None:
        """Repeat `work` while the bot is serving, which a one-off command never is."""
        self._periodic.append((seconds, work))
        if self.serving:
            self.start(self._repeat(seconds, work))

    def serve(self) -> None:
        self.serving = True
        for seconds, work in self._periodic:
            self.start(self._repeat(seconds, work))

    async def close(self) -> None:
        self.serving = False
        while tasks := list(self._tasks):
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    async def _repeat(self, seconds: float, work: Work) -> None:
        async def once() -> None:
            await work()

        while True:
            await asyncio.sleep(seconds)
            await asyncio.wait([self.start(once())])

    def _ended(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("后台任务出错：%r", error, exc_info=error)
