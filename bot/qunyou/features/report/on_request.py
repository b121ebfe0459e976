"""A report that a member asks for in the group, or that the owner previews."""

import time
from datetime import datetime, timedelta

from qunyou.agent.commands import Order
from qunyou.agent.daily_count import DailyCount
from qunyou.agent.feature import Host
from qunyou.chat.types import Access, Chat, UserError
from qunyou.features.report.day import Span
from qunyou.features.report.reporter import Report, Reporter
from qunyou.features.report.settings import ReportSettings
from qunyou.text.times.past import parse_period


class OnRequest:
    def __init__(self, bot: Host[ReportSettings], reporter: Reporter) -> None:
        self._bot, self._reporter = bot, reporter
        self._count = DailyCount(bot.config, bot.store, "reports_asked", "日报")
        self._making: set[Chat] = set()
        self._previewed: Report | None = None

    @property
    def previewed(self) -> Report | None:
        return None if not self._previewed or self._previewed.stale else self._previewed

    async def preview(self, chat: Chat, when: str) -> None:
        self._previewed = await self._make(self._span(chat, when))

    def allows(self, order: Order) -> bool:
        anyone = self._bot.config.settings.of(order.chat).report_commands_per_day > 0
        return order.chat.is_group and (anyone or order.sender.access == Access.OWNER)

    async def command(self, order: Order) -> str:
        bot, chat, sender = self._bot, order.chat, order.sender
        span = self._span(chat, order.argument.strip() or "今天")
        if reason := bot.silence.why(chat, "message"):
            raise UserError(f"现在不能发日报：{reason}")
        if not self.allows(order):
            raise UserError("这里只有主人能要日报")
        if chat in self._making:
            raise UserError("日报正在生成，稍等一下")
        self._count.take(
            chat, sender, per_chat=bot.config.settings.of(chat).report_commands_per_day
        )
        try:
            report = await self._make(span)
        except UserError:
            self._count.give_back(chat, sender)
            raise
        if not bot.silence.why(chat, "message"):
            await self._reporter.send(report)
        return ""

    async def _make(self, span: Span) -> Report:
        self._making.add(span.chat)
        try:
            return await self._reporter.make(span)
        finally:
            self._making.discard(span.chat)

    def _span(self, chat: Chat, when: str) -> Span:
        if not chat.is_group:
            raise UserError("只有群里才有日报")
        now = datetime.fromtimestamp(time.time(), self._bot.config.settings.zone)
        start, end = parse_period(when, now)
        if start >= now:
            raise UserError("那个时间还没到")
        if min(end, now) - start > timedelta(hours=25):
            raise UserError("日报一次最多总结一天，比如 今天、昨天、上周五")
        return Span(chat, start, min(end, now))
