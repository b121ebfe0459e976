"""A row for each copy, and its files as one zip in a folder that no backup takes."""

import asyncio
import contextlib
import io
import json
import secrets
import time
import zipfile
import zlib
from collections.abc import AsyncIterator, Collection, Sequence
from pathlib import Path
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, delete, func, insert, select, update
from sqlalchemy.schema import Column, Index, MetaData, Table
from sqlalchemy.types import BigInteger, Boolean, Float, Text

from qunyou.agent.trash import Copy, Trash
from qunyou.chat.types import Chat, Line, UserError
from qunyou.config.files import write_file
from qunyou.store.database import Database
from qunyou.store.lines import Reason, is_kept

KEEP_SECONDS = 30 * 86400
MAX_BYTES = 500 << 20
ROW_BYTES = 1024
"""What a copy counts for beside its content, so that their number is bounded too."""
MAX_SHOWN_CHARS = 300
GONE = "这份副本已经不在了：它已被找回、删除，或者过期了"

metadata = MetaData()

copies = Table(
    "trash",
    metadata,
    Column("id", Text, primary_key=True),
    Column("time", Float, nullable=False),
    Column("kind", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("why", Text, nullable=False),
    Column("detail", Text, nullable=False),
    Column("chat", Text, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("zipped", Boolean, nullable=False),
    Column("data", Text, nullable=False),
    Index("trash_by_time", "time", "size"),
)

# A source is a line's id, or "@" and a member's.
sources = Table(
    "trash_sources",
    metadata,
    Column("source", Text, primary_key=True),
    Column("copy", Text, primary_key=True),
    Index("trash_sources_by_copy", "copy"),
)

USED = select(func.coalesce(func.sum(copies.c.size), 0))


class Copies(Trash):
    def __init__(self, database: Database, folder: Path) -> None:
        super().__init__()
        self._database, self._folder = database, folder
        self._restoring = asyncio.Lock()

    @contextlib.asynccontextmanager
    async def keeping(self, *given: Copy | None) -> AsyncIterator[None]:
        kept = {secrets.token_hex(8): copy for copy in given if copy}
        try:
            for key, copy in kept.items():
                size = await asyncio.to_thread(self._zip, key, copy)
                await self._database.write(lambda c: self._insert(c, key, copy, size))  # noqa: B023
            yield
        except UserError:
            if kept:
                self._database.defer(lambda c: self._drop(c, copies.c.id.in_(kept)))
            raise
        if kept:
            self._database.defer(lambda c: self._prune(c, kept))

    def add(self, connection: Connection, copy: Copy) -> None:
        key = secrets.token_hex(8)
        self._insert(connection, key, copy, self._zip(key, copy))
        self._prune(connection, [key])

    def forget(self, connection: Connection, chat: Chat, user_id: str | None) -> None:
        source = sources.c.source
        about = source.startswith("@") if user_id is None else source == f"@{user_id}"
        held = copies.c.id.in_(select(sources.c.copy).where(about))
        self._drop(connection, held & (copies.c.chat == chat.key))

    def forgetting(self, connection: Connection, going: Sequence[Line], reason: Reason) -> None:
        ids = {line.id for line in going}
        if reason == "retention":
            connection.execute(delete(sources).where(sources.c.source.in_(map(str, ids))))
        else:
            self._forget_lines(connection, ids)

    async def listing(self, kind: str = "") -> tuple[list[Row[Any]], int]:
        """The rows without their data, newest first, and the bytes that all copies take."""
        shown = select(*(column for column in copies.c if column.name != "data"))
        query = shown.where(_current()).order_by(copies.c.time.desc())

        def read(connection: Connection) -> tuple[list[Row[Any]], int]:
            rows = connection.execute(query.where(copies.c.kind == kind) if kind else query)
            # A database that came in a backup lists copies whose files stayed behind.
            whole = [row for row in rows if not row.zipped or self._file(row.id).is_file()]
            return whole, connection.scalar(USED) or 0

        return await self._database.read_fresh(read)

    async def restore(self, key: str) -> str:
        query = select(copies).where(copies.c.id == key, _current())
        async with self._restoring:
            if not (row := await self._database.read_fresh(lambda c: c.execute(query).first())):
                raise UserError(GONE)
            if row.kind not in self.kinds:
                raise UserError(f"处理 {row.kind} 的功能已经不在了，无法找回")
            cited = select(sources.c.source).where(sources.c.copy == key)
            marks = await self._database.read(lambda c: c.scalars(cited).all())
            copy = Copy(
                row.kind,
                row.name,
                row.why,
                row.detail,
                json.loads(row.data),
                await asyncio.to_thread(self._unzip, key) if row.zipped else {},
                Chat.parse(row.chat) if row.chat else None,
                [int(mark) for mark in marks if mark[0] != "@"],
                [mark[1:] for mark in marks if mark[0] == "@"],
            )
            said = await self.kinds[row.kind].restore(copy)
            await self.destroy(key)
            return said

    async def picture(self, key: str) -> tuple[bytes, str]:
        """The bytes and the media type, for a kind that is shown as a picture."""
        query = select(copies.c.kind, copies.c.data).where(copies.c.id == key, _current())
        row = await self._database.read(lambda c: c.execute(query).first())
        if not (row and row.kind in self.kinds and self.kinds[row.kind].pictured):
            raise UserError(GONE)
        return (await asyncio.to_thread(self._unzip, key))["picture"], json.loads(row.data)["mime"]

    async def destroy(self, key: str) -> bool:
        """Say whether it was still there."""
        return await self._database.write(lambda c: self._drop(c, copies.c.id == key))

    async def sweep(self) -> None:
        """Drop what has expired, also the files of rows that went with a replaced database."""

        def work(connection: Connection) -> None:
            self._prune(connection, ())
            known = {*connection.scalars(select(copies.c.id))}
            for file in self._folder.glob("*.zip"):
                with contextlib.suppress(OSError):
                    if file.stem not in known and file.stat().st_mtime < time.time() - KEEP_SECONDS:
                        file.unlink()

        await self._database.write(work)

    def _insert(self, connection: Connection, key: str, copy: Copy, zipped: int) -> None:
        data = json.dumps(copy.data)
        row = {
            "id": key,
            "time": time.time(),
            "kind": copy.kind,
            "chat": copy.chat.key if copy.chat else "",
            "size": ROW_BYTES + len(data) + zipped,
            "zipped": bool(zipped),
            "data": data,
        }
        shown = {name: _shortened(getattr(copy, name)) for name in ("name", "why", "detail")}
        connection.execute(insert(copies), row | shown)
        if marks := {*map(str, copy.lines), *(f"@{user}" for user in copy.people)}:
            connection.execute(insert(sources), [{"source": m, "copy": key} for m in marks])
        # A line may have been recalled since the copy was made.
        if gone := {line for line in copy.lines if not is_kept(connection, line)}:
            self._forget_lines(connection, gone)

    def _forget_lines(self, connection: Connection, ids: set[int]) -> None:
        cited = sources.c.source.in_(map(str, ids))
        touched = copies.c.id.in_(select(sources.c.copy).where(cited))
        query = select(copies.c.id, copies.c.kind, copies.c.data).where(touched)
        for key, kind, data in connection.execute(query).all():
            if kind in self.kinds and (without := self.kinds[kind].without):
                left = json.dumps(without(json.loads(data), ids))
                connection.execute(update(copies).where(copies.c.id == key).values(data=left))
                connection.execute(delete(sources).where(cited, sources.c.copy == key))
            else:
                self._drop(connection, copies.c.id == key)

    def _prune(self, connection: Connection, spared: Collection[str]) -> None:
        """The expired go, and then the oldest until the rest fit."""
        self._drop(connection, ~_current())
        if (excess := (connection.scalar(USED) or 0) - MAX_BYTES) > 0:
            oldest = select(copies.c.id, copies.c.size).order_by(copies.c.time)
            for key, size in connection.execute(oldest).all():
                if excess > 0 and key not in spared:
                    self._drop(connection, copies.c.id == key)
                    excess -= size

    def _drop(self, connection: Connection, which: ColumnElement[bool]) -> bool:
        keys = connection.scalars(delete(copies).where(which).returning(copies.c.id)).all()
        for key in keys:
            connection.execute(delete(sources).where(sources.c.copy == key))
            with contextlib.suppress(OSError):  # The next sweep tries again.
                self._file(key).unlink()
        return bool(keys)

    def _file(self, key: str) -> Path:
        return self._folder / f"{key}.zip"

    def _zip(self, key: str, copy: Copy) -> int:
        """Write the copy's files, if it has any, and return their size."""
        if not copy.files:
            return 0
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for name, content in copy.files.items():
                archive.writestr(name, content)
        try:
            write_file(self._file(key), packed.getvalue())
        except UserError as error:
            raise UserError(f"没能在回收站留下副本，所以没有改动。{error}") from error
        return packed.tell()

    def _unzip(self, key: str) -> dict[str, bytes]:
        try:
            with zipfile.ZipFile(self._file(key)) as archive:
                return {name: archive.read(name) for name in archive.namelist()}
        except (OSError, zipfile.BadZipFile, zlib.error):
            raise UserError(f"副本的文件 trash/{key}.zip 不见了，或者已损坏") from None


def _current() -> ColumnElement[bool]:
    return copies.c.time > time.time() - KEEP_SECONDS


def _shortened(text: str) -> str:
    text = text.encode(errors="replace").decode()
    return text if len(text) <= MAX_SHOWN_CHARS else f"{text[: MAX_SHOWN_CHARS - 1]}…"
