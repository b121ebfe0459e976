"""The files that members send. Each is fetched when it is asked about, and kept only in memory."""

import asyncio
import base64
import sqlite3
from collections.abc import AsyncGenerator, Callable
from contextlib import closing
from typing import TypeVar

from qunyou.agent.feature import Host
from qunyou.chat.outgoing import SendError, Transport
from qunyou.chat.types import Line, Media, UserError
from qunyou.features.documents.child import Limits, run_job
from qunyou.features.documents.library import Document, documents_in
from qunyou.features.documents.reading import index
from qunyou.features.vision.download import Downloader

T = TypeVar("T")
MAX_BYTES, DOWNLOAD_SECONDS = 20 << 20, 30
LIMITS, MAX_PASSAGES = Limits(seconds=20, megabytes=256), 3000
AT_ONCE = 2
KEPT, KEPT_BYTES = 50, 12 << 20


class ChatFiles:
    def __init__(self, bot: Host) -> None:
        self._lines, self._downloader = bot.store.lines, Downloader(bot.http)
        self._read: dict[tuple[int, str], bytes | str] = {}
        """A file's database, or why it cannot be read. The least recently used comes first."""
        self._parsing = asyncio.Semaphore(AT_ONCE)
        self._lines.on_forget.append(self._forget)

    def has_read(self, line: Line, file: Media) -> bool:
        return isinstance(self._read.get((line.id, file.ref)), bytes)

    async def read(
        self,
        transport: Transport,
        line: Line,
        file: Media,
        work: Callable[[sqlite3.Connection, Document], T],
    ) -> T:
        """`work` runs on a thread. Raises `UserError` with a cause that the model may read."""
        key = (line.id, file.ref)
        found = self._read.pop(key, None) or await self._load(transport, line, file)
        if not self._lines.get([line.id]):
            raise UserError("这条消息已经不在了")
        self._read[key] = found
        while len(self._read) > KEPT or sum(map(len, self._read.values())) > KEPT_BYTES:
            del self._read[next(iter(self._read))]
        if isinstance(found, str):
            raise UserError(found)

        def run() -> T:
            with closing(index.connect(":memory:")) as connection:
                connection.deserialize(found)
                return work(connection, *documents_in(connection))

        return await asyncio.to_thread(run)

    async def _load(self, transport: Transport, line: Line, file: Media) -> bytes | str:
        """A download that failed may be tried again. A file that cannot be parsed is not."""
        if file.size > MAX_BYTES:
            raise UserError(f"文件太大，最大 {MAX_BYTES >> 20} MB")
        links = _links(transport, line, file)
        data = await self._downloader.first_of(links, "文件", MAX_BYTES, DOWNLOAD_SECONDS)
        try:
            async with self._parsing:
                outcome = await run_job("read", LIMITS, data, file=file.name, most=MAX_PASSAGES)
        except UserError as error:
            return str(error)
        return base64.b64decode(outcome["database"])

    def _forget(self, line_ids: set[int]) -> None:
        self._read = {key: found for key, found in self._read.items() if key[0] not in line_ids}


async def _links(transport: Transport, line: Line, file: Media) -> AsyncGenerator[str, None]:
    """The message's own link may be missing or stale. Only Lagrange wants more than the id."""
    yield file.url
    chat, number = line.chat, int(line.chat.id)
    group, private = (
        {"group_id": number, "busid": 0},
        {"user_id": number, "file_hash": file.checksum},
    )
    try:
        more = group if chat.is_group else private
        found = await transport.call(f"get_{chat.kind}_file_url", file_id=file.ref, **more)
    except SendError:
        return
    if isinstance(found, dict):
        yield str(found.get("url"))
