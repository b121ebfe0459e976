"""Periods, the calendar's units, lunar dates and holidays."""

from datetime import date, datetime, time, timedelta
from typing import NamedTuple

DAY = timedelta(days=1)
MONTHS = {"月": 1, "季": 3, "年": 12}


class Period(NamedTuple):
    """From `start` up to, but not including, `end`."""

    start: datetime
    end: datetime


class Holiday(NamedTuple):
    month: int
    day: int
    lunar: bool = False
    before: int = 0
    days: int = 1
    """People mean so many days by it, beginning `before` its own."""


HOLIDAYS = {
    "元旦": Holiday(1, 1),
    "情人节": Holiday(2, 14),
    "妇女节": Holiday(3, 8),
    "愚人节": Holiday(4, 1),
    **dict.fromkeys(("五一", "劳动节"), Holiday(5, 1, days=5)),
    **dict.fromkeys(("六一", "儿童节"), Holiday(6, 1)),
    "暑假": Holiday(7, 1, days=62),
    "教师节": Holiday(9, 10),
    "国庆": Holiday(10, 1, days=7),
    "万圣节": Holiday(10, 31),
    **dict.fromkeys(("双十一", "双11"), Holiday(11, 11)),
    "平安夜": Holiday(12, 24),
    "圣诞": Holiday(12, 25, before=1, days=2),
    "跨年": Holiday(12, 31, days=2),
    # Day 0 is the eve of the month's first.
    **dict.fromkeys(("除夕", "大年三十"), Holiday(1, 0, lunar=True)),
    **dict.fromkeys(("春节", "过年"), Holiday(1, 1, lunar=True, before=1, days=8)),
    "寒假": Holiday(1, -20, lunar=True, days=37),
    "元宵节": Holiday(1, 15, lunar=True),
    "端午": Holiday(5, 5, lunar=True, before=1, days=3),
    "七夕": Holiday(7, 7, lunar=True),
    "中元节": Holiday(7, 15, lunar=True),
    "中秋": Holiday(8, 15, lunar=True, before=1, days=3),
    "重阳": Holiday(9, 9, lunar=True),
    "腊八": Holiday(12, 8, lunar=True),
    # Month 0 is a solar term of that name.
    "清明": Holiday(0, 0, before=1, days=3),
    **dict.fromkeys(
        ("立春", "春分", "立夏", "夏至", "立秋", "秋分", "立冬", "冬至"), Holiday(0, 0)
    ),
}


def days_from(start: datetime, count: int = 1) -> Period:
    return Period(start, start + count * DAY)


def months_later(moment: datetime, months: int) -> datetime:
    """The same day and time, or the last day of a shorter month."""
    month = unit_around(moment, "月", months)
    day = min(moment.day, (month.end - DAY).day)
    return moment.replace(year=month.start.year, month=month.start.month, day=day)


def unit_around(moment: datetime, unit: str, later: int = 0) -> Period:
    """The 天, 周, 月, 季 or 年 in which `moment` lies, or the one so many `later`."""
    midnight = datetime.combine(moment, time(), moment.tzinfo)
    if unit == "天":
        return days_from(midnight + later * DAY)
    if unit == "周":
        return days_from(midnight + (7 * later - moment.weekday()) * DAY, 7)
    size = MONTHS[unit]
    first = ((moment.year * 12 + moment.month - 1) // size + later) * size
    start, end = (
        datetime(n // 12, n % 12 + 1, 1, tzinfo=moment.tzinfo) for n in (first, first + size)
    )
    return Period(start, end)


def lunar_month(year: Period, month: int, *, leap: bool = False) -> Period:
    """Of the lunar year that begins in `year`. Raises `ValueError` outside 1900 to 2100."""
    from borax.calendars.lunardate import LCalendars, LunarDate

    first = LunarDate(year.start.year, month, 1, int(leap)).to_solar_date()
    return days_from(_in_zone(first, year), LCalendars.ndays(year.start.year, month, int(leap)))


def day_of_holiday(name: str, year: Period) -> datetime:
    month, day, lunar, *_ = HOLIDAYS[name]
    if lunar:
        return lunar_month(year, month).start + (day - 1) * DAY
    if month:
        return year.start.replace(month=month, day=day)
    from borax.calendars.lunardate import TermUtils

    return _in_zone(TermUtils.nth_term_day(year.start.year, term_name=name), year)


def _in_zone(day: date, like: Period) -> datetime:
    return datetime.combine(day, time(), like.start.tzinfo)
