"""What the owner does to documents: adding, updating, rewriting, assigning and removing them."""

import asyncio
import gzip
import hashlib
import io
import json
import secrets
import shutil
import sqlite3
import tempfile
import time
import unicodedata
from collections.abc import Callable, Collection
from pathlib import PurePath
from typing import IO, NamedTuple

from qunyou.agent.feature import Host
from qunyou.agent.importing import Change, Report, Upload
from qunyou.agent.trash import KEPT, SWAPPED, Copy, Restorer
from qunyou.agent.updating import CHANGED, earlier_download, free_name
from qunyou.chat.types import UserError
from qunyou.config.files import decode, encode
from qunyou.features.documents.indexing import KIND, ORIGINAL, Indexer
from qunyou.features.documents.library import EVERYONE, Audience, Document, Library
from qunyou.text.tokens import fold

MAX_DOCUMENTS, MAX_NAME_CHARS = 1000, 100
MAX_TYPED_BYTES = 600_000
TEXTS = (".md", ".markdown", ".txt")
PATIENCE_SECONDS = 4
"""How long a page waits for a document before it shows its progress."""


def whom(chats: Audience) -> str:
    return "所有会话" if chats == EVERYONE else "、".join(chats) or "没有会话"


class Queued(NamedTuple):
    """A version that waits to be indexed. `Editor.report` tells how that ends."""

    document: Document
    replacing: bool


class Editor:
    def __init__(self, bot: Host, library: Library, indexer: Indexer) -> None:
        self._trash, self._library, self._indexer = bot.trash, library, indexer
        bot.trash.kinds[KIND] = Restorer("资料", self._restore)

    def named(self, name: str) -> list[Document]:
        return [document for document in self._latest() if _same(document.name, name)]

    async def add(
        self, upload: Upload, chats: Audience, fresh: Collection[str] = ()
    ) -> Queued | Report:
        """Those whose keys are `fresh` came in the same command, and must not be replaced."""
        file = upload.name.encode(errors="replace").decode()
        name = _checked(PurePath(file).stem)
        digest = await asyncio.to_thread(_digest, file, upload.data)
        new = Document(
            0, secrets.token_hex(6), name, chats, file, digest, len(upload.data), time.time()
        )
        if not (old := self._earlier(new, fresh, loosely=bool(upload.way))):
            return await self._queue(new, upload.data)
        if old.digest == digest:
            replacing = any(other.key == old.key for other in self._library.all("ready"))
            return Queued(old, replacing) if old.state == "waiting" else _unchanged(old, chats)
        spare = free_name(name, self.named)
        if upload.way == "ask":
            return _preview(old, new, spare, await self._changes(old, new, upload.data))
        if upload.way == "both":
            return await self._queue(new._replace(name=spare), upload.data)
        if not upload.way and old.key in fresh:
            raise UserError(f"{file}：和刚添加的 {old.file} 同名，请改个文件名再添加")
        if not upload.way and old.edited:
            raise UserError(f"{file}：资料 {old.name} 在网页上改过，请在“资料”页上传，或者先删除它")
        return await self._queue(
            new._replace(key=old.key, name=old.name, chats=old.chats), upload.data
        )

    async def paste(self, name: str, text: str, chats: Audience) -> Queued:
        name = _checked(name)
        if any(_overlap(other.chats, chats) for other in self.named(name)):
            raise UserError(f"已经有名称是 {name} 的资料了，请换一个，或者去修改那一份")
        data = _typed(text)
        new = Document(
            0, secrets.token_hex(6), name, chats, f"{name}.md", "", len(data), time.time()
        )
        return await self._queue(new._replace(edited=True), data)

    async def text_of(self, document: Document) -> str | None:
        """None unless it can be rewritten on a page."""
        if not _is_text(document):
            return None
        try:
            return decode(gzip.decompress(await self._library.gzipped(document)), document.file)
        except UserError:
            return None

    async def rewrite(self, old: Document, text: str) -> Queued:
        data = _typed(text)
        return await self._queue(old._replace(size=len(data), time=time.time(), edited=True), data)

    async def assign(self, document: Document, chats: Audience) -> None:
        change = "UPDATE documents SET chats = ? WHERE key = ?"
        await self._library.write(lambda c: c.execute(change, (json.dumps(chats), document.key)))

    async def remove(self, key: str) -> None:
        """With any version of it that is still waiting."""
        change = "UPDATE documents SET state = 'gone' WHERE key = ?"
        ready = [document for document in self._library.all("ready") if document.key == key]
        async with self._trash.keeping(*[await self._indexer.copy_of(d, "删除") for d in ready]):
            await self._library.write(lambda c: c.execute(change, (key,)))
        self._indexer.wake()

    async def report(
        self,
        queued: Queued | Report,
        seconds: float | None = PATIENCE_SECONDS,
        progress: Callable[[float], object] = bool,
    ) -> Report:
        """Raises `UserError` if it fails within that time."""
        if isinstance(queued, Report):
            return queued
        name, replacing = queued.document.name, queued.replacing
        try:
            async with asyncio.timeout(seconds):
                ready = await self._indexer.finished(queued.document, progress)
        except TimeoutError:
            return Report([f"资料 {name}：已收到，在后台整理；进度和结果见资料列表"])
        done = f"资料 {name}：已{'更新' if replacing else '添加'}，共 {ready.passages} 段"
        return Report([*filter(None, (done, ready.remark, f"原来的那份，{KEPT}" * replacing))])

    async def _changes(self, old: Document, new: Document, data: bytes) -> list[Change]:
        """Only texts can be compared before they are read."""
        if not _is_text(new) or (before := await self.text_of(old)) is None:
            return []
        return [Change(("内容",), CHANGED, before, decode(data, new.file))]

    def _latest(self) -> list[Document]:
        return [*{d.key: d for d in self._library.all("ready", "waiting")}.values()]

    def _earlier(self, new: Document, fresh: Collection[str], *, loosely: bool) -> Document | None:
        """What it is a version of. Where nobody can be asked, that must serve the same chats."""
        rivals = [
            d
            for d in self._latest()
            if d.chats == new.chats or (loosely and _overlap(d.chats, new.chats))
        ]
        rivals.sort(key=lambda other: other.chats != new.chats)
        name = new.name
        if not any(_same(other.name, name) for other in rivals):
            twins = [d.name for d in rivals if d.key not in fresh or d.digest == new.digest]
            twin = earlier_download(name, twins)
            name = twin if twin and (loosely or name.startswith(twin)) else name
        return next((other for other in rivals if _same(other.name, name)), None)

    async def _queue(self, new: Document, data: bytes, *, gzipped: bool = False) -> Queued:
        keys = {document.key for document in self._latest()}
        if new.key not in keys and len(keys) >= MAX_DOCUMENTS:
            raise UserError(f"{new.file}：资料最多 {MAX_DOCUMENTS} 份，请先删掉或者合并一些")
        packed = io.BytesIO(data) if gzipped else await asyncio.to_thread(_gzipped, data)

        def insert(connection: sqlite3.Connection) -> int:
            ((id_,),) = connection.execute(
                "INSERT INTO documents (key, name, chats, file, digest, size, time, edited, state)"
                " VALUES (:key, :name, :chats, :file, :digest, :size, :time, :edited, 'waiting')"
                " RETURNING id",
                new._asdict() | {"chats": json.dumps(new.chats)},
            )
            size = packed.seek(0, io.SEEK_END)
            connection.execute("INSERT INTO originals VALUES (?, zeroblob(?))", (id_, size))
            with connection.blobopen("originals", "gzipped", id_) as blob:
                packed.seek(0)
                shutil.copyfileobj(packed, blob)
            return int(id_)

        with packed:
            queued = new._replace(id=await self._library.write(insert), state="waiting")
        self._indexer.wake()
        return Queued(queued, new.key in keys)

    async def _restore(self, copy: Copy) -> str:
        back = Document(0, **copy.data | {"chats": tuple(copy.data["chats"])}, time=time.time())
        namesakes = (d for d in self.named(back.name) if d.chats == back.chats)
        if present := next((d for d in self._latest() if d.key == back.key), next(namesakes, None)):
            back = back._replace(key=present.key, chats=present.chats)
        await self.report(await self._queue(back, copy.files[ORIGINAL], gzipped=True))
        return f"已找回资料 {back.name}{SWAPPED * bool(present)}"


def _unchanged(old: Document, chats: Audience) -> Report:
    if old.edited:
        return Report([f"资料 {old.name}：文件和上次添加的相同，没有改动，你的修改都还在"])
    elsewhere = [f"它仍然用于{whom(old.chats)}，可以在它的页面里改"] * (old.chats != chats)
    return Report([f"资料 {old.name}：已经有了，内容相同", *elsewhere])


def _preview(old: Document, new: Document, spare: str, changes: list[Change]) -> Report:
    lines = [
        f"资料 {old.name}：已经有了，和这个文件不同",
        f"现在的是 {old.file}（{old.size:,} 字节），新的有 {new.size:,} 字节。",
        *["现在的那份在网页上改过，更新后这些修改就不在了。"] * old.edited,
        f"更新不改变哪些会话能用它。被换下的那份，{KEPT}。",
    ]
    users = ["所有会话"] if old.chats == EVERYONE else [*old.chats]
    return Report(
        lines,
        ways={"update": "更新", "both": f"两个都留（新的叫 {spare}）"},
        changes=changes,
        users=users,
    )


def _is_text(document: Document) -> bool:
    return document.size <= MAX_TYPED_BYTES and document.file.lower().endswith(TEXTS)


def _gzipped(data: bytes) -> IO[bytes]:
    """In a temporary file: in memory, a large one would stay in the process's size for good."""
    try:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        with gzip.GzipFile("", "wb", 1, file) as packing:
            shutil.copyfileobj(io.BytesIO(data), packing)
    except OSError as error:
        raise UserError(f"没能保存，请检查磁盘空间（{error.strerror}）") from error
    return file


def _digest(file: str, data: bytes) -> str:
    """The ending counts, since it says how a text is read."""
    return hashlib.sha256(data).hexdigest() + PurePath(file).suffix.lower()


def _checked(name: str) -> str:
    plain = " ".join(unicodedata.normalize("NFC", name).encode(errors="replace").decode().split())
    if not 0 < len(plain) <= MAX_NAME_CHARS:
        raise UserError(f"名称不能为空，最多 {MAX_NAME_CHARS} 个字")
    return plain


def _typed(text: str) -> bytes:
    if not text.strip():
        raise UserError("内容不能为空")
    if len(data := encode(text, "replace")) > MAX_TYPED_BYTES:
        raise UserError(f"内容超过了约 {MAX_TYPED_BYTES // 30_000} 万字，请存成文件再上传")
    return data


def _same(name: str, other: str) -> bool:
    return fold(name) == fold(other)


def _overlap(chats: Audience, others: Audience) -> bool:
    return EVERYONE in (chats, others) or bool({*chats} & {*others})
