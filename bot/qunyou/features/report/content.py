"""A report's content, as the data of res/typst/report.typ and as plain text."""

import math
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import chain, islice, zip_longest
from typing import Any, TypeVar

from qunyou.chat.types import Line
from qunyou.config.blocked import blocked_word
from qunyou.config.settings import Settings
from qunyou.features.report.day import Day
from qunyou.features.report.findings import Findings

T = TypeVar("T")
Content = dict[str, Any]

TOPICS, QUESTIONS, QUOTES, MEMBERS = 6, 3, 3, 5
NAMED = 4
QUOTE_CHARS, NAME_CHARS = 100, 40
TEXT_NAME_CHARS = 16


def content_of(day: Day, parts: Sequence[Findings], title: str, settings: Settings) -> Content:
    span = day.span

    def name(user_id: str) -> str:
        return _short(day.names.get(user_id, ""), NAME_CHARS) or "某人"

    def said(lines: Iterable[Line]) -> list[dict[str, str]]:
        return [
            {
                "name": name(x.user_id),
                "time": span.clock(x.time),
                "text": _short(x.text, QUOTE_CHARS),
            }
            for x in sorted(lines, key=lambda line: line.time)
        ]

    allowed = (
        [topic for topic in part.topics if not blocked_word(settings, topic.title + topic.text)]
        for part in parts
    )
    topics = _in_turn(allowed, TOPICS)
    questions = _in_turn((part.questions for part in parts), QUESTIONS)
    quotes = _in_turn(([x for x in p.quotes if x not in questions] for p in parts), QUOTES)
    hours = range(math.ceil((span.end.timestamp() - span.first_hour) / 3600))
    busiest = span.first_hour + 3600 * next(iter(day.hours))
    return {
        "group": "" if blocked_word(settings, title) else _short(title, NAME_CHARS),
        "date": f"{_date(span.date)} 周{'一二三四五六日'[span.date.weekday()]}",
        "span": f"{_date(span.start)} {span.start:%H:%M} 至 {_date(span.end)} {span.end:%H:%M}",
        "lines": day.total,
        "speakers": len(day.speakers),
        "busiest": span.clock(busiest),
        "hours": [
            {"hour": span.clock(span.first_hour + 3600 * n, "%H"), "lines": day.hours.get(n, 0)}
            for n in hours
        ],
        "topics": [
            {
                "title": topic.title,
                "text": topic.text,
                "time": span.clock(topic.start),
                "names": [name(user) for user in topic.members[:NAMED]],
                "more": len(topic.members) > NAMED,
            }
            for topic in sorted(topics, key=lambda topic: topic.start)
        ],
        "questions": said(questions),
        "quotes": said(quotes),
        "members": [
            {"name": name(user), "lines": count}
            for user, count in islice(day.speakers.items(), MEMBERS)
        ],
    }


def as_text(content: Content) -> str:
    def name(text: str) -> str:
        return _short(text, TEXT_NAME_CHARS)

    def topic(one: Content) -> str:
        names = "、".join(map(name, one["names"])) + "等" * one["more"]
        return f"{one['time']} {one['title']}：{one['text']}" + f"（{names}）" * bool(names)

    sections = {
        "聊了什么": [*map(topic, content["topics"])],
        "好像还没人回答": [f"{name(q['name'])}：{q['text']}" for q in content["questions"]],
        "群友语录": [f"{name(q['name'])}：{q['text']}" for q in content["quotes"]],
        "发言最多": [f"{name(one['name'])} {one['lines']} 条" for one in content["members"]],
    }
    head = (
        f"群聊日报 {content['date']}\n{content['span']}\n{content['lines']} 条消息，"
        f"{content['speakers']} 人发言，{content['busiest']} 起的一小时最热闹"
    )
    filled = ("\n· ".join([f"【{title}】", *rows]) for title, rows in sections.items() if rows)
    return "\n\n".join([head, *filled])


def _in_turn(parts: Iterable[Sequence[T]], count: int) -> list[T]:
    """The first of each part, then the second, so that no part of the day is left out."""
    taken: list[T] = []
    for item in chain.from_iterable(zip_longest(*parts)):
        if item is not None and item not in taken:
            taken.append(item)
    return taken[:count]


def _short(text: str, limit: int) -> str:
    plain = " ".join(text.split())
    return plain if len(plain) <= limit else f"{plain[:limit]}…"


def _date(moment: datetime) -> str:
    return f"{moment.month}月{moment.day}日"
