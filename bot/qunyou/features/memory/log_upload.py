"""A chat log that came through the page. It is imported while the owner looks on, or leaves."""

import asyncio
import shutil
import tempfile
from typing import IO

from qunyou.agent.feature import Host
from qunyou.chat.types import UserError
from qunyou.features.memory.importing import Import, Imported
from qunyou.features.memory.rows import lines_in
from qunyou.features.memory.settings import MemorySettings


class LogUpload:
    """The latest one. Only one runs at a time."""

    def __init__(self, bot: Host[MemorySettings]) -> None:
        self._bot = bot
        self._task: asyncio.Task[None] | None = None
        self._starting = asyncio.Lock()
        self.name, self.result = "", Imported()
        self.cause = ""
        """Why it stopped short, if it did."""

    @property
    def running(self) -> bool:
        return bool(self._task and not self._task.done())

    async def start(self, file: IO[bytes], name: str, *, digest: bool) -> None:
        async with self._starting:
            if self.running:
                raise UserError(f"{self.name} 还在导入，请等它结束")
            try:  # The request's own file is closed when the request ends.
                own = tempfile.TemporaryFile()  # noqa: SIM115
                await asyncio.to_thread(shutil.copyfileobj, file, own)
                own.seek(0)
            except OSError as error:
                raise UserError(f"导入要用的临时文件写不进去：{error.strerror}") from error
            job = Import(self._bot.config, self._bot.store, digest=digest)
            self.name, self.result, self.cause = name, job.result, "出错了，详见日志"
            self._task = self._bot.jobs.start(self._run(job, own))

    async def stop(self) -> None:
        if not self._task or not self.running:
            raise UserError("导入已经结束了")
        self.cause = "你停止了导入"
        self._task.cancel()
        await asyncio.wait([self._task])

    async def _run(self, job: Import, file: IO[bytes]) -> None:
        with file:
            try:
                await job.run(lines_in(file, self.name, self._bot.config.settings.zone))
            except UserError as error:
                self.cause = str(error)
            else:
                self.cause = ""
