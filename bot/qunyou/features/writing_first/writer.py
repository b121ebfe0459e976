"""Whether to write first in each chat. A try is committed before the model is asked."""

import asyncio
import time
from dataclasses import asdict, dataclass, replace
from datetime import datetime

from qunyou.agent.errand import Errand
from qunyou.agent.feature import Host
from qunyou.agent.gate import Heard
from qunyou.agent.turn import Turn
from qunyou.chat.types import Chat, Sender, UserError
from qunyou.features.memory.memory import Memory
from qunyou.features.writing_first.reasons import Reason, Reasons
from qunyou.features.writing_first.settings import FirstSettings
from qunyou.store.database import StoreError
from qunyou.store.values import everywhere

SPACE, LABEL = "writing first", "主动开口"
HOURS = range(9, 22)
LULL_SECONDS = 3600
"""It does not break into a talk. In a group, a line this soon after its own counts as an answer."""
SETTLE_SECONDS = 300
"""After QQ connects, so that the lines that were missed have arrived."""
AHEAD_SECONDS = 7 * 86400
USED_KEPT, LINES_READ = 100, 30
AT_ONCE = 2
PASS = "[不说]"


@dataclass(frozen=True)
class Record:
    allowed: bool | None = None
    """The person's word, or a group's admins'. In private, only True will do."""
    left_out: tuple[str, ...] = ()
    """Members of a group who asked to be left alone."""
    unanswered: bool = False
    tried: float = 0
    tries: int = 0
    """On the day of `tried`."""
    run_id: int = 0
    used: tuple[int, ...] = ()
    """The reasons that were offered. None is offered twice."""


class Writer:
    def __init__(self, bot: Host[FirstSettings], memory: Memory) -> None:
        self._bot, self._memory, self._reasons = bot, memory, Reasons(bot, memory)
        kept = everywhere(bot.store.database, SPACE)
        self._records = {chat: Record(**record) for chat, _, record in kept}
        self.writing: dict[Chat, asyncio.Task[None]] = {}
        self._wishes = memory.forget.erasures
        self._meet_refusals()

    def record(self, chat: Chat) -> Record:
        return self._records.get(chat) or Record()

    def chats(self) -> list[Chat]:
        """Where the owner has turned it on."""
        settings = self._bot.config.settings
        if not (settings.write_first or settings.chats):
            return []
        known = (known.chat for known in self._bot.store.chats.all())
        return [chat for chat in known if settings.of(chat).write_first and not chat.is_simulated]

    def allow(self, chat: Chat, allowed: bool) -> None:
        if allowed != (record := self.record(chat)).allowed:
            self._wishes.add("may-write" if allowed else "leave-alone", chat.key, "")
            self._note(chat, replace(record, allowed=allowed))
        if not allowed and chat in self.writing:
            self.writing[chat].cancel()

    def leave_alone(self, chat: Chat, user_id: str) -> None:
        """Said in a group, it holds in private too."""
        self.allow(Chat("private", user_id, chat.platform), False)
        if chat.is_group and user_id not in (record := self.record(chat)).left_out:
            self._wishes.add("leave-alone", chat.key, user_id)
            self._note(chat, replace(record, left_out=(*record.left_out, user_id)))

    def wipe(self, chat: Chat) -> None:
        self._records.pop(chat, None)

    def heard(self, heard: Heard, sender: Sender) -> None:
        """Whatever it was about to say is out of place once someone has spoken."""
        chat = heard.message.chat
        if not (record := self._records.get(chat)) and chat not in self.writing:
            return
        if sender.id in self._bot.config.settings.of(chat).ignored_users:
            return
        if chat in self.writing:
            self.writing[chat].cancel()
        if record and record.unanswered:
            after = (heard.message.time or time.time()) - record.tried
            if heard.address or after < LULL_SECONDS:
                self._note(chat, replace(record, unanswered=False))

    async def passing(self, turn: Turn, text: str) -> str:
        """A persona that calls no functions declines by answering `PASS`."""
        return "" if turn.errand and turn.errand.reason == LABEL and PASS in text else text

    async def tick(self) -> None:
        for chat in self.chats():
            if len(self.writing) < AT_ONCE and not self.obstacle(chat):
                occasion, reasons = await self.find(chat)
                if reasons and not self.obstacle(chat):
                    self._start(chat, occasion, reasons)

    def obstacle(self, chat: Chat) -> str:
        """Why it may not write there now, whatever it remembers."""
        bot, record, now = self._bot, self.record(chat), time.time()
        settings = bot.config.settings.of(chat)
        if record.allowed is False:
            return "管理员关掉了" if chat.is_group else "对方说了不要"
        if not chat.is_group:
            if not record.allowed:
                return "对方还没有同意"
            if bot.silence.mutes.holds(chat, "block", chat.id) or chat.id in settings.ignored_users:
                return "对方被拉黑或忽略了"
            if self._memory.opted_out(chat, chat.id):
                return "对方选择了不被记住"
        if chat in self.writing:
            return "正在想要不要说"
        if record.unanswered:
            return "上次开口还没有人回"
        if self._tries_today(record) >= settings.write_first_per_day:
            return "今天的次数用完了"
        if self._moment(now).hour not in HOURS:
            return f"只在 {HOURS.start} 点到 {HOURS.stop} 点之间开口"
        if reason := bot.outbox.why_not_unasked(chat, "answer"):
            return reason
        if any(now - link.since < SETTLE_SECONDS for link in bot.accounts.connected.values()):
            return "QQ 刚连上，先等几分钟"
        last = max(bot.store.lines.last_position(chat), record.tried)
        return "一小时内刚有过动静" if now - last < LULL_SECONDS else ""

    async def find(self, chat: Chat) -> tuple[str, list[Reason]]:
        """The occasion and its reasons; or why there are none."""
        record, now = self.record(chat), time.time()
        settings = self._bot.config.settings.of(chat)
        wait = settings.write_first_group_hours * 3600
        if not chat.is_group:
            wait = settings.write_first_private_days * 86400
            dated = await self._reasons.dated(chat, record.used)
            if due := [id_ for id_, when in dated.items() if when <= now]:
                return "对方提过的日子到了，可以问问怎么样了。", self._reasons.told(chat, due)
            # A greeting that went unanswered would stand in the way of that question.
            if dated and (soonest := min(dated.values())) < now + AHEAD_SECONDS:
                return f"对方提过一个日子，等到 {self._moment(soonest):%m-%d %H:%M} 再问", []
        # A try in which the model kept silent starts the wait again too.
        if not wait or now - max(last := self._last_heard(chat), record.tried) < wait:
            return "还没有冷清那么久" if wait else "设置里没有让它因为冷清而开口", []
        if not (reasons := await self._reasons.remembered(chat, record.used, record.left_out)):
            return "记忆里没有可以说的新鲜事", []
        hours = (now - last) // 3600
        long = f"{hours:.0f} 小时" if hours < 48 else f"{hours // 24:.0f} 天"
        return f"{'群里' if chat.is_group else '你们'}已经 {long}没说话了。", reasons

    def _meet_refusals(self) -> None:
        """A database that comes from a backup has not heard the later ones."""
        listed = (one for one in self._wishes.listed() if one.kind in ("leave-alone", "may-write"))
        for (key, user_id), wish in {(one.chat, one.user_id): one.kind for one in listed}.items():
            record = self.record(chat := Chat.parse(key))
            if user_id and user_id not in record.left_out:
                self._records[chat] = replace(record, left_out=(*record.left_out, user_id))
            elif not user_id and wish == "leave-alone":
                self._records[chat] = replace(record, allowed=False)

    def _start(self, chat: Chat, occasion: str, reasons: list[Reason]) -> None:
        job = self.writing[chat] = self._bot.jobs.start(self._write(chat, occasion, reasons))
        job.add_done_callback(lambda _: self.writing.pop(chat))

    async def _write(self, chat: Chat, occasion: str, reasons: list[Reason]) -> None:
        """It counts as unanswered from the start, in case the process ends while it is sent."""
        bot, record = self._bot, self.record(chat)
        memories = "\n".join(reason.text for reason in reasons)
        brief = bot.config.prompt("write_first", occasion=occasion, memories=memories)
        if not bot.personas.of(chat, bot.config.settings.of(chat)).agent_mode:
            brief += f"保持沉默就只写 {PASS}"
        errand = Errand(LABEL, brief, sources={id_ for one in reasons for id_ in one.lines})
        used = (*record.used, *(reason.id for reason in reasons))[-USED_KEPT:]
        tries = self._tries_today(record) + 1
        trying = replace(record, unanswered=True, tried=time.time(), tries=tries, used=used)
        self._records[chat] = trying
        try:
            await bot.store.values(chat, SPACE).set("record", asdict(trying))
            await bot.run_errand(chat, errand)
        except (UserError, StoreError):
            pass  # The page says what stands in the way.
        finally:
            run, kept = errand.run, self.record(chat)
            spoke = bool(run and run.outcome not in ("silent", "failed", "withheld"))
            offered = bool(run and run.outcome != "failed")
            kept = replace(kept, unanswered=kept.unanswered and spoke, run_id=run.id if run else 0)
            self._note(chat, kept if offered else replace(kept, used=record.used))

    def _last_heard(self, chat: Chat) -> float:
        """The bot's own reminders and reports do not make a chat lively."""
        lines = self._bot.store.lines.recent(chat, LINES_READ)
        heard = [line for line in lines if not line.bot] or lines[:1]
        return heard[-1].time if heard else time.time()

    def _tries_today(self, record: Record) -> int:
        return record.tries * (
            self._moment(record.tried).date() == self._moment(time.time()).date()
        )

    def _note(self, chat: Chat, record: Record) -> None:
        self._records[chat] = record
        self._bot.store.values(chat, SPACE).set_later("record", asdict(record))

    def _moment(self, seconds: float) -> datetime:
        return datetime.fromtimestamp(seconds, self._bot.config.settings.zone)
