"""The queue of documents to index or to erase. It lies in their database, and so outlasts a kill.

One process at a time works on it. A version is seen only once it is whole.
"""

import asyncio
import sqlite3
import time
from collections.abc import Callable

from filelock import FileLock, Timeout

from qunyou.agent.feature import Host
from qunyou.agent.trash import Copy
from qunyou.chat.types import Chat, UserError
from qunyou.features.documents.child import Limits, run_job
from qunyou.features.documents.library import EVERYONE, Document, Library

KIND, ORIGINAL = "document", "original.gz"
COPIED = ("key", "name", "chats", "file", "digest", "size", "edited")
LIMITS = Limits(seconds=1200, megabytes=512)
POLL_SECONDS, REST_SECONDS = 0.05, 60
SETTLE = "UPDATE documents SET state = ?, remark = ? WHERE id = ? AND state = 'waiting'"
ALERT = "documents queue"


class Indexer:
    def __init__(self, bot: Host, library: Library) -> None:
        self._bot, self._library = bot, library
        self._working: asyncio.Task[None] | None = None
        self._trouble, self._resting_until = "", 0.0

    def wake(self) -> asyncio.Task[None]:
        if not self._working or self._working.done():
            self._working = self._bot.jobs.start(self._work())
        return self._working

    async def tick(self) -> None:
        """Take up what a process that was killed has left."""
        if self._library.all("waiting", "gone") and time.monotonic() >= self._resting_until:
            self.wake()

    async def finished(self, document: Document, progress: Callable[[float], object]) -> Document:
        """Raises `UserError` with the cause if it failed, and then drops it from the list."""
        while now := self._now(document):
            if now.state == "ready":
                return now
            if now.state == "failed":
                await self.drop(now)
                raise UserError(
                    now.remark if now.file in now.remark else f"{now.file}：{now.remark}"
                )
            progress(now.done)
            if (await asyncio.wait([self.wake()], timeout=POLL_SECONDS))[0] and self._trouble:
                raise UserError(self._trouble)
        raise UserError(f"{document.file}：添加到一半时被取消或者换掉了")

    async def drop(self, document: Document) -> None:
        """A version that never became ready."""
        change = "UPDATE documents SET state = 'gone' WHERE id = ? AND state != 'ready'"
        await self._library.write(lambda c: c.execute(change, (document.id,)))
        self.wake()

    async def copy_of(self, document: Document, why: str) -> Copy:
        about = {name: getattr(document, name) for name in COPIED}
        chats = () if document.chats == EVERYONE else document.chats
        return Copy(
            KIND,
            document.name,
            why,
            f"{document.file}，{document.passages} 段",
            about,
            {ORIGINAL: await self._library.gzipped(document)},
            Chat.parse(chats[0]) if len(chats) == 1 else None,
        )

    def _now(self, document: Document) -> Document | None:
        known = self._library.all("waiting", "ready", "failed")
        return next((other for other in known if other.id == document.id), None)

    async def _work(self) -> None:
        lock = FileLock(self._bot.config.paths.data / "documents.lock", blocking=False)
        self._trouble = ""
        while self._library.all("waiting", "gone"):
            try:
                with lock:
                    await self._step()
            except Timeout:
                if not self._library.all("waiting"):
                    return
                await asyncio.sleep(POLL_SECONDS)
            except (UserError, OSError) as error:
                self._trouble = f"资料没有整理完，稍后会再试：{error}"
                self._resting_until = time.monotonic() + REST_SECONDS
                self._bot.alerts.report(
                    ALERT, self._trouble, lasts=lambda: self._library.all("waiting", "gone")
                )
                return

    async def _step(self) -> None:
        """Small ones go first, but the versions of one document in their order."""
        if waiting := self._library.all("waiting"):
            oldest = {document.key: document for document in reversed(waiting)}
            document = min(oldest.values(), key=lambda document: document.size)
            try:
                await self._index(document)
            except UserError as error:
                values = ("failed", str(error), document.id)
                await self._library.write(lambda c: c.execute(SETTLE, values))
        elif gone := [document.id for document in self._library.all("gone")]:
            await run_job("remove", LIMITS, database=str(self._library.path), documents=gone)

    async def _index(self, new: Document) -> None:
        job = asyncio.create_task(
            run_job("add", LIMITS, database=str(self._library.path), document=new.id)
        )
        try:
            while not (await asyncio.wait([job], timeout=POLL_SECONDS))[0]:
                if not self._now(new):
                    return
        finally:
            job.cancel()
            await asyncio.wait([job])
        remark = job.result()["remark"]

        def swap(connection: sqlite3.Connection) -> None:
            if not connection.execute(SETTLE, ("ready", remark, new.id)).rowcount:
                raise UserError("已经取消了")
            connection.execute(
                "UPDATE documents SET state = 'gone'"
                " WHERE id < ? AND (key = ? OR state = 'failed' AND name = ?)",
                (new.id, new.key, new.name),
            )

        old = [document for document in self._library.all("ready") if document.key == new.key]
        copies = [await self.copy_of(document, "被新的版本换下") for document in old]
        async with self._bot.trash.keeping(*copies):
            await self._library.write(swap)
