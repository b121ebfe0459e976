"""The database's threads: batched writes on one, reads on others."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Generic, TypeVar

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DBAPIError

from qunyou.chat.alerts import Alerts
from qunyou.chat.types import UserError
from qunyou.store.sqlite import DAMAGE_SIGNS, begin_writing

log = logging.getLogger(__name__)
T = TypeVar("T")
Work = Callable[[Connection], T]
Save = Callable[[Connection, Sequence[T]], object]

FLUSH_SECONDS = 0.25
MAX_WAITING = 200_000
BACKLOG = 5000
SLICE = 400
"""The most rows of a batch in one commit."""
PATIENCE_SECONDS = 0.05
READING, WRITING = "数据库读不出来", "数据库写不进去"
ALERT, OVERFLOW = "store", "store overflow"
READ_ONLY, DAMAGED = "文件或磁盘是只读的", "文件已损坏"


class StoreError(UserError):
    """The database cannot be used just now: it is locked, read-only, full or damaged."""


class Batch(Generic[T]):
    """Rows that wait for the next commit. They stay in `rows` until it has succeeded."""

    def __init__(self, save: Save[T], wake: Callable[[], None]) -> None:
        self.rows: list[T] = []
        self.saved = 0
        self.save = save
        self.on_saved: Callable[[Sequence[T]], None] | None = None
        self._wake = wake

    def add(self, row: T) -> None:
        if len(self.rows) < MAX_WAITING:
            self.rows.append(row)
        self._wake()

    def strike(self, count: int) -> None:
        if self.on_saved:
            self.on_saved(self.rows[:count])
        del self.rows[:count]
        self.saved += count


class Database:
    """`on_damage` may `move_to` another file, and what met the damage is then done again there."""

    def __init__(self, engine: Engine, alerts: Alerts, on_damage: Callable[[], None]) -> None:
        self._on_damage = on_damage
        self._engine = engine
        self._alerts = alerts
        self._writer = ThreadPoolExecutor(1, "store-write")
        self._readers = ThreadPoolExecutor(2, "store-read")
        self._writing = engine.connect()
        self._peeking = engine.connect()
        self._timer: asyncio.TimerHandle | None = None
        self._commit: asyncio.Task[StoreError | None] | None = None
        self.commits = 0
        self._held = False
        """The writer is waiting for another program's lock, or is busy with a `write`."""
        self._round: dict[Batch[Any], int] = {}
        """How far each batch is to be saved before newer rows have their turn."""
        self._deferred: Batch[Work[object]] = Batch(_run_all, self._wake)
        self._batches: list[Batch[Any]] = [self._deferred]

    def batch(self, save: Save[T]) -> Batch[T]:
        """Batches are saved in the order they were made, and before deferred work."""
        batch = Batch(save, self._wake)
        self._batches.insert(-1, batch)
        return batch

    def defer(self, work: Work[object]) -> None:
        """Write soon, without waiting. If the disk refuses, it is tried until it is accepted."""
        self._deferred.add(work)

    def peek(self, work: Work[T]) -> T:
        """Read on this thread: only for a few rows through an index."""
        return self._here(lambda: work(self._peeking), READING)

    async def read(self, work: Work[T]) -> T:
        """Read on another thread. It sees only what is committed."""

        def run() -> T:
            with self._engine.connect() as connection:
                return work(connection)

        return await self._on(self._readers, run, READING)

    async def read_fresh(self, work: Work[T]) -> T:
        """Read after what is waiting has been written, unless that would be a long wait."""
        await self.settle()
        return await self.read(work)

    async def settle(self) -> None:
        """Like `flush`, but it does not wait out a backlog, a lock or a long write, nor raise."""
        goals = self._goals()
        while self._waiting <= BACKLOG and _short_of(goals):
            commit = self._start_commit()
            await asyncio.wait([commit], timeout=PATIENCE_SECONDS)
            if commit.result() if commit.done() else self._held:
                return

    async def write(self, work: Work[T]) -> T:
        """Commit `work` as one transaction, after all that was waiting. Raises `StoreError`."""
        await self.flush()
        try:
            return await self._on(self._writer, partial(self._transact, work, long=True), WRITING)
        except StoreError as error:
            self._report(error)
            self.defer(lambda _: None)  # Its commit clears the alert.
            raise

    def write_now(self, work: Work[T]) -> T:
        """Commit `work` and block until it is done: for start-up."""
        return self._here(lambda: self._writer.submit(self._transact, work).result(), WRITING)

    async def flush(self) -> None:
        """Commit all that is waiting; simultaneous callers share a commit. Raises `StoreError`."""
        goals = self._goals()
        while _short_of(goals):
            if error := await asyncio.shield(self._start_commit()):
                raise error

    def move_to(self, engine: Engine) -> None:
        writing, peeking = engine.connect(), engine.connect()

        def change(old: Engine, old_peeking: Connection) -> None:
            old_writing, self._writing = self._writing, writing
            old_writing.close()
            old_peeking.close()
            old.dispose()

        self._writer.submit(change, self._engine, self._peeking)
        self._engine, self._peeking = engine, peeking

    async def close(self) -> None:
        try:
            await self.flush()
        except StoreError as error:
            log.error("%s。退出时还有 %d 条数据没能保存", error, self._waiting)
        if self._timer:
            self._timer.cancel()
        self._readers.shutdown()
        self._writer.shutdown()
        self._peeking.close()
        self._writing.close()
        self._engine.dispose()

    @property
    def _waiting(self) -> int:
        return sum(len(batch.rows) for batch in self._batches)

    def _goals(self) -> dict[Batch[Any], int]:
        return {batch: batch.saved + len(batch.rows) for batch in self._batches}

    def _wake(self) -> None:
        if not self._timer:
            self._timer = asyncio.get_running_loop().call_later(FLUSH_SECONDS, self._on_timer)

    def _on_timer(self) -> None:
        self._timer = None
        if self._waiting:
            self._start_commit()

    def _start_commit(self) -> asyncio.Task[StoreError | None]:
        self._commit = self._commit or asyncio.create_task(self._commit_waiting())
        return self._commit

    def _take(self) -> list[tuple[Batch[Any], list[Any]]]:
        """The next part of the round, in the batches' order."""
        if not _short_of(self._round):
            self._round = self._goals()
        taken = {}
        for batch, goal in self._round.items():
            left = max(goal - batch.saved, 0)
            taken[batch] = batch.rows[: min(left, SLICE)]
            if left > SLICE:
                break
        return [(batch, rows) for batch, rows in taken.items() if rows]

    async def _commit_waiting(self) -> StoreError | None:
        taken, error = self._take(), None
        steps = [partial(_save, batch, rows) for batch, rows in taken]
        try:
            fault = await self._attempt(partial(_each, steps))
            error = fault if isinstance(fault, StoreError) else None
            if not fault:
                for batch, rows in taken:
                    batch.strike(len(rows))
            elif not error:
                log.error("一批数据没能写入，改为逐条写入", exc_info=fault)
                error = await self._save_singly(taken)
            if error:
                self._report(error)
            else:
                self._alerts.clear(ALERT)
                self._alerts.clear(OVERFLOW)
            return error
        finally:
            self._commit = None
            if _short_of(self._round) and not error:
                self._commit = asyncio.create_task(self._commit_waiting())
            elif self._waiting:
                self._wake()

    async def _save_singly(
        self, taken: Sequence[tuple[Batch[Any], list[Any]]]
    ) -> StoreError | None:
        """One bad row must not take the others with it, nor block the queue for ever."""
        for batch, rows in taken:
            for row in rows:
                error = await self._attempt(partial(_save, batch, [row]))
                if isinstance(error, StoreError):
                    return error
                if error:
                    log.error("丢弃了一条写不进去的数据：%r", error)
                batch.strike(1)
        return None

    async def _attempt(self, work: Work[object]) -> BaseException | None:
        saving = asyncio.create_task(self._on(self._writer, partial(self._transact, work), WRITING))
        await asyncio.wait([saving])
        return saving.exception()

    def _report(self, error: StoreError) -> None:
        self._alerts.report(ALERT, f"{error}。新消息先留在内存里，恢复后会补写。")
        if any(len(batch.rows) >= MAX_WAITING for batch in self._batches):
            text = f"{error}。内存里已经积压了 {MAX_WAITING} 条，再来的消息不会保存。"
            self._alerts.report(OVERFLOW, text)

    def _here(self, job: Callable[[], T], failing: str) -> T:
        while True:
            engine = self._engine
            try:
                return job()
            except DBAPIError as error:
                self._raise_unless_moved(error, engine, failing)

    async def _on(self, threads: ThreadPoolExecutor, job: Callable[[], T], failing: str) -> T:
        while True:
            engine = self._engine
            try:
                return await asyncio.get_running_loop().run_in_executor(threads, job)
            except DBAPIError as error:
                self._raise_unless_moved(error, engine, failing)

    def _raise_unless_moved(self, error: DBAPIError, engine: Engine, failing: str) -> None:
        if (cause := explain(error)) == DAMAGED:
            self._on_damage()
        if engine is self._engine:
            if not cause:
                raise error
            raise StoreError(f"{failing}：{cause}") from error

    def _transact(self, work: Work[T], *, long: bool = False) -> T:
        self._held = True
        try:
            with self._writing.begin():
                begin_writing(self._writing, patient=ALERT not in self._alerts.active)
                self._held = long
                return work(self._writing)
        except DBAPIError as error:
            if explain(error) == READ_ONLY:
                self._writing.invalidate()  # A file opened read-only stays so until it is reopened.
            raise
        finally:
            self._held = False
            self.commits += 1


def _short_of(goals: dict[Batch[Any], int]) -> bool:
    return any(batch.saved < goal for batch, goal in goals.items())


def explain(error: DBAPIError) -> str:
    """The cause in Chinese, if it lies with the machine and not with the statement."""
    causes = {
        "is locked": "被别的程序锁住了",
        "is full": "磁盘已满",
        "readonly database": READ_ONLY,
        "I/O error": "磁盘读写出错，可能已满",
        "unable to open": "打不开文件，请检查权限和磁盘空间",
        **dict.fromkeys(DAMAGE_SIGNS, DAMAGED),
    }
    return next((text for sign, text in causes.items() if sign in str(error.orig)), "")


def _save(batch: Batch[T], rows: Sequence[T], connection: Connection) -> None:
    batch.save(connection, rows)


def _each(steps: Sequence[Work[object]], connection: Connection) -> None:
    for step in steps:
        step(connection)


def _run_all(connection: Connection, steps: Sequence[Work[object]]) -> None:
    _each(steps, connection)
