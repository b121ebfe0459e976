"""Importing old chat logs, in steps so short that a running bot does not feel them."""

import asyncio
import sqlite3
import time
from collections.abc import Awaitable, Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from typing import TypeVar

from filelock import FileLock, Timeout
from sqlalchemy import Connection

from qunyou.chat.types import IMPORTED, Chat, Line, UserError
from qunyou.config.blocked import blocked_word
from qunyou.config.current import Config
from qunyou.features.memory import barred, members, own_lines, undigested
from qunyou.features.memory.overlap import Overlap, first_heard, may_be
from qunyou.features.memory.pacing import paced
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
    """Lines that were forgotten, and those of members who opted out."""
    expired: int = 0
    chats: set[Chat] = field(default_factory=set)
    bad: int = 0
    problems: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        withheld = f"，{self.withheld} 条已被删除过或属于不愿被记住的成员" if self.withheld else ""
        expired = f"，{self.expired} 条超过了消息保留天数" if self.expired else ""
        return f"导入了 {self.added} 条，{self.known} 条原来就有{withheld}{expired}"


def is_running(config: Config[MemorySettings]) -> bool:
    """Whether a bot is serving from this data folder."""
    try:
        with FileLock(config.paths.lock, blocking=False):
            return False
    except (Timeout, OSError):
        return True


def own_accounts(store: Store) -> set[str]:
    """The accounts that serve any chat."""
    return {known.account for known in store.chats.all() if not known.chat.is_simulated} - {""}


class Import:
    """Good lines are stored even when others are bad. Each step is a transaction, and passes over
    what is there already, so an import that was cut off can be run again.

    The lines of an `export` are compared with stored ones by speaker, time and words, beside the
    id. `selves` are accounts of the bot that the store may not know.
    """

    def __init__(
        self,
        config: Config[MemorySettings],
        store: Store,
        *,
        export: bool = False,
        selves: Collection[str] = (),
        alone: Callable[[], bool] = lambda: False,
    ) -> None:
        self._config, self._store, self._export = config, store, export
        self._selves = own_accounts(store) | {*selves}
        self._overlap = Overlap()
        self._first_heard: dict[Chat, float] = {}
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
            await own_lines.claim(self._store.database, self._selves, result.chats)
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
        for chat in {line.chat for line, _ in taken} - self.result.chats:
            self._store.chats.put(chat)
            self.result.chats.add(chat)
            if self._export:
                first = partial(first_heard, chat=chat)
                self._first_heard[chat] = await self._store.database.read_fresh(first)
        # A step that has begun is committed whatever happens, so it must be counted too.
        await asyncio.shield(self._commit(taken))
        return True

    async def _commit(self, taken: Sequence[tuple[Line, float]]) -> None:
        rules = self._config.settings.of
        kept = [(x, named) for x, named in taken if not rules(x.chat).has_expired(x.time)]
        added, withheld = await self._store.database.write(partial(self._save, kept))
        self.result.done += len(taken)
        self.result.expired += len(taken) - len(kept)
        self.result.added += added
        self.result.withheld += withheld
        self.result.known += len(kept) - added - withheld

    def _save(self, taken: Sequence[tuple[Line, float]], connection: Connection) -> tuple[int, int]:
        """How many lines were added, and how many withheld."""
        added = withheld = 0
        for chat, group in groupby(taken, lambda item: item[0].chat):
            given = list(group)
            unknown = self._unknown(connection, chat, [line for line, _ in given])
            new = self._allowed(connection, chat, unknown)
            for line in new:
                line.id = self._store.new_id()
                line.hidden = "含有屏蔽词" if blocked_word(self._config.settings, line.text) else ""
            self._store.lines.insert(connection, new)
            undigested.hold(connection, new)
            self._overlap.note(new if self._export else ())
            names = {(chat.key, x.user_id, x.name, at) for x, at in given if x.id and not x.bot}
            members.add_old_names(connection, list(names))
            added, withheld = added + len(new), withheld + len(unknown) - len(new)
        return added, withheld

    def _unknown(self, connection: Connection, chat: Chat, given: Sequence[Line]) -> list[Line]:
        lines = {line.alias: line for line in given}
        for line in given:
            line.bot = line.bot or line.user_id in self._selves
        for old in members.with_aliases(connection, chat, lines):
            if old.alias in lines and self._is_same(old, lines[old.alias]):
                del lines[old.alias]
                self._overlap.note([old] * self._export)
        if not self._export:
            return list(lines.values())
        # Of what it said while it ran here, the bot has kept all that is to be kept.
        since, left = self._first_heard[chat], self._overlap.new(connection, list(lines.values()))
        return [line for line in left if not (line.bot and line.time > since - 1)]

    def _is_same(self, old: Line, line: Line) -> bool:
        """Two messages from different sources may have one id by chance."""
        if self._export:
            return old.user_id == line.user_id
        return old.verdict == IMPORTED or (old.user_id, old.text) == (line.user_id, line.text)

    def _allowed(self, connection: Connection, chat: Chat, given: Sequence[Line]) -> list[Line]:
        out = {user_id for key, user_id in members.opted_out(connection) if key == chat.key}
        forgotten = members.barred(connection, chat, [line.alias for line in given])
        return [
            line
            for line in barred.allowed(connection, given, export=self._export)
            if line.alias not in forgotten
            and line.user_id not in out
            and not (self._export and any(may_be(user_id, line.user_id) for user_id in out))
        ]
