"""Forgetting a member or a chat on request, and old lines when their time is up."""

import time
from collections.abc import Collection
from functools import partial

from sqlalchemy import Connection

from qunyou.chat.types import Chat
from qunyou.config.current import Config
from qunyou.features.memory import index, members, notes
from qunyou.features.memory.index import Span
from qunyou.features.memory.indexer import Indexer, drop_notes
from qunyou.features.memory.query import ALWAYS
from qunyou.features.memory.settings import MemorySettings
from qunyou.store.lines import CHUNK, Reason
from qunyou.store.store import Store

OPTED_OUT_SECONDS = 3600
"""How long the bot keeps what a member who opted out says to it, in order to answer."""
TIDY_SECONDS = 6 * 3600


class Forgetter:
    def __init__(self, config: Config[MemorySettings], store: Store, indexer: Indexer) -> None:
        self._config, self._store, self._indexer = config, store, indexer
        self._database = store.database
        self._tidied = self._swept = 0.0

    async def member(self, chat: Chat, user_id: str | None, reason: Reason) -> int:
        """Erase a member's lines, names and facts in a chat; with None, everyone's."""

        def erase(connection: Connection) -> None:
            about = notes.involving(connection, chat.key, user_id)
            for start in range(0, len(about), CHUNK):
                drop_notes(connection, about[start : start + CHUNK])
            members.drop_names(connection, chat.key, user_id)

        self._store.bookmarks.skip(chat)  # What was missed may hold their lines.
        count = await self._lines(chat, ALWAYS, None if user_id is None else [user_id], reason)
        await self._database.write(erase)
        self._indexer.untidy = True
        return count

    async def everything(self, chat: Chat) -> None:
        """All that is known of the chat's members, even who opted out."""
        await self.member(chat, None, "owner")
        for key, user_id in list(self._indexer.opted_out):
            if key == chat.key:
                await self.opt_out(chat, user_id, False)

    async def opt_out(self, chat: Chat, user_id: str, value: bool) -> None:
        await self._database.write(lambda c: members.set_opted_out(c, chat.key, user_id, value))
        if value:
            self._indexer.opted_out.add((chat.key, user_id))
            await self.member(chat, user_id, "opt-out")
        else:
            self._indexer.opted_out.discard((chat.key, user_id))

    async def tick(self) -> None:
        now, settings = time.time(), self._config.settings
        for known in self._store.chats.all():
            if days := settings.of(known.chat).memory_retention_days:
                await self._lines(known.chat, (0, now - days * 86400), None, "retention")
        unswept = (self._swept - 86400, now - OPTED_OUT_SECONDS)
        for key, user_id in list(self._indexer.opted_out):
            if await self._lines(Chat.parse(key), unswept, [user_id], "opt-out"):
                await self._database.write(partial(members.drop_names, chat=key, user_id=user_id))
        self._swept = now
        if self._indexer.untidy and now - self._tidied > TIDY_SECONDS:
            self._indexer.untidy, self._tidied = False, now
            begin = True
            while await self._database.write(partial(index.compact, begin=begin)):
                begin = False

    async def _lines(
        self, chat: Chat, span: Span, users: Collection[str] | None, reason: Reason
    ) -> int:
        await self._database.flush()
        ids = await self._database.read(lambda c: members.line_ids(c, chat.key, span, users))
        return await self._store.lines.forget(ids, reason) if ids else 0
