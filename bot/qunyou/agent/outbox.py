"""The only way out: every message is checked, paced, recorded, and sent once."""

import asyncio
import logging
import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from qunyou.agent.accounts import Accounts
from qunyou.agent.silence import NO_CONNECTION, Silence, Speech
from qunyou.chat.alerts import Alerts
from qunyou.chat.jobs import Jobs
from qunyou.chat.outgoing import (
    Part,
    SendError,
    SendFailedError,
    SendUnconfirmedError,
    Text,
    Transport,
    Voice,
    as_text,
)
from qunyou.chat.types import Chat, Line
from qunyou.config.blocked import blocked_word
from qunyou.config.current import Config
from qunyou.store.sends import UNCONFIRMED
from qunyou.store.store import Store

log = logging.getLogger(__name__)

NOTICE = "通知"
MAX_QUEUED = 50


class WithheldError(SendFailedError):
    """The text holds a blocked word."""


@dataclass
class Lane:
    """One chat's sends, in order."""

    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    sent: deque[float] = field(default_factory=deque)
    queued: int = 0


class Outbox:
    def __init__(
        self,
        config: Config,
        store: Store,
        accounts: Accounts,
        silence: Silence,
        alerts: Alerts,
        jobs: Jobs,
    ) -> None:
        self._config = config
        self._store = store
        self._accounts = accounts
        self._alerts = alerts
        self._jobs = jobs
        self._lanes: defaultdict[Chat, Lane] = defaultdict(Lane)
        self._account_free: dict[str, float] = {}
        self._silence = silence
        self.on_said: list[Callable[[Line], None]] = []
        """Told of each line of the bot's that opens a chat's conversation."""
        self.withheld: deque[tuple[float, Chat | None, str]] = deque(maxlen=50)
        """(time, chat, blocked word) of the latest messages that were held back."""

    def check(self, text: str, chat: Chat | None = None) -> None:
        """Raises `WithheldError`. The report leaves the word out, as it is sent over QQ too."""
        if word := blocked_word(self._config.settings, text):
            self.withheld.append((time.time(), chat, word))
            named = chat and not blocked_word(self._config.settings, str(chat))
            where = f"发往 {chat} 的" if named else ""
            if not self._accounts.rehearsing.get():
                self._alerts.clear("withheld")
                told = f"一条{where}消息含有屏蔽词，已拦下。详见 WebUI 的安全页。"
                self._alerts.report("withheld", told)
            raise WithheldError("内容含有屏蔽词，没有发出。不要换个写法重发")

    def is_full(self, chat: Chat) -> bool:
        """Whether the chat has had all its sends for this minute."""
        return chat in self._lanes and self._until_room(chat, self._lanes[chat]) > 0

    def why_not_unasked(self, chat: Chat, speech: Speech = "message") -> str:
        """Why the bot may not speak of its own accord just now, if it may not."""
        if (settings := self._config.settings.of(chat)).is_quiet(datetime.now(settings.zone)):
            return "现在是安静时段"
        if reason := self._silence.why(chat, speech):
            return reason
        if not self._accounts.transport(chat):
            return NO_CONNECTION
        return "这一分钟说得太多了" if self.is_full(chat) else ""

    async def send(
        self,
        chat: Chat,
        parts: Sequence[Part],
        run_id: int | None = None,
        *,
        notice: bool = False,
        opens: bool = True,
        sent: list[str] | None = None,
        written: str | None = None,
        kept: str = "",
    ) -> Line:
        """Raises `SendError`. A `notice` stays out of prompts, and ignores the minute's limit.

        Unless it `opens` the conversation, the lines after it are not taken for replies to it.
        The text is in `sent` from the moment at which cancelling no longer stops it.
        History has `kept` in place of a text that would outlive the words that it repeats.
        """
        text, sent = as_text(parts), [] if sent is None else sent
        self.check(text, chat)
        lane = self._lanes[chat]
        if lane.queued >= MAX_QUEUED:
            raise SendFailedError(f"这个会话已有 {MAX_QUEUED} 条消息在排队")
        lane.queued += 1
        try:
            async with lane.turn:
                self._way_to(chat, notice)
                await self._pace(chat, lane, len(text), notice)
                transport = self._way_to(chat, notice)
                name, hidden = self._config.names[0], NOTICE if notice else ""
                line = Line(self._store.new_id(), chat, time.time(), transport.account, name, text)
                if kept and not chat.is_simulated:  # There, history is all that anyone sees.
                    line.text = kept
                line.bot, line.run_id, line.hidden, line.verdict = True, run_id, hidden, UNCONFIRMED
                line.position, line.written = self._store.lines.next_position(chat), written
                delivery = self._jobs.start(self._deliver(transport, line, parts, opens))
                sent.append(text)
                if isinstance(error := await asyncio.shield(delivery), SendFailedError):
                    sent.remove(text)
                lane.sent.append(time.monotonic())
        finally:
            lane.queued -= 1
        if error:
            raise error
        return line

    async def notify(self, chat: Chat, *parts: Part, kept: str = "") -> bool:
        """Send a notice if that is possible, and return whether it was."""
        try:
            await self.send(chat, parts, notice=True, kept=kept)
        except SendError as error:
            log.info("没能通知 %s：%s", chat, error)
            return isinstance(error, SendUnconfirmedError)
        return True

    async def tell_owners(self, text: str, *, kept: str = "") -> bool:
        """Return whether any owner could be told."""
        owners = [Chat("private", owner) for owner in self._config.owners if owner.isdecimal()]
        with self._accounts.rehearsal(False):  # A bad key is as bad wherever it was found.
            return any([await self.notify(owner, Text(text), kept=kept) for owner in owners])

    def sweep(self) -> None:
        for chat, lane in list(self._lanes.items()):
            if not lane.queued and max(lane.sent, default=0) < time.monotonic() - 60:
                del self._lanes[chat]

    def _way_to(self, chat: Chat, notice: bool) -> Transport:
        reason = self._silence.why(chat, "notice" if notice else "message")
        if reason or not (transport := self._accounts.transport(chat)):
            raise SendFailedError(reason or NO_CONNECTION)
        return transport

    def _until_room(self, chat: Chat, lane: Lane) -> float:
        limit, now = self._config.settings.limits.chat_sends_per_minute, time.monotonic()
        while lane.sent and lane.sent[0] < now - 60:
            lane.sent.popleft()
        if not limit or chat.is_simulated or len(lane.sent) < limit:
            return 0
        return lane.sent[-limit] + 60 - now

    async def _pace(self, chat: Chat, lane: Lane, length: int, notice: bool) -> None:
        if chat.is_simulated:
            return
        settings, wait = self._config.settings, self._until_room(chat, lane) * (not notice)
        if lane.sent:
            typing = settings.reply_inter_message_delay * min(1 + length / 15, 6)
            wait = max(wait, lane.sent[-1] + typing - time.monotonic())
        if wait > 0:
            await asyncio.sleep(wait)
        if rate := settings.limits.account_sends_per_second:
            account, now = self._way_to(chat, notice).account, time.monotonic()
            slot = max(now, self._account_free.get(account, 0))
            self._account_free[account] = slot + 1 / rate
            await asyncio.sleep(slot - now)

    async def _deliver(
        self, transport: Transport, line: Line, parts: Sequence[Part], opens: bool
    ) -> SendError | None:
        """A store that refuses writes does not stop the send: the line waits in memory."""
        sends, notice = self._store.sends, line.hidden == NOTICE
        await sends.begin(line)
        try:
            line.alias, line.verdict = await transport.send(line.chat, parts), ""
        except SendError as error:
            log.warning("发往 %s 的消息：%s", line.chat, error)
            if isinstance(error, SendFailedError):
                line.hidden, line.verdict = "发送失败", str(error)
            return error
        finally:
            sends.end(line)
            for listener in self.on_said if opens and not line.hidden else ():
                listener(line)
            # An owner who is not the bot's friend must not pause it with the alerts meant for them.
            # Nor must a voice, which fails for reasons of its own and is followed by text.
            excused = (notice and not line.chat.is_group) or isinstance(parts[0], Voice)
            if not (line.verdict and excused):
                self._accounts.sent(transport.account, line.chat, delivered=not line.verdict)
        return None
