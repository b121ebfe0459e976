"""The parts of a date, each of which narrows a unit of the calendar: 三月, 上旬, 第二周, 中秋."""

import re
from collections.abc import Callable
from typing import Literal, NamedTuple

from qunyou.text.times.calendar import (
    DAY,
    HOLIDAYS,
    Period,
    day_of_holiday,
    days_from,
    lunar_month,
    unit_around,
)
from qunyou.text.times.numbers import BELOW_100, ONE, N, read_number

Match = re.Match[str]
Use = Literal["period", "once", "repeat"]
"""As a period, 月底 is some days. As a time to come it is one, and it may recur in any month."""

WEEK = "(?:周|星期|礼拜)"
WEEKDAYS = "一二三四五六日"
WEEKDAY = r"[一二三四五六日天1-7]"
DAY_NUMBER = rf"(?P<day>{N})(?:[日号]|(?![点时:一二两三四五六七八九十个年]))"
NTH = rf"(?:第(?P<nth>{N})|最后一)个?"
LUNAR_DAY = rf"初(?:{ONE}|十)|(?:二?十|廿){ONE}?|三十|\d\d?"
LUNAR_MONTHS = {"正月": 1, "大年": 1, "冬月": 11, "腊月": 12}
ENGLISH = "january february march april may june july august september october november december"
IN_ENGLISH = rf"\b(?P<name>{ENGLISH.replace(' ', '|')})"
ENGLISH_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
PARTS_OF_YEAR = {"上半年": (0, 6), "下半年": (6, 12), "年初": (0, 2), "年中": (5, 7)}
PARTS_OF_YEAR |= {"年底": (10, 12), "年末": (10, 12)}
PARTS_OF_YEAR |= {"春": (2, 5), "夏": (5, 8), "秋": (8, 11), "冬": (11, 14)}
"""In months since the year began."""


class Part(NamedTuple):
    of: str
    """The unit that it narrows."""
    pattern: str
    """Empty if it only ever begins a date."""
    narrow: Callable[[Match, Use, Period], list[Period]]
    leaves: str = ""
    """The unit of the result, if it can be narrowed further."""
    alone: str | None = None
    """The pattern by which it may begin a date, if it may. Empty means `pattern`."""


def month_number(found: Match) -> int:
    name = found.groupdict().get("name")
    return ENGLISH.split().index(name) + 1 if name else read_number(found["month"])


def _month(found: Match, use: Use, year: Period) -> list[Period]:
    return [unit_around(year.start.replace(month=month_number(found)), "月")]


def _month_and_day(found: Match, use: Use, year: Period) -> list[Period]:
    return [days_from(year.start.replace(month=month_number(found), day=int(found["day"])))]


def _part_of_year(found: Match, use: Use, year: Period) -> list[Period]:
    name = found["name"]
    first, last = next(filter(None, map(PARTS_OF_YEAR.get, (name, f"年{name}", name[0]))))
    period = Period(*(unit_around(year.start, "月", months).start for months in (first, last)))
    return [days_from(period.end - DAY) if use != "period" and name[-1] in "底末" else period]


def _quarter(found: Match, use: Use, year: Period) -> list[Period]:
    return [unit_around(year.start, "季", read_number(found["nth"]) - 1)]


def _holiday(found: Match, use: Use, year: Period) -> list[Period]:
    holiday, day = HOLIDAYS[found["name"]], day_of_holiday(found["name"], year)
    if use != "period" or found["itself"] is not None:
        return [days_from(day)]
    return [days_from(day - holiday.before * DAY, holiday.days)]


def _lunar(found: Match, use: Use, year: Period) -> list[Period]:
    number = LUNAR_MONTHS.get(found["month"]) or read_number(found["month"].removesuffix("月"))
    month = lunar_month(year, number, leap="闰" in found[0])
    return _nth_day(read_number(found["day"].lstrip("初")), use, month) if found["day"] else [month]


def _nth_day(number: int, use: Use, month: Period) -> list[Period]:
    """In a shorter month, a recurring 31号 falls on the last day."""
    days = (month.end - month.start).days
    if not 1 <= number <= (31 if use == "repeat" else days):
        raise ValueError(number)
    return [days_from(month.start + (min(number, days) - 1) * DAY)]


def _day(found: Match, use: Use, month: Period) -> list[Period]:
    return _nth_day(read_number(found["day"]), use, month)


def _part_of_month(found: Match, use: Use, month: Period) -> list[Period]:
    name = found["name"]
    if name == "最后一天" or (use != "period" and name in "底末"):
        return [days_from(month.end - DAY)]
    third = {"上": 0, "初": 0, "中": 1}.get(name[0], 2)
    start = month.start + 10 * third * DAY
    if use != "period" and not name[1:]:
        return [days_from(start + 4 * third * DAY)]
    return [Period(start, month.end if third == 2 else start + 10 * DAY)]


def _nth_week(found: Match, use: Use, within: Period) -> list[Period]:
    """Weeks are counted by their Mondays, and 第一个周五 by the Fridays."""
    wanted = _weekday_number(found["day"] or "1") - 1
    first = within.start + (wanted - within.start.weekday()) % 7 * DAY
    days = [day for n in range(53) if (day := first + 7 * n * DAY) < within.end]
    if not 0 < (nth := read_number(found["nth"]) if found["nth"] else len(days)) <= len(days):
        raise ValueError(found[0])
    return [days_from(days[nth - 1], 1 if found["day"] else 7)]


def _weekday_number(name: str) -> int:
    return 7 if name in "日天" else read_number(name)


def _weekday(found: Match, use: Use, week: Period) -> list[Period]:
    if found["day"] == "末":
        return [days_from(week.start + 5 * DAY, 2)]
    return [days_from(week.start + (_weekday_number(found["day"]) - 1) * DAY)]


LUNAR = rf"[农阴]历闰?(?P<month>[正冬腊]月|{N}月)(?:(?P<day>{LUNAR_DAY})[日号]?)?"
SURELY_LUNAR = (
    rf"闰?(?P<month>[正冬腊]月|大年(?=初)|(?<=闰){N}月|{N}月(?=初(?:{ONE}|十)|廿))"
    rf"(?P<day>{LUNAR_DAY})?"
)
HOLIDAY = (
    rf"(?:[农阴]历)?(?P<name>{'|'.join(HOLIDAYS)})节?"
    r"(?P<itself>[那当]天|(?=的?(?:[上中下]午|[早晚]上)))?"
)
SEASON = "[春夏秋冬][天季]"

MONTH_AND_DAY = r"(?P<month>\d\d?)[-/.](?P<day>\d\d?)[日号]?(?!\d)"
UNMISTAKABLE_MONTH_AND_DAY = (
    r"(?<![\d/.:-])(?P<month>\d\d?)(?:[-/]|\.(?=\d\d?[ 日号]))(?P<day>\d\d?)[日号]?"
    r"(?![\d/.:点时]|-\d+(?![\d/]))"
)
UNMISTAKABLE_DAY = rf"^(?P<day>{N})[日号](?=$|[ 到至~\d凌清早上中下傍晚夜半深白-]|{BELOW_100}点)"
THIRD = "(?P<name>[上中下]旬|[初中底末](?!午)|最后一天)"

PARTS = (
    Part("年", rf"(?P<month>{N})月份?", _month, "月", ""),
    Part("年", MONTH_AND_DAY, _month_and_day, "天", UNMISTAKABLE_MONTH_AND_DAY),
    Part("年", "", _month_and_day, "天", rf"\b{ENGLISH_DAY} (?:of )?{IN_ENGLISH}"),
    Part("年", "", _month, "月", rf"\bin {IN_ENGLISH}\b(?!,? \d)"),
    Part("年", rf"年?(?P<name>[上下]半年|[初中底末](?!秋)|{SEASON}|[春夏秋冬]$)", _part_of_year),
    Part("年", "", _part_of_year, "", rf"(?P<name>[上下]半年|^年[初中底末]|^{SEASON}$)"),
    Part("年", r"第?(?P<nth>[一二三四1-4])季度", _quarter, "", ""),
    Part("年", r"q(?P<nth>[1-4])(?!\w)", _quarter),
    Part("年", HOLIDAY, _holiday, "天", ""),
    Part("年", LUNAR, _lunar, "天", ""),
    Part("年", SURELY_LUNAR, _lunar, "天", ""),
    Part("月", DAY_NUMBER, _day, "天", UNMISTAKABLE_DAY),
    Part("月", f"月?{THIRD}", _part_of_month, "天", f"(?:^月|(?=[上中下]旬)){THIRD}"),
    *(Part(unit, rf"{NTH}{WEEK}(?P<day>{WEEKDAY})", _nth_week, "天") for unit in "年月"),
    *(Part(unit, rf"{NTH}{WEEK}(?P<day>)", _nth_week, "周") for unit in "年月"),
    Part("周", rf"{WEEK}?(?P<day>{WEEKDAY}|末)", _weekday, "天", rf"{WEEK}(?P<day>{WEEKDAY}|末)"),
    # A weekday beside a date adds nothing.
    Part("天", rf"[ ,]?\(?{WEEK}[{WEEKDAYS}天]\)?", lambda found, use, day: [day]),
)
