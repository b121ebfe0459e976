"""Each group's report at its time. The time is committed as spent before the report is sent."""

import time
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta

from qunyou.agent.feature import Host
from qunyou.chat.outgoing import SendError
from qunyou.chat.types import Chat
from qunyou.features.report.day import Span
from qunyou.features.report.reporter import QuietDayError, Report, Reporter
from qunyou.features.report.settings import ReportSettings
from qunyou.store.database import StoreError
from qunyou.store.values import everywhere
from qunyou.text.times.schedule import parse_schedule

SPACE = "report"
LATE_SECONDS = 12 * 3600
"""How long a report waits until the bot may speak. It is also the least time between two."""
PUNCTUAL_SECONDS = 60
AT_ONCE = 2
MAX_TRIES = 3
RESTORED = "不补发：之后恢复过备份，那天的消息不全，也可能已经发过"


@dataclass(frozen=True)
class Plan:
    rule: str = ""
    """The time of day and the zone from which `due` was found; empty while it is off."""
    due: float = 0
    sent: float = 0
    """When the last one that went out was due."""
    tries: int = 0
    """How often the one that is due has been made."""
    last: float = 0
    outcome: str = ""
    """What became of the one that was due at `last`."""


class Daily:
    def __init__(self, bot: Host[ReportSettings], reporter: Reporter) -> None:
        self._bot, self._reporter = bot, reporter
        self.plans = {chat: Plan(**plan) for chat, _, plan in everywhere(bot.store.database, SPACE)}
        self.busy: set[Chat] = set()
        self._unsent: dict[Chat, Report] = {}
        self._clear: set[Chat] = set()
        self._restored = bot.config.paths.restored_at()

    async def tick(self) -> None:
        self.follow()
        now, was_clear, self._clear = time.time(), self._clear, set()
        for chat in [c for c, plan in self.plans.items() if plan.rule and c not in self.busy]:
            if self.plans[chat].due < self._restored <= now:
                self._note(chat, self._spent(chat, RESTORED, self._restored, sending=True))
            if now - self.plans[chat].due > LATE_SECONDS:
                cause = self.obstacle(chat) or "那时机器人没有运行，或者不能发言"
                self._note(chat, self._spent(chat, f"错过了：{cause}", now - LATE_SECONDS))
            if (plan := self.plans[chat]).due <= now and not self.obstacle(chat):
                self._clear.add(chat)
                # After an outage, the lines that were missed get a moment to arrive.
                settled = chat in was_clear or now - plan.due < PUNCTUAL_SECONDS
                if settled and len(self.busy) < AT_ONCE:
                    self.busy.add(chat)
                    self._bot.jobs.start(self._report(chat, plan))

    def follow(self) -> None:
        """Catch up with the settings. A time that was just set applies from now on."""
        settings, chats = self._bot.config.settings, self._bot.store.chats
        anywhere = settings.daily_report or settings.chats
        for chat in {*self.plans, *(known.chat for known in (chats.all() if anywhere else ()))}:
            clock = settings.of(chat).daily_report
            on = clock and chat.is_group and not chat.is_simulated
            rule = f"{clock} {settings.timezone}" if on else ""
            if chat not in self.busy and rule != (plan := self.plans.get(chat, Plan())).rule:
                due = self._next(clock, time.time(), plan.sent) if rule else 0
                self._note(chat, replace(plan, rule=rule, due=due, tries=0))

    def obstacle(self, chat: Chat) -> str:
        """Why its report must wait, if it must."""
        bot = self._bot
        if reason := bot.silence.why(chat, "message"):
            return reason
        if bot.config.settings.of(chat).is_quiet(self._moment(time.time())):
            return "现在是安静时段"
        if "store" in bot.alerts.active:
            return "数据库写不进去"
        return "这一分钟说得太多了" if bot.outbox.is_full(chat) else ""

    async def _report(self, chat: Chat, plan: Plan) -> None:
        try:
            if report := await self._ready(chat, plan):
                doubt = self._spent(chat, "发送时机器人停止了，不会重发", plan.due, sending=True)
                await self._commit(chat, doubt)
                self._note(chat, replace(doubt, outcome=await self._send(report)))
        except QuietDayError as error:
            self._note(chat, self._spent(chat, str(error), plan.due))
        except StoreError:
            pass  # It is still due, and the owner has been told about the disk.
        finally:
            self.busy.discard(chat)

    async def _ready(self, chat: Chat, plan: Plan) -> Report | None:
        """One that cannot go out just now is kept, so that it is not paid for again."""
        if not (report := self._unsent.get(chat)) or report.stale:
            if plan.tries >= MAX_TRIES:
                self._note(chat, self._spent(chat, "几次生成都被打断，没有发", plan.due))
                return None
            await self._commit(chat, replace(plan, tries=plan.tries + 1))
            span = self._span(chat, plan.due)
            report = self._unsent[chat] = await self._reporter.make(span, background=True)
        unchanged = self._bot.config.settings.of(chat).daily_report == plan.rule.split()[0]
        return report if unchanged and not self.obstacle(chat) else None

    async def _send(self, report: Report) -> str:
        try:
            await self._reporter.send(report)
        except SendError as error:
            chat, due = report.span.chat, report.span.end.timestamp()
            self._bot.alerts.report(
                f"report {chat}",
                f"{chat} 的日报可能没有送到，不会重发：{error}",
                tell=False,
                lasts=lambda: self.plans[chat].rule and self.plans[chat].last == due,
            )
            return f"可能没有送到，不会重发：{error}"
        return "。".join(["已发出", *report.troubles])

    def _spent(self, chat: Chat, outcome: str, after: float, *, sending: bool = False) -> Plan:
        plan = self.plans[chat]
        sent = plan.due if sending else plan.sent
        due = self._next(plan.rule.split()[0], after, sent)
        return Plan(plan.rule, due, sent, 0, plan.due, outcome)

    def _next(self, clock: str, after: float, sent: float) -> float:
        """However the time is changed, no day is reported on twice."""
        earliest = max(after, sent + LATE_SECONDS)
        if sent:  # A report that is due after noon is on that day, else on the day before.
            noon = self._moment(sent).replace(hour=12, minute=0)
            noon += timedelta(days=noon.timestamp() <= sent)
            earliest = max(earliest, noon.timestamp() - 1)
        return parse_schedule(f"每天{clock}", self._moment(earliest)).due.timestamp()

    def _span(self, chat: Chat, due: float) -> Span:
        return Span(chat, self._moment(due) - timedelta(days=1), self._moment(due))

    async def _commit(self, chat: Chat, plan: Plan) -> None:
        await self._bot.store.values(chat, SPACE).set("plan", asdict(plan))
        self.plans[chat] = plan
        self._unsent.pop(chat, None)

    def _note(self, chat: Chat, plan: Plan) -> None:
        self._bot.store.values(chat, SPACE).set_later("plan", asdict(plan))
        self.plans[chat] = plan
        self._unsent.pop(chat, None)

    def _moment(self, seconds: float) -> datetime:
        return datetime.fromtimestamp(seconds, self._bot.config.settings.zone)
