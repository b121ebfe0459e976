"""Days, weeks, months and holidays as periods."""

from datetime import datetime, timedelta
from typing import NamedTuple

DAY = timedelta(days=1)
FIRST_LUNAR_YEAR = 2020
SPRING = "0125 0212 0201 0122 0210 0129 0217 0206 0126 0213 0203"
DRAGON_BOAT = "0625 0614 0603 0622 0610 0531 0619 0609 0528 0616 0605"
MID_AUTUMN = "1001 0921 0910 0929 0917 1006 0925 0915 1003 0922 0912"

# Its date (for a lunar feast, one a year), then the days that it covers, counted from that date.
HOLIDAYS = {
    "元旦": ("0101", 0, 1),
    "跨年": ("1231", 0, 2),
    "除夕": (SPRING, -1, 0),
    "春节": (SPRING, -1, 7),
    "过年": (SPRING, -1, 7),
    "元宵节": (SPRING, 14, 15),
    "情人节": ("0214", 0, 1),
    "清明": ("0404", 0, 3),
    "五一": ("0501", 0, 5),
    "劳动节": ("0501", 0, 5),
    "儿童节": ("0601", 0, 1),
    "端午": (DRAGON_BOAT, -1, 2),
    "暑假": ("0701", 0, 62),
    "寒假": (SPRING, -21, 16),
    "中秋": (MID_AUTUMN, -1, 2),
    "国庆": ("1001", 0, 7),
    "双十一": ("1111", 0, 1),
    "双11": ("1111", 0, 1),
    "平安夜": ("1224", 0, 1),
    "圣诞": ("1224", 0, 2),
}


class Period(NamedTuple):
    """From `start` up to, but not including, `end`."""

    start: datetime
    end: datetime


def day_of(moment: datetime) -> Period:
    start = moment.replace(hour=0, minute=0, second=0, microsecond=0)
    return Period(start, start + DAY)


def months_from(moment: datetime, months: int) -> datetime:
    """The start of the month that lies `months` after the one of `moment`."""
    year, month = divmod(moment.year * 12 + moment.month - 1 + months, 12)
    return datetime(year, month + 1, 1, tzinfo=moment.tzinfo)


def unit_around(moment: datetime, unit: str) -> Period:
    """The 天, 周, 月 or 年 in which `moment` lies."""
    if unit == "周":
        monday = day_of(moment).start - moment.weekday() * DAY
        return Period(monday, monday + 7 * DAY)
    if unit == "月":
        return Period(months_from(moment, 0), months_from(moment, 1))
    if unit == "年":
        return Period(months_from(moment, 1 - moment.month), months_from(moment, 13 - moment.month))
    return day_of(moment)


def holiday(name: str, year: int, now: datetime) -> Period:
    """Raises `ValueError` for a lunar feast in a year that the table lacks."""
    table, first, last = HOLIDAYS[name]
    dates = table.split()
    place = year - FIRST_LUNAR_YEAR if len(dates) > 1 else 0
    if not 0 <= place < len(dates):
        raise ValueError(year)
    date = datetime(year, int(dates[place][:2]), int(dates[place][2:]), tzinfo=now.tzinfo)
    return Period(date + first * DAY, date + last * DAY)
