"""What the model reads of a day: all of it, or its episodes and stretches from start to end."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

from qunyou.chat.types import Line
from qunyou.features.memory.hits import flat, label
from qunyou.features.memory.notes import Note
from qunyou.features.report.day import Day

T = TypeVar("T")

MAX_CALLS = 3
LINE_CHARS, EPISODE_CHARS = 120, 100
STRETCH = 12
"""Lines are taken so many in a row, so that they still read as a conversation."""
DIGESTED_SHARE = 0.2
"""Lines that an episode tells of are needed only for quotes and questions."""
EPISODES_SHARE = 0.6


@dataclass
class Excerpt:
    """The material of one call. An item's number there is its place in `items`, from 1."""

    items: list[Line | Note]
    text: str

    @property
    def sources(self) -> set[int]:
        return {id_ for item in self.items for id_ in lines_of(item)}


def excerpts(day: Day, room: int) -> list[Excerpt]:
    """At most `MAX_CALLS`, of about `room` characters each, for successive parts of the day."""
    lines = [*day.lines.values()]
    digested = {line for episode in day.episodes for line in episode.lines}
    size = sum(_size(day, line) * (DIGESTED_SHARE if line.id in digested else 1) for line in lines)
    size += sum(_size(day, episode) for episode in day.episodes)
    count = max(1, min(MAX_CALLS, math.ceil(size / room), len(lines)))
    cuts = [0, *(lines[len(lines) * n // count].time for n in range(1, count)), math.inf]
    found = [
        _excerpt(
            day,
            [line for line in lines if start <= line.time < end],
            [episode for episode in day.episodes if start <= episode.time < end],
            digested,
            room,
        )
        for start, end in pairwise(cuts)
    ]
    return [excerpt for excerpt in found if excerpt.items]


def _excerpt(
    day: Day, lines: list[Line], episodes: list[Note], digested: set[int], room: float
) -> Excerpt:
    def fitting(stretches: Sequence[Sequence[Line | Note]], space: float) -> list[Line | Note]:
        sizes = [sum(_size(day, item) for item in stretch) for stretch in stretches]
        count = len(stretches)
        while count and (used := sum(spread(sizes, count))) > max(space, 0):
            count = min(count - 1, int(count * max(space, 0) / used))
        return [item for stretch in spread(stretches, count) for item in stretch]

    def left() -> float:
        return room - sum(_size(day, item) for item in items)

    stretches = [lines[at : at + STRETCH] for at in range(0, len(lines), STRETCH)]
    told = [one for one in stretches if digested.issuperset(line.id for line in one)]
    untold = [one for one in stretches if not digested.issuperset(line.id for line in one)]
    items: list[Line | Note] = [episode for episode in episodes if episode.origin == "owner"]
    items += fitting([[one] for one in episodes if one.origin != "owner"], left() * EPISODES_SHARE)
    items += fitting(untold, left() * (1 - DIGESTED_SHARE * bool(told)))
    items += fitting(told, left())
    items.sort(key=lambda item: item.time)

    rows, following, expected = [], {a.id: b.id for a, b in pairwise(lines)}, None
    for number, item in enumerate(items, 1):
        if isinstance(item, Line):
            rows += ["（略）"] * (expected not in (None, item.id))
            expected = following.get(item.id)
        rows.append(f"{number} {day.span.clock(item.time)} {_row(day, item)}")
    return Excerpt(items, "\n".join(rows))


def spread(items: Sequence[T], count: int) -> list[T]:
    """So many at even intervals, the first and the last among them."""
    if count >= len(items):
        return list(items)
    return [items[place * (len(items) - 1) // max(count - 1, 1)] for place in range(count)]


def lines_of(item: Line | Note) -> tuple[int, ...]:
    return (item.id,) if isinstance(item, Line) else item.lines


def _row(day: Day, item: Line | Note) -> str:
    """A name can hold no bracket, so no member can pose as a summary."""
    if isinstance(item, Line):
        return f"{label(day.names[item.user_id])}: {flat(item.text, LINE_CHARS)}"
    limit = len(item.text) if item.origin == "owner" else EPISODE_CHARS
    return f"（摘要）{flat(item.topic, 30)}：{flat(item.text, limit)}"


def _size(day: Day, item: Line | Note) -> int:
    return len(_row(day, item)) + len("100 12:00 \n") + 1
