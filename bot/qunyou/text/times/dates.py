"""The grammar of dates. A date begins with a unit of the calendar, and each further part narrows
it: 去年 / 三月 / 上旬. If the first unit is left out, as in 三月上旬, any one will do.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import NamedTuple

from qunyou.text.times.calendar import Period, months_later, unit_around
from qunyou.text.times.numbers import BELOW_100, ONE, read_number
from qunyou.text.times.parts import ENGLISH_DAY, IN_ENGLISH, PARTS, WEEK, Match, Use, month_number

SIMPLIFIED = str.maketrans(
    "週個禮後號點時這兩鐘農曆節過來紀間從閏臘慶聖誕",
    "周个礼后号点时这两钟农历节过来纪间从闰腊庆圣诞",
)
STEPS = {"大前": -3, "前": -2, "昨": -1, "去": -1, "明": 1, "后": 2, "大后": 3}
STEPS |= {"上上": -2, "上": -1, "下": 1, "下下": 2}
APART = "(?<![之目然最])(?:(?<!以)|(?<=所以))"
"""之前天天 and 目前年薪 hold no 前天 or 前年."""
NEAR = "(?P<step>上上|下下|上|下|这|本)一?个?"
NEAR_DAY = rf"(?P<step>[昨今明]|{APART}大?[前后])(?:[天日儿]|(?<=[昨今明])(?=[早晚夜]))"
YEAR = rf"(?<!\d)(?:\d\d){{1,2}}|[零〇一二三四五六七八九]{{4}}|[零〇]{ONE}|[两二]千零?{BELOW_100}?"
WRITTEN = (
    r"(?<!\d)(?P<year>\d{4})([-/. ])(?P<month>\d\d?)\2(?P<day>\d\d?)(?!\d)",
    r"(?<!\d)(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)(?!\d)",
    r"(?<!\d)(?P<year>\d{4})[-/.](?P<month>\d\d?)(?![./-]?\d)",
    r"(?<![\d./-])(?P<year>\d\d)([-/])(?P<month>\d\d?)\2(?P<day>\d\d?)(?![\d/])",
    # Where the year can only be last, the day is first.
    r"(?<![\d.])(?P<day>\d\d?)([-/.])(?P<month>\d\d?)\2(?P<year>\d{4})(?!\d)",
    r"(?<![\d./-])(?P<day>\d)([-/])(?P<month>\d\d?)\2(?P<year>\d\d)(?![\d/])",
    rf"{IN_ENGLISH} {ENGLISH_DAY},? (?P<year>\d{{4}})",
    rf"\b{ENGLISH_DAY} (?:of )?{IN_ENGLISH},? (?P<year>\d{{4}})",
    rf"{IN_ENGLISH},? (?P<year>\d{{4}})",
)


class Date(NamedTuple):
    unit: str
    fixed: Period | None
    """The unit that it begins with, unless that was left out."""
    parts: tuple[Callable[[Period], list[Period]], ...] = ()

    def periods(self, around: datetime, shifts: Iterable[int]) -> Iterator[Period]:
        """What it names in each unit that is so many after the one `around`, in that order."""
        for shift in (0,) if self.fixed else shifts:
            with suppress(ValueError, OverflowError):
                found = [self.fixed or unit_around(around, self.unit, shift)]
                for narrow in self.parts:
                    found = [smaller for period in found for smaller in narrow(period)]
                yield from found


def standard(text: str) -> str:
    """As the grammar reads it, and of the same length."""
    return re.sub(rf"([农阴]历)((?:{YEAR}|[每今去明前后])年)", r"\2\1", text.translate(SIMPLIFIED))


def dates_in(text: str, now: datetime, use: Use = "period") -> Iterator[tuple[int, int, Date]]:
    """(start, end, date) for the first place at which each kind of date begins."""
    for pattern, unit, read in BEGINNINGS:
        if found := re.search(pattern, text):
            try:
                date = Date(unit, read(found, now))
            except (ValueError, OverflowError):
                continue
            yield found.start(), *narrowed(date, unit, text, found.end(), use)
    for part in PARTS:
        if part.alone is not None and (found := re.search(part.alone or part.pattern, text)):
            date = Date(part.of, None, (partial(part.narrow, found, use),))
            yield found.start(), *narrowed(date, part.leaves, text, found.end(), use)


def narrowed(date: Date, unit: str, text: str, at: int, use: Use) -> tuple[int, Date]:
    """Read on from `at` for as long as the parts fit. Returns where they end."""
    while fitting := [
        (found, part)
        for part in PARTS
        if part.of == unit and part.pattern
        if (found := re.compile(f"的?(?:{part.pattern})").match(text, at))
    ]:
        found, part = max(fitting, key=lambda pair: pair[0].end())
        date = date._replace(parts=(*date.parts, partial(part.narrow, found, use)))
        unit, at = part.leaves, found.end()
    return at, date


def _near(unit: str, found: Match, now: datetime) -> Period:
    return unit_around(now, unit, STEPS.get(found["step"], 0))


def _year(found: Match, now: datetime) -> Period:
    year = read_number(found["year"])
    year += 0 if year >= 100 else 1900 if year > 70 else 2000
    return unit_around(datetime(year, 1, 1, tzinfo=now.tzinfo), "年")


def _written(unit: str, found: Match, now: datetime) -> Period:
    start, day = _year(found, now).start, int(found.groupdict().get("day") or 1)
    return unit_around(start.replace(month=month_number(found), day=day), unit)


def _decade(found: Match, now: datetime) -> Period:
    century = now.year // 100 - (found["step"] == "上")
    first = century * 100 + read_number(found["decade"])
    return Period(*(datetime(year, 1, 1, tzinfo=now.tzinfo) for year in (first, first + 10)))


def _same_in_year(unit: str, found: Match, now: datetime) -> Period:
    return unit_around(months_later(now, 12 * STEPS.get(found["step"], 0)), unit)


BEGINNINGS: tuple[tuple[str, str, Callable[[Match, datetime], Period]], ...] = (
    *((pattern, "天", partial(_written, "天")) for pattern in WRITTEN if "<day>" in pattern),
    *((pattern, "月", partial(_written, "月")) for pattern in WRITTEN if "<day>" not in pattern),
    (rf"(?P<year>{YEAR})年(?!代|(?<!\d{{4}}年)(?:[以之]?[前后内]|以来))", "年", _year),
    (r"(?:^从?|\bin )(?P<year>(?:19|20)\d\d)(?=[-到至~]\d{4}|q|(?![-/.\w]| \d))", "年", _year),
    (rf"(?P<step>[今去明]|{APART}大?[前后])年", "年", partial(_near, "年")),
    (r"(?P<step>[去前明])年的?(?:本|这个)月", "月", partial(_same_in_year, "月")),
    (r"(?P<step>[去前明])年的?今[天日]", "天", partial(_same_in_year, "天")),
    (rf"(?P<step>[上本])个?世纪(?P<decade>\d0|{ONE}十)年代", "", _decade),
    (rf"{NEAR}季度", "", partial(_near, "季")),
    (rf"{NEAR}月份?", "月", partial(_near, "月")),
    (rf"{NEAR}{WEEK}", "周", partial(_near, "周")),
    (NEAR_DAY, "天", partial(_near, "天")),
)
