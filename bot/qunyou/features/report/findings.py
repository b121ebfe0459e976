"""The model's answer, checked against the day. Names, times and quoted words are never its own."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from qunyou.chat.types import Line
from qunyou.features.memory.batch import items_in, text_in
from qunyou.features.memory.hits import flat
from qunyou.features.memory.notes import Note
from qunyou.features.report.day import Day
from qunyou.features.report.excerpts import LINE_CHARS, Excerpt, lines_of
from qunyou.text.tokens import fold

TITLE_CHARS, TOPIC_CHARS = 30, 160
FOLLOWING = 5
"""A question is open only if the model saw so many of the lines after it."""


class Topic(NamedTuple):
    title: str
    text: str
    start: float
    members: list[str]
    """Their ids, the most active first."""


@dataclass
class Findings:
    """Each list has the weightiest first."""

    topics: list[Topic]
    questions: list[Line] = field(default_factory=list)
    quotes: list[Line] = field(default_factory=list)


def check(day: Day, excerpt: Excerpt, answer: dict[str, Any]) -> Findings:
    """Where the answer has no topic, the longest episodes serve."""
    topics = []
    for item in items_in(answer, "topics"):
        title, text = text_in(item, "title", TITLE_CHARS), text_in(item, "text", 2 * TOPIC_CHARS)
        if title and (cited := _cited(excerpt, item.get("lines"))):
            topics.append(_topic(day, title, text, cited))
    if not topics:
        shown = {item.id for item in excerpt.items}
        episodes = sorted((e for e in day.episodes if e.id in shown), key=lambda e: -len(e.lines))
        topics = [_topic(day, episode.topic, episode.text, [episode]) for episode in episodes]
    asked = [q for q in _quoted(excerpt, answer, "questions") if _is_open(day, excerpt, q)]
    return Findings(topics, asked, [*_quoted(excerpt, answer, "quotes")])


def _topic(day: Day, title: str, text: str, cited: Sequence[Line | Note]) -> Topic:
    ids = dict.fromkeys(id_ for item in cited for id_ in lines_of(item))
    members = Counter(day.lines[id_].user_id for id_ in ids if id_ in day.lines)
    start = min(item.time for item in cited)
    return Topic(title, flat(text, TOPIC_CHARS), start, [user for user, _ in members.most_common()])


def _cited(excerpt: Excerpt, numbers: object) -> list[Line | Note]:
    places = (int(number) for number in re.findall(r"\d{1,6}", str(numbers)))
    return [excerpt.items[place - 1] for place in places if 0 < place <= len(excerpt.items)]


def _quoted(excerpt: Excerpt, answer: dict[str, Any], key: str) -> Iterator[Line]:
    """The numbered line if it holds the words; failing that, the only other line that does."""
    for item in items_in(answer, key):
        if words := _letters(text_in(item, "text", LINE_CHARS)):
            holding = [
                line
                for line in excerpt.items
                if isinstance(line, Line) and not line.media
                if words in _letters(line.text[:LINE_CHARS])
            ]
            cited = _cited(excerpt, item.get("line"))
            if len(found := [line for line in holding if line in cited] or holding) == 1:
                yield found[0]


def _letters(text: str) -> str:
    return re.sub(r"\W", "", fold(text))


def _is_open(day: Day, excerpt: Excerpt, question: Line) -> bool:
    later = [line.id for line in day.lines.values() if line.time > question.time][:FOLLOWING]
    return question.id not in day.answered and {item.id for item in excerpt.items} >= {*later}
