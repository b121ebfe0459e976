"""When to ask how something went, from the line that announced it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta

from qunyou.chat.types import UserError
from qunyou.text.times.calendar import DAY, Period, unit_around
from qunyou.text.times.lengths import LENGTH
from qunyou.text.times.past import MAX_CHARS, find_period
from qunyou.text.times.schedule import parse_schedule

EVENING, AFTERNOON = timedelta(hours=19), timedelta(hours=14)
LEAST_WAIT = timedelta(hours=2)
LONGEST, FURTHEST = 8 * DAY, 90 * DAY
TIMES_READ = 3


def time_to_ask(text: str, said: datetime) -> datetime | None:
    """The evening of the first day to come that `text` names, or later if it is not over then."""
    ahead = [period for period in _periods(text[:MAX_CHARS], said) if _is_ahead(period, said)]
    if not ahead:
        return None
    start, end = min(ahead, key=lambda period: (period.start <= said, period.start))
    evening = unit_around(max(start, end - DAY), "天").start + EVENING
    return max(evening, max(start, said) + LEAST_WAIT)


def _periods(text: str, said: datetime) -> Iterator[Period]:
    for later in re.finditer(f"{LENGTH}[以之]?后", text):
        with suppress(UserError):
            yield Period(due := parse_schedule(later[0], said).due, due)
    for _ in range(TIMES_READ):
        if not (found := find_period(text, said, after=said)):
            return
        yield found.period
        text = found.rest


def _is_ahead(period: Period, said: datetime) -> bool:
    """Late in the day, 今天 is said of what has happened."""
    start, end = period
    if start > said:
        return end - start <= LONGEST and start - said <= FURTHEST
    return end - start <= DAY and said < unit_around(said, "天").start + AFTERNOON < end
