"""What the store has of one group's day: its counts, its members' lines, and its episodes."""

import json
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Integer, cast, func, select

from qunyou.agent.intake import stand_in
from qunyou.chat.types import Chat, Line
from qunyou.config.blocked import blocked_word
from qunyou.features.memory.memory import Memory
from qunyou.features.memory.notes import Note
from qunyou.store.lines import as_lines
from qunyou.store.sqlite import listed
from qunyou.store.tables import lines as table

MAX_LINES = 20_000
"""A longer day is counted whole, and read at intervals."""


class Span(NamedTuple):
    chat: Chat
    start: datetime
    end: datetime

    @property
    def date(self) -> datetime:
        """The day that most of it lies in."""
        return self.start + (self.end - self.start) / 2

    @property
    def first_hour(self) -> float:
        return self.start.replace(minute=0, second=0, microsecond=0).timestamp()

    def clock(self, seconds: float, pattern: str = "%H:%M") -> str:
        return datetime.fromtimestamp(seconds, self.start.tzinfo).strftime(pattern)


@dataclass
class Day:
    span: Span
    speakers: dict[str, int]
    """How many lines each member wrote, most first."""
    hours: dict[int, int]
    """How many were written in each hour, counted from the span's first."""
    names: dict[str, str]
    lines: dict[int, Line]
    """In order, and without those behind anything that the owner ruled wrong."""
    episodes: list[Note]
    answered: set[int]
    """The lines that the bot took up, or that somebody else quoted."""
    sources: set[int]

    @property
    def total(self) -> int:
        return sum(self.speakers.values())


async def read_day(memory: Memory, span: Span) -> Day:
    chat, start, end = span.chat, span.start.timestamp(), span.end.timestamp()
    settings, going = memory.config.settings.of(chat), json.dumps([*memory.store.lines.going])
    within = (table.c.chat == chat.key, table.c.time >= start, table.c.time < end)

    def read(connection: Connection) -> Day:
        users = connection.scalars(select(table.c.user_id).where(*within).distinct())
        absent = [u for u in users if u in settings.ignored_users or memory.opted_out(chat, u)]
        said = (
            select(table)
            .where(*within, ~table.c.bot, table.c.hidden == "", table.c.user_id.not_in(absent))
            .where(table.c.id.not_in(listed("going").params(going=going)))
        )

        def counts(key: ColumnElement[Any]) -> dict[Any, int]:
            query = said.with_only_columns(key, func.count()).group_by(key)
            ranked = query.order_by(func.count().desc(), func.min(table.c.time))
            return dict(connection.execute(ranked).all())

        speakers = counts(table.c.user_id)
        hours = counts(cast((table.c.time - span.first_hour) / 3600, Integer))
        ids = connection.scalars(said.with_only_columns(table.c.id).order_by(table.c.time)).all()
        some = listed("ids").params(ids=json.dumps(ids[:: len(ids) // MAX_LINES + 1]))
        rows = select(table).where(table.c.id.in_(some)).order_by(table.c.time, table.c.id)
        lines = {line.id: line for line in as_lines(connection.execute(rows), chat)}
        names = {line.user_id: line.name for line in lines.values()}
        names = {u: stand_in(u) if blocked_word(settings, n) else n for u, n in names.items()}
        allowed = {i: line for i, line in lines.items() if not blocked_word(settings, line.text)}
        return Day(span, speakers, hours, names, allowed, [], _answered(lines), set(ids))

    await memory.store.database.flush()
    day = await memory.store.database.read(read)
    for id_ in await memory.overruled(day.lines):
        del day.lines[id_]
    day.episodes = await memory.episodes(chat, start, end)
    day.sources.update(line for episode in day.episodes for line in episode.lines)
    return day


def _answered(lines: dict[int, Line]) -> set[int]:
    return {line.id for line in lines.values() if line.run_id} | {
        quoted.id
        for line in lines.values()
        if (quoted := lines.get(line.quote_id or 0)) and quoted.user_id != line.user_id
    }
