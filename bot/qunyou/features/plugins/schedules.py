"""When each schedule is next due in each chat. A time is committed as spent before it runs."""

import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from qunyou.agent.feature import Host
from qunyou.chat.types import Chat, UserError
from qunyou.features.plugins.index import Index
from qunyou.features.plugins.settings import PluginSettings
from qunyou.store.values import everywhere
from qunyou.text.times.schedule import LEAST_INTERVAL, following, is_timely, parse_schedule
from qunyou.tools.availability import Scope, listed
from qunyou.tools.plugin import Bundle, Handler

SPACE = "schedules"
LATE_SECONDS = 1800
"""A time that could not be kept is made up for within this, and skipped after it."""


class Slot(NamedTuple):
    chat: Chat
    key: str
    """It outlasts reloads and restarts, but not a change of phrase or time zone."""


def check_phrases(bundle: Bundle) -> None:
    for handler in (handler for handler in bundle.handlers if handler.trigger == "schedule"):
        with suppress(UserError):  # Its examples are a reminder's, which need not recur.
            if parse_schedule(handler.when, datetime.now().astimezone()).repeat:
                continue
        raise UserError(
            f"定时任务 {handler.function.name} 的时间“{handler.when[:40]}”不对：要写会重复的时间，"
            f"如 每天8点、每周五 20:00、每2小时，至少间隔 {LEAST_INTERVAL.seconds // 60} 分钟"
        )


class Schedules:
    def __init__(self, bot: Host[PluginSettings]) -> None:
        self._bot = bot
        self._due = {
            Slot(chat, key): due for chat, key, due in everywhere(bot.store.database, SPACE)
        }
        self._on: dict[Slot, Handler] = {}
        self._made_for: tuple[object, object] = (None, None)

    def chats(self, plugin: str) -> list[Chat]:
        """Where the owner turned its schedules on."""
        settings = self._bot.config.settings
        everyone = self._bot.store.chats.all() if settings.plugin_schedules else []
        chats = dict.fromkeys([*map(Chat.parse, settings.chats), *(c.chat for c in everyone)])
        return [chat for chat in chats if listed(plugin, settings.of(chat).plugin_schedules)]

    def switch(self, plugin: str, chat: Chat, on: bool) -> None:
        names = self._bot.config.settings.of(chat).plugin_schedules
        others = [name for name in names if name.lower() != plugin.lower()]
        self._bot.config.update({"plugin_schedules": others + [plugin] * on}, chat)

    def next_due(self, handler: Handler) -> float | None:
        return min((self._due[slot] for slot, h in self._on.items() if h is handler), default=None)

    async def take_due(
        self, index: Index, skipped: Callable[[Handler, Chat, str], None]
    ) -> list[tuple[Handler, Chat]]:
        """Those to run now."""
        await self.follow(index)
        taken = []
        for slot, handler in list(self._on.items()):
            if (due := self._due.get(slot)) is None or due > time.time():
                continue
            now = datetime.fromtimestamp(time.time(), self._bot.config.settings.zone)
            repeat = parse_schedule(handler.when, now).repeat
            timely = is_timely(repeat, datetime.fromtimestamp(due, now.tzinfo), now, LATE_SECONDS)
            if (reason := self._bot.outbox.why_not_unasked(slot.chat)) and timely:
                continue
            await self._set(slot, self._after(handler, due))
            if timely:
                taken.append((handler, slot.chat))
            else:
                skipped(handler, slot.chat, reason or "那时机器人没有运行，或者不能发言")
        return taken

    async def follow(self, index: Index) -> None:
        """Catch up with the switches and the plugins."""
        settings = self._bot.config.settings
        if self._made_for[0] is settings and self._made_for[1] is index:
            return
        on = {
            Slot(chat, f"{plugin}\n{handler.function.name}\n{handler.when}\n{settings.timezone}"): (
                handler
            )
            for plugin, handlers in index.schedules.items()
            for chat in self.chats(plugin)
            for handler in handlers
            if self._bot.tools.availability(Scope(chat)).runs(handler)
        }
        for slot in self._due.keys() - on.keys():
            await self._bot.store.values(slot.chat, SPACE).delete(slot.key)
            self._due.pop(slot, None)
        for slot in on.keys() - self._due.keys():
            await self._set(slot, self._after(on[slot], None))
        self._on, self._made_for = on, (settings, index)

    async def _set(self, slot: Slot, due: float) -> None:
        await self._bot.store.values(slot.chat, SPACE).set(slot.key, due)
        self._due[slot] = due

    def _after(self, handler: Handler, last: float | None) -> float:
        """Counted from `last`, so that 每两周 keeps its stride and 每2小时 does not drift."""
        now = datetime.fromtimestamp(time.time(), self._bot.config.settings.zone)
        due, repeat = parse_schedule(handler.when, now)
        if last is not None:
            due = following(repeat, datetime.fromtimestamp(last, now.tzinfo), now)
        return due.timestamp()
