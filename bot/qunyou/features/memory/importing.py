"""Importing old chat logs, in steps so short that a running bot does not feel them."""

import asyncio
import sqlite3
import time
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout
from sqlalchemy import Connection

from qunyou.chat.types import IMPORTED, Line, UserError
from qunyou.config.blocked import blocked_word
from qunyou.config.current import Config
from qunyou.features.memory import index, members
from qunyou.features.memory.pacing import paced
from qunyou.features.memory.rows import lines_in, open_rows
from qunyou.features.memory.settings import MemorySettings
from qunyou.features.memory.staging import Log, Staging
from qunyou.store.store import Store

STEP_CHARS, STEP_CHARS_ALONE = 10_000, 100_000
LOOK_SECONDS = 2
T = TypeVar("T")


@dataclass
class Imported:
    """It is filled in as the import goes on."""

    total: int = 0
    """The good lines that have been read so far, each once."""
    done: int = 0
    added: int = 0
    known: int = 0
    withheld: int = 0
    """Lines that were forgotten after an earlier import, and those of members who opted out."""
    bad: int = 0
    problems: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        withheld = f"，{self.withheld} 条已被删除过或属于不愿被记住的成员" if self.withheld else ""
        return f"导入了 {self.added} 条，{self.known} 条原来就有{withheld}"


def is_running(config: Config[MemorySettings]) -> bool:
    """Whether a bot is serving from this data folder."""
    try:
        with FileLock(config.paths.lock, blocking=False):
            return False
    except (Timeout, OSError):
        return True


async def import_lines(
    config: Config[MemorySettings],
    store: Store,
    path: Path,
    *,
    digest: bool = False,
    progress: Callable[[Imported], None] = lambda _: None,
) -> Imported:
    job = Import(config, store, digest=digest, alone=lambda: not is_running(config))
    with open_rows(path) as file:
        await job.run(lines_in(file, path.name, config.settings.zone), progress)
    return job.result


class Import:
    """Good lines are stored even when others are bad. Each step is a transaction, and passes over
    what is there already, so an import that was cut off can be run again."""

    def __init__(
        self,
        config: Config[MemorySettings],
        store: Store,
        *,
        digest: bool = False,
        alone: Callable[[], bool] = lambda: False,
    ) -> None:
        self._config, self._store, self._digest = config, store, digest
        self._is_alone, self._alone, self._looked = alone, alone(), time.monotonic()
        self.result = Imported()

    async def run(self, log: Log, progress: Callable[[Imported], None] = lambda _: None) -> None:
        thread, result = ThreadPoolExecutor(1, "import"), self.result
        aside = partial(asyncio.get_running_loop().run_in_executor, thread)
        staging = await aside(Staging, log)
        try:
            while await self._step(lambda chars: aside(staging.read, chars)):
                result.total = staging.size
                progress(result)
            result.total, result.known = staging.size, staging.repeated
            result.bad, result.problems = staging.bad, staging.problems
            while await self._step(lambda chars: self._write(aside(staging.take, chars))):
                progress(result)
        except sqlite3.Error as error:
            raise UserError(f"导入要用的临时文件写不进去，系统盘可能满了：{error}") from error
        finally:
            await asyncio.shield(aside(staging.close))
            thread.shutdown(wait=False)

    async def _step(self, work: Callable[[int], Awaitable[T]]) -> T:
        if self._alone and time.monotonic() - self._looked > LOOK_SECONDS:
            self._alone, self._looked = self._is_alone(), time.monotonic()
        return await (work(STEP_CHARS_ALONE) if self._alone else paced(work(STEP_CHARS)))

    async def _write(self, taking: Awaitable[list[tuple[Line, float]]]) -> bool:
        if not (taken := await taking):
            return False
        for chat in {line.chat for line, _ in taken}:
            self._store.chats.put(chat)
        # A step that has begun is committed whatever happens, so it must be counted too.
        await asyncio.shield(self._commit(taken))
        return True

    async def _commit(self, taken: Sequence[tuple[Line, float]]) -> None:
        added, withheld = await self._store.database.write(partial(self._save, taken))
        self.result.done += len(taken)
        self.result.added += added
        self.result.withheld += withheld
        self.result.known += len(taken) - added - withheld

    def _save(self, taken: Sequence[tuple[Line, float]], connection: Connection) -> tuple[int, int]:
        """How many lines were added, and how many withheld."""
        new: list[Line] = []
        opted_out, names, withheld = members.opted_out(connection), {}, len(taken)
        for chat, group in groupby(taken, lambda item: item[0].chat):
            given = {line.alias: (line, named) for line, named in group}
            barred, lines = members.barred(connection, chat, given), {}
            for alias, (line, named) in given.items():
                if alias not in barred and (chat.key, line.user_id) not in opted_out:
                    lines[alias] = line
                    if not line.bot:
                        names[chat.key, line.user_id, line.name] = named
            withheld -= len(lines)
            for old in members.with_aliases(connection, chat, lines):
                # A live message may have the same platform id by chance.
                same = lines.get(old.alias)
                if same and (
                    old.verdict == IMPORTED or (old.user_id, old.text) == (same.user_id, same.text)
                ):
                    del lines[old.alias]
            new += lines.values()
        for line in new:
            line.id = self._store.new_id()
            line.hidden = "含有屏蔽词" if blocked_word(self._config.settings, line.text) else ""
        self._store.lines.insert(connection, new)
        members.add_old_names(connection, [(*key, named) for key, named in names.items()])
        if not self._digest:
            index.set_waiting(connection, [line.id for line in new], False)
        return len(new), withheld
