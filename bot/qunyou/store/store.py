"""The open database and its core tables."""

import itertools
import random
from collections.abc import Sequence

from sqlalchemy import MetaData, func, insert, select
from sqlalchemy.exc import DBAPIError

from qunyou.chat.alerts import Alerts
from qunyou.chat.types import Chat, UserError
from qunyou.config.paths import Paths
from qunyou.store.bookmarks import Bookmarks
from qunyou.store.chats import Chats
from qunyou.store.database import Database, StoreError, explain
from qunyou.store.lines import Lines
from qunyou.store.migrate import migrate
from qunyou.store.runs import Runs
from qunyou.store.sends import Sends
from qunyou.store.sqlite import insert_new, open_engine
from qunyou.store.tables import id_blocks
from qunyou.store.values import Values


class Store:
    def __init__(self, paths: Paths, alerts: Alerts, features: Sequence[MetaData] = ()) -> None:
        try:
            paths.data.mkdir(parents=True, exist_ok=True)
            engine = open_engine(paths.database)
            migrate(engine, paths.database, paths.backups, features=features)
        except OSError as error:
            raise UserError(f"无法使用数据目录 {paths.data}：{error.strerror}") from error
        except DBAPIError as error:
            cause = explain(error) or error.orig
            raise UserError(f"打不开数据库 {paths.database}：{cause}") from error
        self.database = Database(engine, alerts)
        self.chats = Chats(self.database)
        self.lines = Lines(self.database)
        self.bookmarks = Bookmarks(self.database)
        self.sends = Sends(self.database, self.lines)
        self.runs = Runs(self.database)
        self.lines.on_remove.append(self.runs.forgetting)
        self._ids = itertools.count(self._take_block() << 32)

    def values(self, chat: Chat, space: str) -> Values:
        return Values(self.database, chat, space)

    def new_id(self) -> int:
        """An id for a line or a run."""
        return next(self._ids)

    async def close(self) -> None:
        await self.database.close()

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
