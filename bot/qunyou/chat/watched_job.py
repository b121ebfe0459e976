"""Long work that the owner starts on a page, and may watch, leave or stop."""

import asyncio

from qunyou.chat.jobs import Jobs, Work
from qunyou.chat.types import UserError


class WatchedJob:
    """The latest one."""

    def __init__(self, jobs: Jobs) -> None:
        self._jobs = jobs
        self._task: asyncio.Task[None] | None = None
        self.cause = ""
        """Why it stopped short, if it did."""

    @property
    def running(self) -> bool:
        return bool(self._task and not self._task.done())

    def _launch(self, work: Work) -> None:
        async def run() -> None:
            try:
                await work()
            except UserError as error:
                self.cause = str(error)
            else:
                self.cause = ""

        self.cause = "出错了，详见日志"
        self._task = self._jobs.start(run())

    async def _cancel(self, cause: str) -> None:
        if self._task and self.running:
            self.cause = cause
            self._task.cancel()
            await asyncio.wait([self._task])
