"""Asking a model which entries a conversation needs. It sees metadata, never content."""

import asyncio
from dataclasses import dataclass, field
from typing import Any

from qunyou.chat.types import UserError
from qunyou.config.current import Config
from qunyou.features.lore.book import Book, Skill
from qunyou.features.lore.entry import Entry
from qunyou.features.lore.keys import as_pattern
from qunyou.features.lore.settings import LoreSettings, Tuning
from qunyou.features.lore.shortlist import Shortlist
from qunyou.features.lore.situation import Situation
from qunyou.llm.ledger import estimate_tokens
from qunyou.llm.models import Models
from qunyou.llm.parsing import json_object
from qunyou.llm.types import Answer, Request

MAX_FIELD_CHARS = 200
MAX_LINE_CHARS = 500
MAX_TALK_CHARS = 4000
MAX_NAMES = 12


@dataclass
class Ruling:
    candidates: list[Entry] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    """The ids of the lines that the judge read."""
    answers: list[Answer] = field(default_factory=list)
    picks: dict[Entry, str] = field(default_factory=dict)
    refused: dict[Entry, str] = field(default_factory=dict)
    problem: str = ""
    """Why there is no decision, if there is none."""


class Judge:
    def __init__(self, config: Config[LoreSettings], models: Models, shortlist: Shortlist) -> None:
        self._config, self._models, self._shortlist = config, models, shortlist

    async def decide(
        self, situation: Situation, books: list[Book], budget: int, *, background: bool = False
    ) -> Ruling:
        """One call for all the books. Where their tunings differ, the first book's wins."""
        tuning: Tuning = situation.settings
        for book in reversed(books):
            tuning = book.tuned(tuning)
        ruling = Ruling()
        budget = min(budget, tuning.lore_max_tokens)
        try:
            async with asyncio.timeout(tuning.lore_timeout):
                ruling.candidates = await self._shortlist.of(situation, books, tuning)
                if not ruling.candidates:
                    return ruling
                prompt = tuning.lore_decide_prompt or self._config.prompt("lore_decide")
                messages = [
                    {"role": "system", "content": prompt},
                    {
                        "role": "user",
                        "content": _question(situation, books, tuning, budget, ruling),
                    },
                ]
                request = Request(
                    "lore", "世界书决策", messages, situation.chat, background=background
                )
                numbers = await self._ask(request, tuning.lore_attempts, ruling)
        except TimeoutError:
            ruling.problem = f"{tuning.lore_timeout:g} 秒内没有得到决策"
        except UserError as error:
            ruling.problem = str(error)
        else:
            _take(ruling, numbers, {book.name: book for book in books}, tuning, budget)
        return ruling

    async def _ask(self, request: Request, attempts: int, ruling: Ruling) -> list[int]:
        for _ in range(attempts):
            ruling.answers.append(answer := await self._models.ask(request))
            if (numbers := read_picks(json_object(answer.text))) is not None:
                return numbers
        raise UserError('模型的回答不是 {"entries": [编号]} 这样的 JSON')


def read_picks(answer: dict[str, Any] | None) -> list[int] | None:
    """None if the answer is no decision."""
    picks = None if answer is None else answer.get("entries") if answer else []
    if not isinstance(picks, list):
        return None
    texts = [str(p.get("index") if isinstance(p, dict) else p).strip("[] ") for p in picks]
    numbers = [int(text) for text in texts if text.isdecimal() and len(text) < 9]
    return list(dict.fromkeys(numbers)) if numbers or not picks else None


def _question(
    situation: Situation, books: list[Book], tuning: Tuning, budget: int, ruling: Ruling
) -> str:
    """The candidates come first, where a provider can cache them."""
    managed = {book.name: book.managed for book in books}
    listing = [
        f"[{number}] {_describe(entry, managed[entry.book][entry])}"
        for number, entry in enumerate(ruling.candidates, 1)
    ]
    limits = f"最多选 {tuning.lore_max_picks} 条，合计不超过 {budget} TK。"
    if tuning.lore_min_tokens:
        limits += f"相关的条目够多时，请选到 {min(tuning.lore_min_tokens, budget)} TK 以上。"
    talk, room = list[str](), MAX_TALK_CHARS
    for depth, lines in enumerate(situation.passages[: 2 * tuning.lore_context_turns - 1]):
        for line in reversed(lines):
            words = _flat(situation.words(line), MAX_LINE_CHARS)
            if (room := room - len(words) - 8) >= 0:
                talk.append(
                    f"{'机器人' if line.bot else '群友' if depth else '群友（新）'}：{words}"
                )
                ruling.lines.append(line.id)
    return "\n".join(["候选条目：", *listing, "", limits, "", "对话：", *reversed(talk)])


def _describe(entry: Entry, skill: Skill) -> str:
    names = dict.fromkeys((*skill.aliases, *(key for key in entry.key if not as_pattern(key))))
    others = "、".join([name for name in names if name != entry.title][:MAX_NAMES])
    parts = (entry.title, skill.description, f"触发：{skill.trigger}", others and f"又称：{others}")
    shown = (_flat(part, MAX_FIELD_CHARS) for part in parts if part)
    return "｜".join((*shown, f"{skill.tokens} TK"))


def _flat(text: str, limit: int) -> str:
    return " ".join(text.split())[:limit]


def _take(
    ruling: Ruling, numbers: list[int], books: dict[str, Book], tuning: Tuning, budget: int
) -> None:
    """Keep picks in the order given, each with the entries that share its keys."""
    room = tuning.lore_max_picks
    for entry in [ruling.candidates[n - 1] for n in numbers if 0 < n <= len(ruling.candidates)]:
        twins = books[entry.book].twins.get(entry, [entry])
        tokens = sum(estimate_tokens(twin.body) for twin in twins)
        if entry in ruling.picks:
            ruling.picks[entry] = "Agent 选中"
        elif not room or tokens > budget:
            ruling.refused[entry] = (
                f"Agent 选中，但超出了{'绿灯 TK 预算' if room else '条目数上限'}"
            )
        else:
            room, budget = room - 1, budget - tokens
            ruling.picks |= dict.fromkeys(twins, f"与「{entry.title}」的关键词相同")
            ruling.picks[entry] = "Agent 选中"
