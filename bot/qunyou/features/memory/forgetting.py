"""Forgetting a member or a chat on request, and old lines when their time is up."""

import contextlib
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice

from sqlalchemy import Connection

from qunyou.agent.feature import Host
from qunyou.chat.types import Chat
from qunyou.features.memory import barred, expression_rows, index, members, notes, rulings
from qunyou.features.memory.erasures import Erasures
from qunyou.features.memory.index import Span
from qunyou.features.memory.indexer import Indexer, drop_notes
from qunyou.features.memory.query import ALWAYS
from qunyou.features.memory.settings import MemorySettings
from qunyou.store.database import StoreError
from qunyou.store.lines import CHUNK, Reason

OPTED_OUT_SECONDS = 3600
"""How long the bot keeps what a member who opted out says to it, in order to answer."""
TIDY_SECONDS = 6 * 3600
SLICE = 10 * CHUNK


class Forgetter:
    def __init__(self, bot: Host[MemorySettings], indexer: Indexer) -> None:
        self._bot, self._config, self._store = bot, bot.config, bot.store
        self._database, self._indexer = bot.store.database, indexer
        self._tidied = self._swept = 0.0
        self.erasures = Erasures(bot.config.paths.data / "forgotten.jsonl", self._database)
        self._started = False
        self.on_erase: list[Callable[[Connection, Chat, str | None], None]] = []
        """A member, or with None everyone, is erased from a chat: for what no line leads to."""
        bot.on_forget(self.erasures.forgetting)
        bot.on_reload(self._start)

    async def member(self, chat: Chat, user_id: str | None, reason: Reason) -> int:
        """Erase a member's lines, names and facts in a chat; with None, everyone's.

        A restore can undo this only where it was the owner's doing.
        """
        if user_id is None or reason == "owner":
            return await self._erase(chat, user_id, reason)
        async with self.erasures.meeting("forget", chat, user_id):
            return await self._erase(chat, user_id, reason)

    async def _erase(self, chat: Chat, user_id: str | None, reason: Reason) -> int:
        def erase(connection: Connection) -> None:
            for hook in self.on_erase:
                hook(connection, chat, user_id)
            members.drop_names(connection, chat.key, user_id)
            rulings.erase(connection, chat.key, user_id)
            self._bot.trash.forget(connection, chat, user_id)
            if user_id is None:
                members.unbar_imports(connection, chat.key)
                barred.lift(connection, chat)
                expression_rows.clear(connection, chat.key, rulings=False)
            else:
                barred.bar_past(connection, chat, user_id, by_owner=reason == "owner")

        self._store.bookmarks.skip(chat)  # What was missed may hold their lines.
        ids = await self._ids(chat, ALWAYS, None if user_id is None else [user_id])
        # The owner's corrections would outlive these lines, and may repeat them.
        made = await self._database.read(lambda c: notes.corrections_of(c, chat.key, ids))
        self._indexer.clearing |= {chat} if user_id is None else set()
        try:
            count = await self._forget(ids, reason)
        finally:
            self._indexer.clearing -= {chat} if user_id is None else set()
        made += await self._database.read(lambda c: notes.involving(c, chat.key, user_id))
        for start in range(0, len(made), CHUNK):
            await self._database.write(partial(drop_notes, ids=made[start : start + CHUNK]))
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
        async with self.erasures.meeting("opt-out" if value else "opt-in", chat, user_id):
            await self._set_opted_out(chat.key, user_id, value)
            if value:
                await self._erase(chat, user_id, "opt-out")

    async def _set_opted_out(self, key: str, user_id: str, value: bool) -> None:
        def save(connection: Connection) -> None:
            members.set_opted_out(connection, key, user_id, value)
            if (key, user_id) in self._indexer.opted_out:
                barred.bar_past(connection, Chat.parse(key), user_id, by_owner=False)

        await self._database.write(save)
        (self._indexer.opted_out.add if value else self._indexer.opted_out.discard)((key, user_id))

    async def _start(self) -> list[str]:
        if not self._started:
            self._started = True
            with contextlib.suppress(StoreError):  # The owner is told, and the next start goes on.
                await self._catch_up()
        return []

    async def _catch_up(self) -> None:
        """Meet the requests that were made after this database was backed up."""
        erasures, stored = self.erasures, set(self._indexer.opted_out)
        listed = erasures.listed()
        wishes = {(e.chat, e.user_id): e.kind for e in listed if e.kind in ("opt-out", "opt-in")}
        listed += [erasures.add("opt-out", *member) for member in stored - wishes.keys()]
        self._indexer.opted_out |= {member for member in wishes if wishes[member] == "opt-out"}
        for member, wish in wishes.items():
            if (wish == "opt-out") != (member in stored):
                await self._set_opted_out(*member, wish == "opt-out")
        unmet = erasures.unmet(listed)
        recalled = {(one.line, one.time) for one in unmet if one.kind == "recall"}
        for part in (islice(recalled, at, at + CHUNK) for at in range(0, len(recalled), CHUNK)):
            found = self._store.lines.get(line for line, _ in part).values()
            await self._forget([x.id for x in found if (x.id, x.time) in recalled], "recall")
        for one in unmet:
            if one.kind in ("forget", "opt-out"):
                reason: Reason = "opt-out" if one.kind == "opt-out" else "recall"
                await self._erase(Chat.parse(one.chat), one.user_id, reason)
        erasures.caught_up(unmet)

    async def tick(self) -> None:
        now, settings = time.time(), self._config.settings
        for known in self._store.chats.all():
            if days := settings.of(known.chat).memory_retention_days:
                await self._forget(
                    await self._ids(known.chat, (0, now - days * 86400)), "retention"
                )
        unswept = (self._swept - 86400, now - OPTED_OUT_SECONDS)
        for key, user_id in list(self._indexer.opted_out):
            if await self._forget(await self._ids(Chat.parse(key), unswept, [user_id]), "opt-out"):
                await self._database.write(partial(members.drop_names, chat=key, user_id=user_id))
        self._swept = now
        if self._indexer.untidy and now - self._tidied > TIDY_SECONDS:
            self._indexer.untidy, self._tidied = False, now
            begin = True
            while await self._database.write(partial(index.compact, begin=begin)):
                begin = False

    async def _ids(self, chat: Chat, span: Span, users: list[str] | None = None) -> Sequence[int]:
        await self._database.flush()
        return await self._database.read(lambda c: members.line_ids(c, chat.key, span, users))

    async def _forget(self, ids: Sequence[int], reason: Reason) -> int:
        parts = (ids[start : start + SLICE] for start in range(0, len(ids), SLICE))
        return sum([await self._store.lines.forget(part, reason) for part in parts])
