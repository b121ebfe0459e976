"""A chat log that came through the page, or from QQ. It is imported while the owner looks on."""

import asyncio
import os
import shutil
import tempfile
from collections.abc import Awaitable, Callable
from functools import partial
from typing import IO

from qunyou.agent.feature import Host
from qunyou.chat.types import Chat, Line, UserError
from qunyou.chat.watched_job import WatchedJob
from qunyou.features.memory.group_history import GroupHistory
from qunyou.features.memory.importing import Import, Imported, own_accounts
from qunyou.features.memory.log_files import File, LogFile
from qunyou.features.memory.settings import MemorySettings


class LogUpload(WatchedJob):
    """The latest one. Only one runs at a time."""

    def __init__(self, bot: Host[MemorySettings]) -> None:
        super().__init__(bot.jobs)
        self._bot, self._history = bot, GroupHistory(bot)
        self._starting = asyncio.Lock()
        self._copy: IO[bytes] | None = None
        self._account = ""
        self.waiting: LogFile | None = None
        """A file that does not say whose it is, until the owner does."""
        self.name, self.result = "", Imported()
        bot.on_close(self.discard)

    @property
    def selves(self) -> set[str]:
        return own_accounts(self._bot.store) | {*self._bot.accounts.connected}

    async def start(self, file: IO[bytes], name: str, account: str = "") -> None:
        """`account` is how the file knows the bot, if not by a number that has connected."""
        async with self._starting:
            self._check_idle()
            self._drop_file()
            self._account = account
            try:  # The request's own file is closed when the request ends.
                self._copy = tempfile.TemporaryFile()  # noqa: SIM115
                await asyncio.to_thread(shutil.copyfileobj, file, self._copy)
                self._copy.flush()
                copy = File(name, partial(_reopen, self._copy))
                self.waiting = await asyncio.to_thread(LogFile, copy, {account, *self.selves})
            except OSError as error:
                raise UserError(f"导入要用的临时文件写不进去：{error.strerror}") from error
            finally:
                if not self.waiting:
                    self._drop_file()
            self.name = ""
            if not self.waiting.lacks_chat:
                self.place(name, None)

    def place(self, name: str, chat: Chat | None, title: str = "") -> None:
        """Import the file that waits, if it still is the one with this name."""
        if not (file := self.waiting) or file.name != name:
            raise UserError("这个文件已经不在了，请重新选择")
        log = file.lines(self._bot.config.settings.zone, chat, title)
        job, self.waiting = self._job(file.is_export, self._account), None
        self._begin(name, job, partial(job.run, log))

    async def fetch(self, chat: Chat, title: str) -> None:
        async def work() -> None:
            lines: list[Line] = []
            trouble = await self._history.fetch(chat, lines, partial(setattr, job.result, "total"))
            await job.run((0, line) for line in lines)
            if trouble:
                raise UserError(trouble)

        async with self._starting:
            self._check_idle()
            self._history.source(chat)
            self._drop_file()
            job = self._job(export=True)
            self._begin(f"{title} 最近的消息", job, work)

    async def discard(self) -> None:
        if self.waiting:
            self._drop_file()

    async def stop(self) -> None:
        if not self.running:
            raise UserError("导入已经结束了")
        await self._cancel("你停止了导入")

    def _check_idle(self) -> None:
        if self.running:
            raise UserError(f"{self.name} 还在导入，请等它结束")

    def _job(self, export: bool, account: str = "") -> Import:
        bot = self._bot
        return Import(bot.config, bot.store, export=export, selves={account, *self.selves})

    def _drop_file(self) -> None:
        if self._copy:
            self._copy.close()
        self._copy = self.waiting = None

    def _begin(self, name: str, job: Import, work: Callable[[], Awaitable[None]]) -> None:
        async def run() -> None:
            try:
                await work()
            finally:
                self._drop_file()

        self.name, self.result = name, job.result
        self._launch(run)


def _reopen(file: IO[bytes]) -> IO[bytes]:
    """A handle that can be closed without losing the file, which has no name."""
    again = os.fdopen(os.dup(file.fileno()), "rb")
    again.seek(0)
    return again
