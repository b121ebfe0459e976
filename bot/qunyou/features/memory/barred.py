"""The periods of a speaker, or of a chat that was off, from which nothing is to be brought in.

An id would not do, since every source has its own. No words are kept.
"""

import time
from collections.abc import Sequence

from sqlalchemy import Connection, delete, select

from qunyou.chat.types import Chat, Line
from qunyou.features.memory.overlap import leeway, may_be
from qunyou.features.memory.tables import barred_periods as periods
from qunyou.store.sqlite import insert_new, upsert

EVERYONE = ""
Period = tuple[str, str, float, bool, float]
"""A row of the table."""


def bar_lines(connection: Connection, going: Sequence[Line], *, by_owner: bool) -> None:
    real = (line for line in going if line.user_id and not line.chat.is_simulated)
    rows = [(x.chat.key, x.user_id, x.time - leeway(x), by_owner, x.time + leeway(x)) for x in real]
    insert_new(connection, periods, _rows(rows))


def bar_past(connection: Connection, chat: Chat, user_id: str, *, by_owner: bool) -> None:
    """All that a member has said so far, even what was never stored."""
    if not chat.is_simulated:
        whose = {"chat": chat.key, "user_id": user_id, "by_owner": by_owner}
        connection.execute(delete(periods).filter_by(**whose))
        extend(connection, [(chat.key, user_id, 0, by_owner, time.time())])


def extend(connection: Connection, given: Sequence[Period]) -> None:
    upsert(connection, periods, _rows([*{period[:4]: period for period in given}.values()]))


def lift(connection: Connection, chat: Chat) -> None:
    """Only what the owner barred."""
    connection.execute(delete(periods).filter_by(chat=chat.key, by_owner=True))


def allowed(connection: Connection, given: Sequence[Line], *, export: bool) -> list[Line]:
    """Of one chat's lines, oldest first."""
    if not given:
        return []
    query = select(periods.c.user_id, periods.c.start, periods.c.end).where(
        periods.c.chat == given[0].chat.key,
        periods.c.user_id != EVERYONE,
        periods.c.start <= given[-1].time,
        periods.c.end >= given[0].time,
    )
    found = connection.execute(query).all()
    return [
        line
        for line in given
        if not any(
            start <= line.time <= end
            and (may_be(user_id, line.user_id) if export else user_id == line.user_id)
            for user_id, start, end in found
        )
    ]


def times_off(connection: Connection, chat: Chat) -> list[tuple[float, float]]:
    query = select(periods.c.start, periods.c.end).filter_by(chat=chat.key, user_id=EVERYONE)
    return [(start, end) for start, end in connection.execute(query)]


def _rows(given: Sequence[Period]) -> list[dict[str, object]]:
    return [dict(zip(periods.c.keys(), period, strict=True)) for period in given]
