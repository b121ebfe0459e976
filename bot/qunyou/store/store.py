"""The open database and its core tables."""

import contextlib
import itertools
import logging
import random
from collections.abc import Sequence
from pathlib import Path

from sqlalchemy import Engine, MetaData, func, insert, select
from sqlalchemy.exc import DBAPIError

from qunyou.chat.alerts import Alerts
from qunyou.chat.jobs import Jobs
from qunyou.chat.types import Chat, UserError
from qunyou.config.paths import Paths
from qunyou.store.bookmarks import Bookmarks
from qunyou.store.chats import Chats
from qunyou.store.database import DAMAGED, Database, StoreError, explain
from qunyou.store.health import Health
from qunyou.store.lines import Lines
from qunyou.store.migrate import migrate
from qunyou.store.runs import Runs
from qunyou.store.safeguards import Safeguards, read_rows
from qunyou.store.sends import Sends
from qunyou.store.snapshots import set_aside
from qunyou.store.sqlite import begin_writing, insert_new, is_sound, open_engine
from qunyou.store.tables import id_blocks
from qunyou.store.values import Values

log = logging.getLogger(__name__)

WATCH_SECONDS = 3


class Store:
    """While its database is damaged it works on an interim one, except for a `one_off` command."""

    def __init__(
        self,
        paths: Paths,
        alerts: Alerts,
        features: Sequence[MetaData] = (),
        *,
        one_off: bool = False,
    ) -> None:
        self._paths, self._features, self._one_off = paths, features, one_off
        self._safeguards = Safeguards(paths)
        self.health = Health(paths, Alerts() if one_off else alerts, self._safeguards)
        self.database = Database(self._open(), alerts, lambda: self.health.found(paths.database))
        self.health.on_damage.append(self._leave_damaged)
        self.chats = Chats(self.database)
        self.health.on_damage.append(self.chats.save_all)
        self.lines = Lines(self.database)
        self.bookmarks = Bookmarks(self.database)
        self.sends = Sends(paths.sends, self.database, self.lines)
        self.runs = Runs(self.database)
        self.lines.on_remove.append(self.runs.forgetting)
        self._ids = itertools.count(self._take_block() << 32)
        self._save_safeguards()

    @property
    def is_damaged(self) -> bool:
        return self._paths.database in self.health.damaged

    def serve(self, jobs: Jobs) -> None:
        """Take up the duties of the one process that holds the instance lock."""
        if self._paths.interim.exists() and not self.is_damaged:
            with contextlib.suppress(OSError):
                aside = set_aside(self._paths.interim, self._paths.backups)
                log.warning("数据库又能用了。损坏期间的记录在 %s", aside)
        self.sends.recover()
        jobs.every(WATCH_SECONDS, self.health.check)
        jobs.every(WATCH_SECONDS, self._refresh_safeguards)

    def values(self, chat: Chat, space: str) -> Values:
        return Values(self.database, chat, space)

    def new_id(self) -> int:
        """An id for a line or a run."""
        return next(self._ids)

    async def close(self) -> None:
        self.health.close()
        with contextlib.suppress(StoreError):
            await self.database.flush()
        self._save_safeguards()
        await self.database.close()
        self.sends.close()

    def _open(self) -> Engine:
        file = self._paths.database
        try:
            self._paths.data.mkdir(parents=True, exist_ok=True)
            self.health.watch(file)
            if not self.is_damaged:
                try:
                    self.health.prepare(file)
                    return self._migrated(file)
                except DBAPIError as error:
                    if explain(error) != DAMAGED:
                        raise
                    self.health.found(file)
            return self._interim()
        except OSError as error:
            raise UserError(f"无法使用数据目录 {self._paths.data}：{error.strerror}") from error
        except DBAPIError as error:
            raise UserError(f"打不开数据库 {file}：{explain(error) or error.orig}") from error

    def _migrated(self, file: Path) -> Engine:
        engine = open_engine(file)
        try:
            migrate(engine, file, self._paths.backups, features=self._features)
        except BaseException:
            engine.dispose()
            raise
        return engine

    def _interim(self) -> Engine:
        paths = self._paths
        if self._one_off:
            raise StoreError(
                self.health.advice(paths.database, self.health.damaged[paths.database])
            )
        if paths.interim.exists() and not is_sound(paths.interim):
            set_aside(paths.interim, paths.backups)
        engine = self._migrated(paths.interim)
        with engine.begin() as connection:
            begin_writing(connection)
            self._safeguards.fill(connection)
        return engine

    def _leave_damaged(self) -> None:
        """If the disk has no room for another database, rows wait in memory as for any fault."""
        try:
            self.database.move_to(self._interim())
        except (OSError, DBAPIError) as error:
            log.error("没能建立临时数据库：%s", error)

    async def _refresh_safeguards(self) -> None:
        if not self.is_damaged:
            await self._safeguards.refresh(self.database)

    def _save_safeguards(self) -> None:
        with contextlib.suppress(StoreError):
            rows = self.database.peek(read_rows)
            if not self.is_damaged:
                self._safeguards.rows = rows
                self._safeguards.save()

    def _take_block(self) -> int:
        """Each process takes a block of its own, so that a command may write while the bot runs."""
        taking = insert(id_blocks).returning(id_blocks.c.id)
        try:
            return int(self.database.write_now(lambda c: c.execute(taking).scalar_one()))
        except StoreError:
            # Lines need ids to wait in memory: take a block far ahead, and claim it with them.
            last = self.database.peek(lambda c: c.scalar(select(func.max(id_blocks.c.id))))
            block = int(last or 0) + random.randrange(100, 1000)
            self.database.defer(lambda c: insert_new(c, id_blocks, [{"id": block}]))
            return block
