"""Times read as periods: 2024-05-01 20:00, 昨天晚上, 上周一到周五, 去年国庆.

What leaves out its year, month, week or day means the latest such time that has begun.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

from qunyou.chat.types import UserError
from qunyou.text.times.calendar import DAY, Period, unit_around
from qunyou.text.times.clock import CLOCK, DAY_PARTS, ISO, since_midnight
from qunyou.text.times.dates import Date, dates_in, standard
from qunyou.text.times.lengths import LENGTH, ROUGHLY, SECONDS, amount, shifted
from qunyou.text.times.numbers import N
from qunyou.text.times.parts import Match
from qunyou.text.tokens import fold

MAX_CHARS = 500
YEARS = range(1971, 3000)
SHIFTS = range(-9, 10)
"""Wide enough to find a 29 February."""
VAGUE = {"刚才": 1 / 24, "刚刚": 1 / 24, "最近": 7, "近期": 14, "前阵子": 60, "前段时间": 60}
UNTIL = re.compile(
    r"(?:[以之]后)? ?(?:到|至|~|—+|-|to) ?|(?P<both>[与和、])|[以之]后(?=.+[以之]前)"
)
OPEN_END = re.compile("(?P<since>以来|[至迄]今|到现在|[以之]后|开始|起$)|[以之]前")
BARE_CLOCK = "|".join([*(p for p in DAY_PARTS if p[1:]), r"(?<![\d:])\d\d?[:点]", rf"^{N}点"])
FILLERS = re.compile(
    r"(?:[\s,.。的里内中间]|[期之]间|时候|左右|前后|[那当这全]天|一?整?天|为止|\b(?:on|in|at|from)\b)*"
)
EXAMPLES = "可以写成 2024-05-01 20:00、昨天晚上、上周一到周五、去年国庆、三天前"


class Found(NamedTuple):
    period: Period
    rest: str
    """The text without the `words` that named the time."""
    words: str


class Reading(NamedTuple):
    start: int
    end: int
    period: Period


def parse_period(text: str, now: datetime, after: datetime | None = None) -> Period:
    """The period that all of `text` names, in the zone of `now`. Raises `UserError`.

    With `after`, it ends a range: what it leaves out means the first such time from then on.
    """
    found = find_period(re.sub(r"^\s*(?:[在从從于]|自从?|大[约概])", "", text), now, after)
    if not found or not FILLERS.fullmatch(standard(found.rest)):
        raise UserError(f"看不懂时间“{text[:40]}”，{EXAMPLES}")
    return found.period


def find_period(text: str, now: datetime, after: datetime | None = None) -> Found | None:
    """The first time or range of times that a sentence names."""
    given = re.sub(r"(?<=[^\x00-\x7f]) +| +(?=[^\x00-\x7f])", "", fold(text[:MAX_CHARS]).strip())
    plain = standard(given)
    if not (first := _first(plain, now, after)):
        return None
    begin, end, period = first
    until = UNTIL.match(plain, end)
    # In 昨天8点到10点, the second time lies on the day of the first.
    last = _first(plain[until.end() :], now, period.start) if until else None
    if until and last and until["both"] and last.period.start != period.end:
        # 周一和周五 is two times, and no range unless it says 之间.
        last = last if re.compile("之?间").match(plain, until.end() + last.end) else None
    if until and last and not last.start:
        end = until.end() + last.end
        before = re.compile("[以之]前").match(plain, end)
        on_the_hour = last.period.end - last.period.start <= timedelta(hours=1)
        stop = last.period.start if on_the_hour or before else last.period.end
        if stop <= period.start < stop + DAY / 2:
            stop += DAY / 2
        if stop <= period.start:
            return None
        end, period = before.end() if before else end, Period(period.start, stop)
    elif word := OPEN_END.match(plain, end):
        earliest = datetime(YEARS[0], 1, 1, tzinfo=now.tzinfo)
        since, till = Period(period.start, max(now, period.end)), Period(earliest, period.start)
        end, period = word.end(), since if word["since"] else till
    return Found(period, f"{given[:begin]} {given[end:]}".strip(), given[begin:end])


def _first(text: str, now: datetime, after: datetime | None) -> Reading | None:
    """The earliest in the text, and there the longest. An impossible one hides its own parts."""
    readings = [*_dates(text, now, after), *_others(text, now)]
    start, end, period = min(readings, key=lambda r: (r[0], -r[1], not r[2]), default=(0, 0, None))
    return Reading(start, end, period) if period and period.start.year in YEARS else None


def _dates(
    text: str, now: datetime, after: datetime | None
) -> Iterator[tuple[int, int, Period | None]]:
    dates = list(dates_in(text, now))
    if found := re.search(BARE_CLOCK, text):
        dates.append((found.start(), found.start(), Date("天", None)))
    for start, end, date in dates:
        clock = CLOCK.match(text, end)
        if clock and (clock["part"] or clock["hour"]):
            timed = date._replace(parts=(*date.parts, partial(_time_of_day, clock)))
            # After more than a day, what looks like a clock is not part of the date.
            whole = _choose(date, now, after)
            if not whole or whole.end - whole.start <= DAY:
                date, end = timed, clock.end()
        if end > start:
            yield start, end, _choose(date, now, after)


def _choose(date: Date, now: datetime, after: datetime | None) -> Period | None:
    if date.fixed:
        return next(date.periods(now, ()), None)
    if after and date.unit == "天":
        return next(date.periods(after, [0]), None)
    if after:
        return next((p for p in date.periods(after, SHIFTS[8:]) if p.end > after), None)
    return next((p for p in date.periods(now, SHIFTS[9::-1]) if p.start <= now), None)


def _time_of_day(clock: Match, day: Period) -> list[Period]:
    if not clock["hour"]:
        return [Period(*(day.start + timedelta(hours=hour) for hour in DAY_PARTS[clock["part"]]))]
    start = day.start + since_midnight(clock)
    seconds = 1 if clock["second"] else 60 if clock["minute"] or start.minute else 3600
    return [Period(start, start + timedelta(seconds=seconds))]


def _others(text: str, now: datetime) -> Iterator[tuple[int, int, Period | None]]:
    for pattern, read in OTHERS:
        if found := re.search(pattern, text):
            with suppress(ValueError, OverflowError, OSError):
                period, end = read(found, now), found.end()
                clock = CLOCK.match(text, end)
                if period == unit_around(period.start, "天") and clock and any(clock.groups()):
                    [period], end = _time_of_day(clock, period), clock.end()
                yield found.start(), end, period


def _instant(found: Match, now: datetime) -> Period:
    start = datetime.fromisoformat(found[0].upper()).astimezone(now.tzinfo)
    return Period(start, start + timedelta(seconds=1))


def _ago(found: Match, now: datetime) -> Period:
    """The further back, the less exactly it is meant."""
    count, unit = amount(found["n"], found["half"]), timedelta(seconds=SECONDS[found["unit"]])
    then = shifted(now, -count, found["unit"])
    if found["n"] in ROUGHLY:
        least = ROUGHLY[found["n"]][0] * unit
        return Period(then - unit / 2, min(now, now - least + unit / 2))
    if unit == DAY:
        return unit_around(then, "天")
    slack = max(min(unit, now - then) / 2, timedelta(minutes=5))
    return Period(then - slack, min(now, then + slack))


def _last(found: Match, now: datetime) -> Period:
    # 前两天 means "the other day", not the last 48 hours.
    count = 7 if found[0] == "前两天" else amount(found["n"], found["half"])
    return Period(shifted(now, -count, found["unit"]), now)


def _next(found: Match, now: datetime) -> Period:
    start = unit_around(now, "天").end if SECONDS[found["unit"]] >= 86400 else now
    return Period(start, shifted(start, amount(found["n"], found["half"]), found["unit"]))


OTHERS: tuple[tuple[str, Callable[[Match, datetime], Period]], ...] = (
    (ISO, _instant),
    (rf"(?!\d{{4}}年){LENGTH}(?<!\d月)(?<!\d日)[以之]?前", _ago),
    (rf"(?:最近|过去|近|这|前|^上(?!一))的?{LENGTH}", _last),
    (rf"(?!\d{{4}}年){LENGTH}(?<!\d月)(?<!\d日)(?:[以之]?内|以来)", _last),
    (r"^(?P<n>\d{1,3})个?(?P<half>)(?P<unit>分钟|小时|天|周)$", _last),
    (rf"(?:未来|今后|接下来|^后)的?{LENGTH}", _next),
    ("|".join(VAGUE), lambda found, now: Period(now - DAY * VAGUE[found[0]], now)),
    (r"^(?:现在|now)$", lambda _, now: Period(now, now + timedelta(seconds=1))),
)
