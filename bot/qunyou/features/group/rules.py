"""Penalties for flooding and for blocked words. No model has a say in them."""

import contextlib
import time
from collections import deque
from dataclasses import dataclass, field

from qunyou.agent.feature import Host
from qunyou.agent.gate import Heard
from qunyou.chat.outgoing import Mention, Text
from qunyou.chat.types import Access, Chat, Sender, UserError
from qunyou.config.blocked import blocked_word
from qunyou.features.group.actions import Actions
from qunyou.features.group.records import Action
from qunyou.features.group.settings import GroupSettings, Penalty

AGAIN_SECONDS = 60
"""One person is warned at most this often."""
IDLE_SECONDS = 600
MAX_WAITING = 200


@dataclass
class Conduct:
    lines: deque[tuple[float, str]] = field(default_factory=deque)
    """(when it was sent, platform id)."""
    warned: float = 0
    muted: float = 0
    seen: float = 0


class Rules:
    def __init__(self, bot: Host[GroupSettings], actions: Actions) -> None:
        self._bot, self._actions = bot, actions
        self._conduct: dict[tuple[Chat, str], Conduct] = {}
        self._waiting: dict[Chat, deque[tuple[Action, Penalty, str]]] = {}

    def hear(self, heard: Heard, sender: Sender) -> None:
        message, chat = heard.message, heard.message.chat
        settings = self._bot.config.settings.of(chat)
        if settings.flood_penalty == settings.blocked_word_penalty == "off":
            return
        if sender.access > Access.MEMBER or sender.id in settings.ignored_users:
            return
        here = chat.is_group and (chat.platform == "qq" or chat.is_simulated)
        if not here or message.late or message.pokes or self._bot.silence.unheard(chat):
            return
        conduct = self._conduct.setdefault((chat, sender.id), Conduct())
        conduct.seen = time.time()
        offence = Action(chat, "recall", sender.id, messages=(message.alias,))
        # Only what was typed: the text also holds the names of those whom it mentions.
        if settings.blocked_word_penalty != "off" and (
            word := blocked_word(settings, message.words)
        ):
            offence = offence._replace(reason=f"屏蔽词：{word}")
            self._queue(offence, settings.blocked_word_penalty, "请不要发这类内容")
        elif settings.flood_penalty != "off":
            # By QQ's clock, since a stalled connection delivers many lines at once.
            lines, sent = conduct.lines, message.time or conduct.seen
            lines.append((sent, message.alias))
            while lines[0][0] < sent - settings.flood_seconds:
                lines.popleft()
            if len(lines) >= settings.flood_lines:
                offence = offence._replace(reason="刷屏", messages=tuple(x for _, x in lines))
                self._queue(offence, settings.flood_penalty, "请不要刷屏")
                lines.clear()

    async def sweep(self) -> None:
        idle = time.time() - IDLE_SECONDS
        self._conduct = {key: one for key, one in self._conduct.items() if one.seen > idle}

    async def wipe(self, chat: Chat) -> None:
        self._conduct = {key: one for key, one in self._conduct.items() if key[0] != chat}

    def _queue(self, offence: Action, penalty: Penalty, warning: str) -> None:
        if offence.chat not in self._waiting:
            self._waiting[offence.chat] = deque(maxlen=MAX_WAITING)
            self._bot.router.track(offence.chat, self._bot.jobs.start(self._work(offence.chat)))
        self._waiting[offence.chat].append((offence, penalty, warning))

    async def _work(self, chat: Chat) -> None:
        """One at a time, so that a raid does not become a burst of calls to QQ."""
        try:
            while self._waiting[chat] and not self._bot.silence.unheard(chat):
                await self._punish(*self._waiting[chat].popleft())
        finally:
            del self._waiting[chat]

    async def _punish(self, offence: Action, penalty: Penalty, warning: str) -> None:
        """The warning claims only what was really done."""
        bot, chat, now = self._bot, offence.chat, time.time()
        conduct, news = self._conduct.get((chat, offence.user_id), Conduct()), False
        if "mute" in penalty and now - conduct.muted > AGAIN_SECONDS:
            conduct.muted, minutes = now, bot.config.settings.of(chat).penalty_minutes
            mute = offence._replace(kind="mute", minutes=minutes)
            with contextlib.suppress(UserError):  # The log has the cause.
                await self._actions.do(mute)
                warning, news = f"{warning}，已禁言 {mute.detail}", True
        if "recall" in penalty:
            with contextlib.suppress(UserError):
                await self._actions.do(offence)
        quiet = bot.silence.why(chat, "message") or bot.outbox.is_full(chat)
        if not quiet and (news or now - conduct.warned > AGAIN_SECONDS):
            conduct.warned, whom = now, Mention(offence.user_id, offence.user_id)
            sent = await bot.outbox.notify(chat, whom, Text(warning))
            if not chat.is_simulated:
                with contextlib.suppress(UserError):
                    number = await self._actions.log.begin(offence._replace(kind="warn"))
                    self._actions.log.end(number, "done" if sent else "failed")
