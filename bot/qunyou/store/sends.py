"""What must not happen twice, in a file that is written first and waits for no database.

It holds each send that is under way, with the lines that it answers, until the database has them.
After a kill they enter history, so that the question is known when QQ delivers it again.
"""

import asyncio
import contextlib
import dataclasses
import json
import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import BinaryIO

from sqlalchemy import delete, select

from qunyou.chat.types import Chat, Line, Media
from qunyou.store.database import Database
from qunyou.store.lines import Lines
from qunyou.store.tables import sends

UNCONFIRMED = "未确认送达"
MAX_ANSWERED = 200
MAX_COMMANDS = 200


class Sends:
    def __init__(self, path: Path, database: Database, lines: Lines) -> None:
        self._path, self._database, self._lines = path, database, lines
        self._file: BinaryIO | None = None
        self._writer = ThreadPoolExecutor(1, "store-sends")
        self._unsaved: dict[int, str] = {}
        self._commands: deque[int] = deque(maxlen=MAX_COMMANDS)
        self.earlier: set[int] = set()
        """The fingerprints of messages that an earlier process acted on."""
        lines.when_saved(self._strike)
        lines.on_forget.append(self._strike)

    async def begin(self, line: Line) -> None:
        """A disk that refuses does not stop the send."""
        lines = (*self._lines.unsaved(line.chat)[-MAX_ANSWERED:], line)
        new = {one.id: _entry(one) for one in lines if one.id not in self._unsaved}
        self._unsaved |= new
        await asyncio.wrap_future(self._writer.submit(self._write, [*new.values()]))

    def end(self, line: Line) -> None:
        self._lines.add(line)

    def note_command(self, fingerprint: int) -> None:
        """A command leaves no line by which a second delivery could be known."""
        self._commands.append(fingerprint)
        self._writer.submit(self._write, [str(fingerprint)])

    def recover(self) -> None:
        """For the process that serves, which alone keeps the file."""
        found = self._of_format_1()
        with contextlib.suppress(OSError):
            self._file = open(self._path, "a+b", buffering=0, opener=_private)  # noqa: SIM115
            self._file.seek(0)
            for entry in _parsed(self._file.read()):
                if isinstance(entry, Line):
                    found[entry.id] = entry
                else:
                    self._commands.append(entry)
        self.earlier = {*self._commands, *(line.fingerprint or 0 for line in found.values())}
        for line_id in self._lines.get(found):
            del found[line_id]
        for line in found.values():
            line.verdict = UNCONFIRMED if line.bot else line.verdict
            self._unsaved[line.id] = _entry(line)
            self._lines.add(line)
        self._rewrite()

    def close(self) -> None:
        self._writer.shutdown()
        if self._file:
            self._file.close()

    def _of_format_1(self) -> dict[int, Line]:
        """That format kept its sends in a table."""
        if rows := self._database.peek(lambda c: c.execute(select(sends)).mappings().all()):
            self._database.defer(lambda c: c.execute(delete(sends)))
        return {r["id"]: Line(**{**r, "chat": Chat.parse(r["chat"])}, bot=True) for r in rows}

    def _strike(self, ids: Iterable[int]) -> None:
        if [self._unsaved.pop(line_id) for line_id in self._unsaved.keys() & ids]:
            self._rewrite()

    def _rewrite(self) -> None:
        entries = [*map(str, self._commands), *self._unsaved.values()]
        self._writer.submit(self._write, entries, anew=True)

    def _write(self, entries: list[str], *, anew: bool = False) -> None:
        if not self._file:
            return
        with contextlib.suppress(OSError):
            if anew:
                self._file.seek(0)
            self._file.write("".join(f"\n{entry}" for entry in entries).encode())
            if anew:
                self._file.truncate()


def note_handled(path: Path, fingerprints: Iterable[int]) -> None:
    """While no bot is running: the next one is to take these messages for repeats."""
    path.touch(0o600)
    with path.open("a", encoding="utf-8") as file:
        file.writelines(f"\n{mark}" for mark in fingerprints)


def _private(path: str, flags: int) -> int:
    """Not for appending: it is written over before it is cut, so that it is never empty."""
    return os.open(path, flags & ~os.O_APPEND, 0o600)


def _entry(line: Line) -> str:
    return json.dumps([getattr(line, field.name) for field in dataclasses.fields(line)])


def _parsed(content: bytes) -> Iterator[Line | int]:
    """A kill may have torn an entry."""
    for text in content.splitlines():
        with contextlib.suppress(ValueError, TypeError):
            if isinstance(entry := json.loads(text), int):
                yield entry
            else:
                line = Line(*entry)
                line.chat, line.media = Chat(*line.chat), tuple(Media(*one) for one in line.media)
                yield line
