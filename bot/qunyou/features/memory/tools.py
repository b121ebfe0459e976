"""The functions that look things up in memory, and the notes that save calling them."""

import re
from itertools import islice
from typing import Annotated

from pydantic import BeforeValidator

from qunyou.agent.context import RunContext
from qunyou.agent.feature import Host
from qunyou.agent.turn import Turn
from qunyou.chat.types import UserError
from qunyou.config.settings import Settings
from qunyou.features.memory.glossary import describe_term
from qunyou.features.memory.hints import MAX_GLOSSES
from qunyou.features.memory.hits import describe_usage, report
from qunyou.features.memory.memory import Memory
from qunyou.features.memory.query import Mode, Query
from qunyou.features.memory.settings import MemorySettings
from qunyou.tools.plugin import Builtins

MAX_WORDS = 8

Words = Annotated[list[str], BeforeValidator(lambda v: v if isinstance(v, list) else [v])]


def offer_lookups(bot: Host[MemorySettings], memory: Memory) -> None:
    builtins = Builtins()

    def without_vectors(_: Settings) -> str:
        return "" if memory.has_vectors else "没有向量模型，只按字面查找"

    @builtins.function(effect="read", note=without_vectors)
    async def query_memory(
        ctx: RunContext,
        query: str,
        mode: Mode = "search",
        person_name: str | None = None,
        time_start: str | None = None,
        time_end: str | None = None,
        limit: int | None = None,
    ) -> str:
        """回答依赖更早的聊天时才查。search 事实；time 某段时间；episode 事情经过；aggregate 近况；hybrid 拿不准。

        query: 关键词
        time_start: 如 2024-05-01、昨晚
        """  # noqa: E501
        asked = Query(query, mode, person_name or "", time_start or "", time_end or "", limit)
        recalled = await memory.recall(ctx.chat, asked, ctx.sender.id, _triggers(ctx.turn))
        ctx.turn.trace.saw(recalled.lines)
        return report(recalled, ctx.turn.scene.now)

    @builtins.function(effect="read")
    async def query_jargon(ctx: RunContext, words: Words) -> str:
        """查黑话、缩写在这里的意思。"""
        answers = []
        for word in _split(words)[:MAX_WORDS]:
            if term := memory.glossary.define(ctx.chat, word):
                ctx.turn.trace.saw(memory.glossary.sources([term]))
                answers.append(describe_term(term))
            else:
                usage = await memory.glossary.usage(ctx.chat, word, _triggers(ctx.turn))
                ctx.turn.trace.saw(usage.lines)
                # Models also ask for “yyds” or for yyds是啥.
                known = list(islice(memory.glossary.in_text(ctx.chat, word), MAX_GLOSSES))
                ctx.turn.trace.saw(memory.glossary.sources(known))
                answers += map(describe_term, known)
                if usage.hits or not known:
                    answers.append(describe_usage(word, usage, ctx.turn.scene.now))
        if not answers:
            raise UserError("words 里要写出想查的词")
        return "\n".join(answers)

    @builtins.function(rare=True)
    async def remember(
        ctx: RunContext, content: str, person_name: str | None = None, topic: str | None = None
    ) -> str:
        """应要求记住一件事；同 topic 的旧事被取代。"""
        if not ctx.line:
            raise UserError("只在有人要求时才记")
        note = await memory.remember(ctx.line, content, person_name or "", topic or "")
        return "已记住，并注明了是转述。" if note.kind == "fact" and note.hearsay else "已记住。"

    bot.functions(builtins)


def _triggers(turn: Turn) -> list[int]:
    return [*(trigger.line.id for trigger in turn.triggers), *turn.left_out]


def _split(words: list[str]) -> list[str]:
    """Models also send several words as one string."""
    parts = (part.strip() for word in words for part in re.split("[,，、;；\n]", word))
    return list(dict.fromkeys(filter(None, parts)))
