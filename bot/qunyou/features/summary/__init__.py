"""刚才聊了啥, 我错过了什么: a period of this chat, word for word if short, else summarised."""

import asyncio
import time
from collections.abc import Sequence
from datetime import datetime, tzinfo

from qunyou.agent.context import RunContext
from qunyou.agent.feature import Feature, Host
from qunyou.chat.types import Chat, Line
from qunyou.config.blocked import blocked_word
from qunyou.features import memory
from qunyou.features.summary.absence import absent_since
from qunyou.llm.types import ModelError, Request
from qunyou.prompt.transcript import as_data, as_name
from qunyou.store.database import Database
from qunyou.store.lines import IN_CHAT, as_lines
from qunyou.store.tables import lines as table
from qunyou.text.times.past import parse_period
from qunyou.tools.plugin import Builtins

MAX_LINES = 3000
MAX_LINE_CHARS = 300
VERBATIM_CHARS = 3000
CHUNK_CHARS = 8000
MAX_CHUNKS = 10
MAX_SUMMARY_CHARS = 1000
AT_ONCE = 4
MAX_EPISODES, EPISODE_CHARS = 20, 60
MISSED = "错过"


def setup(bot: Host) -> None:
    builtins, remembered = Builtins(), bot.service(memory.FEATURE)

    @builtins.function(rare=True, effect="read", deadline=120)
    async def summarize_chat(ctx: RunContext, period: str = "刚才") -> str:
        """总结刚才、今天、昨晚等时段的聊天；对方问错过了什么，period 就填“错过”"""
        settings = ctx.turn.settings
        start, end, remark = await read_period(ctx, period)
        span = f"{remark}{_clock(start, settings.zone)} 到 {_clock(end, settings.zone)}"
        found = await _lines_between(bot.store.database, ctx.chat, start, end)
        asking = {trigger.line.id for trigger in ctx.turn.triggers}
        lines = [
            line
            for line in reversed(found)
            if line.id not in asking
            and not remembered.opted_out(ctx.chat, line.user_id)
            and not blocked_word(settings, line.text)
        ]
        if not lines:
            return f"{span} 没有聊天记录。"
        size = min(CHUNK_CHARS, bot.models.context_size("memory") // 2)
        chunks = _chunked(lines, size)[-MAX_CHUNKS:]
        read = [line for chunk in chunks for line in chunk]
        ctx.turn.trace.saw(line.id for line in read)
        head = f"{span} 的 {len(read)} 条消息"
        if len(read) < len(lines) or len(found) == MAX_LINES:
            head += f"（消息太多，只读了 {_clock(read[0].time, settings.zone)} 以后的）"
            head = await earlier(ctx, start, read[0].time) + head
        if len(text := _transcript(read, settings.zone)) <= VERBATIM_CHARS:
            return f"{head}：\n{text}"
        slots = asyncio.Semaphore(AT_ONCE)
        summaries = await asyncio.gather(*(summarize(ctx, chunk, slots) for chunk in chunks))
        return "\n".join([f"{head}，分段摘要：", *summaries])

    async def read_period(ctx: RunContext, period: str) -> tuple[float, float, str]:
        """Its start and end, and how they were found if the asker did not say."""
        if MISSED not in period:
            start, end = parse_period(period, datetime.now(ctx.turn.settings.zone))
            return start.timestamp(), end.timestamp(), ""
        name, now = as_name(ctx.sender.name), time.time()
        asking = [trigger.line.id for trigger in ctx.turn.triggers]
        if since := await absent_since(bot.store, ctx.chat, ctx.sender.id, asking):
            return since, now, f"{name}上次发言之后，"
        return now - 86400, now, f"没有{name}更早的发言，所以看最近一天，"

    async def earlier(ctx: RunContext, start: float, end: float) -> str:
        """For the part of a period that is not read: what the digests made of it."""
        episodes = await remembered.episodes(ctx.chat, start, end)
        shown = episodes[:: len(episodes) // MAX_EPISODES + 1]
        ctx.turn.trace.saw(line for episode in shown for line in episode.lines)
        rows = [
            f"{_clock(one.time, ctx.turn.settings.zone)} {as_data(one.topic)}："
            + as_data(one.text if one.origin == "owner" else one.text[:EPISODE_CHARS])
            for one in shown
        ]
        return "\n".join(["较早的一些事：", *rows, ""]) if rows else ""

    async def summarize(ctx: RunContext, lines: Sequence[Line], slots: asyncio.Semaphore) -> str:
        settings = ctx.turn.settings
        messages = [
            {"role": "system", "content": bot.config.prompt("summarize_chat")},
            {"role": "user", "content": _transcript(lines, settings.zone)},
        ]
        try:
            async with slots:
                request = Request("memory", "聊天总结", messages, ctx.chat, deadline=35)
                answer = await bot.models.ask(request)
        except ModelError:
            text = ""
        else:
            ctx.turn.trace.answer(answer)
            rows = answer.text[:MAX_SUMMARY_CHARS].splitlines()
            text = as_data("\n".join(row for row in rows if not blocked_word(settings, row)))
        return f"{_clock(lines[0].time, settings.zone)} 起：{text or '这一段没能总结出来'}"

    bot.functions(builtins)


async def _lines_between(database: Database, chat: Chat, start: float, end: float) -> list[Line]:
    """The latest visible ones, newest first."""
    query = (
        IN_CHAT.where(table.c.time >= start, table.c.time < end, table.c.hidden == "")
        .order_by(table.c.time.desc(), table.c.id.desc())
        .limit(MAX_LINES)
    )
    await database.settle()
    return await database.read(lambda c: as_lines(c.execute(query, {"chat": chat.key}), chat))


def _chunked(lines: Sequence[Line], size: int) -> list[list[Line]]:
    chunks: list[list[Line]] = []
    room = 0
    for line in lines:
        cost = len(line.name[:24]) + len(line.text[:MAX_LINE_CHARS]) + 10
        if cost > room:
            chunks.append([])
            room = size
        chunks[-1].append(line)
        room -= cost
    return chunks


def _transcript(lines: Sequence[Line], zone: tzinfo) -> str:
    rows, day = [], ""
    for line in lines:
        date, clock = _clock(line.time, zone).split()
        name = "你" if line.bot else as_name(line.name)
        stamp, day = clock if date == day else f"{date} {clock}", date
        rows.append(f"{stamp} {name}: {as_data(line.text[:MAX_LINE_CHARS])}")
    return "\n".join(rows)


def _clock(seconds: float, zone: tzinfo) -> str:
    moment = datetime.fromtimestamp(seconds, zone)
    return f"{moment.month}月{moment.day}日 {moment:%H:%M}"


FEATURE = Feature("summary", setup, needs=(memory.FEATURE,))
