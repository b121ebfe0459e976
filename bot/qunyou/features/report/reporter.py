"""Making a report, and sending one."""

import asyncio
import time
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from weakref import WeakSet

from qunyou.agent.bubbles import pages
from qunyou.agent.feature import Host
from qunyou.chat.outgoing import Image, SendFailedError, Text
from qunyou.chat.types import Chat, UserError
from qunyou.features.markdown.typesetter import Typesetter
from qunyou.features.memory.memory import Memory
from qunyou.features.report.content import as_text, content_of
from qunyou.features.report.day import Day, Span, read_day
from qunyou.features.report.excerpts import MAX_CALLS, Excerpt, excerpts
from qunyou.features.report.findings import check
from qunyou.features.report.settings import ReportSettings
from qunyou.llm.parsing import json_object
from qunyou.llm.types import ModelError, Request

MAX_CALL_CHARS = 16_000
ANSWER_TOKENS = 1500
EXPIRING_SECONDS = 900


class QuietDayError(UserError):
    pass


@dataclass(eq=False)
class Report:
    span: Span
    mark: str
    """All that the chat's history keeps of it, since a copy would outlive the lines it quotes."""
    text: str
    picture: bytes | None
    troubles: list[str]
    """For the owner: why it has less than it should."""
    sources: set[int]
    stale: bool = False
    """One of its lines has been forgotten since."""


class Reporter:
    def __init__(self, bot: Host[ReportSettings], memory: Memory) -> None:
        self._bot, self._memory = bot, memory
        self._typesetter = Typesetter(bot.config.paths.agent / "fonts", "report")
        self._made: WeakSet[Report] = WeakSet()
        bot.store.lines.on_forget.append(self._forgetting)

    async def close(self) -> None:
        self._typesetter.stop()

    async def make(self, span: Span, *, background: bool = False) -> Report:
        """Raises `QuietDayError`. A line that is forgotten meanwhile leaves nothing in it."""
        bot, gone, calls = self._bot, set[int](), 0
        room = min(MAX_CALL_CHARS, bot.models.context_size("memory") // 2)
        answers: list[tuple[Excerpt, dict[str, Any] | str]] = []
        bot.store.lines.on_forget.append(gone.update)
        try:
            while True:
                day = await self._read(span)
                parts = await asyncio.to_thread(excerpts, day, room)
                if calls + len(parts) <= MAX_CALLS:
                    calls += len(parts)
                    asking = (self._ask(span.chat, part, background) for part in parts)
                    answers = [*zip(parts, await asyncio.gather(*asking), strict=True)]
                spoilt = "生成时有消息被撤回或删除"
                answers = [(e, a if gone.isdisjoint(e.sources) else spoilt) for e, a in answers]
                report = await self._set(day, answers)
                if gone.isdisjoint(day.sources):
                    self._made.add(report)
                    return report
        finally:
            bot.store.lines.on_forget.remove(gone.update)

    async def send(self, report: Report) -> None:
        """Raises `SendError`. Text follows only a picture that certainly did not arrive."""
        chat, outbox = report.span.chat, self._bot.outbox
        outbox.check(report.text, chat)
        way = self._bot.accounts.transport(chat)
        if report.picture and way and way.onebot:
            try:
                await outbox.send(
                    chat, [Image(report.picture, f"[图片]{report.mark}")], opens=False
                )
            except SendFailedError as error:
                if report.stale:
                    raise
                report.troubles.append(f"图片没有发出，改发文字：{error}")
            else:
                return
        for page in pages(report.text):
            await outbox.send(chat, [Text(page)], opens=False, kept=report.mark)

    async def _read(self, span: Span) -> Day:
        if days := self._memory.config.settings.of(span.chat).memory_retention_days:
            # Lines that expire while it is being made would spoil it.
            kept = datetime.fromtimestamp(
                time.time() - days * 86400 + EXPIRING_SECONDS, span.start.tzinfo
            )
            span = span._replace(start=max(span.start, kept))
        day = await read_day(self._memory, span)
        if day.total < (least := self._bot.config.settings.of(span.chat).report_least_lines):
            raise QuietDayError(f"只有 {day.total} 条消息，不到 {least} 条，没有日报")
        return day

    async def _ask(self, chat: Chat, excerpt: Excerpt, background: bool) -> dict[str, Any] | str:
        """The answer, or why there is none."""
        messages = [
            {"role": "system", "content": self._bot.config.prompt("daily_report")},
            {"role": "user", "content": excerpt.text},
        ]
        sampling = {"max_tokens": ANSWER_TOKENS}
        request = Request("memory", "日报", messages, chat, (), sampling, background)
        try:
            answer = json_object((await self._bot.models.ask(request)).text)
        except ModelError as error:
            return str(error)
        return "模型的回答读不懂" if answer is None else answer

    async def _set(self, day: Day, answers: list[tuple[Excerpt, dict[str, Any] | str]]) -> Report:
        causes = dict.fromkeys(answer for _, answer in answers if isinstance(answer, str))
        troubles = [f"模型没能总结，改用记忆里已有的事件：{cause}" for cause in causes]
        findings = await asyncio.to_thread(
            lambda: [check(day, e, {} if isinstance(a, str) else a) for e, a in answers]
        )
        known = self._bot.store.chats.get(day.span.chat)
        content = content_of(day, findings, known.title if known else "", self._bot.config.settings)
        try:
            picture = await self._typesetter.render(content)
        except UserError as error:
            picture, troubles = None, [*troubles, f"没能排成图片，只有文字：{error}"]
        mark = f"群聊日报 {content['date']}"
        return Report(day.span, mark, as_text(content), picture, troubles, day.sources)

    def _forgetting(self, ids: set[int]) -> None:
        for report in self._made:
            if not ids.isdisjoint(report.sources):
                report.stale, report.text, report.picture = True, "", None
