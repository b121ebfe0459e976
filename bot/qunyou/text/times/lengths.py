"""Lengths of time: 一个半小时, 两三天."""

from datetime import datetime, timedelta

from qunyou.text.times.calendar import MONTHS, months_later
from qunyou.text.times.numbers import N, read_number

SECONDS = {"秒钟": 1, "秒": 1, "分钟": 60, "刻钟": 900, "小时": 3600, "钟头": 3600}
SECONDS |= {"天": 86400, "日": 86400} | dict.fromkeys(("周", "星期", "礼拜"), 7 * 86400)
SECONDS |= {"月": 30 * 86400, "年": 365 * 86400}
ROUGHLY = {"几": (0, 7), "十几": (10, 20), "一两": (1, 2), "两三": (2, 3), "三四": (3, 4)}
ROUGHLY |= {"四五": (4, 5), "五六": (5, 6), "六七": (6, 7), "七八": (7, 8), "八九": (8, 9)}
LENGTH = (
    rf"(?P<n>{'|'.join(ROUGHLY)}|(?<![\d.])\d{{1,5}}(?:\.\d+)?|{N}|半)个?(?P<half>半)?个?"
    rf"(?P<unit>{'|'.join(SECONDS)})"
)


def amount(number: str, half: str | None = None) -> float:
    """Of a rough number, the most that it can mean."""
    if number in ROUGHLY:
        return ROUGHLY[number][1]
    whole = 0.5 if number == "半" else float(number) if "." in number else read_number(number)
    return whole + 0.5 * bool(half)


def shifted(moment: datetime, count: float, unit: str) -> datetime:
    """Whole months and days go by the calendar, and less by the time that really passes."""
    if unit in MONTHS and (months := count * MONTHS[unit]) == int(months):
        return months_later(moment, int(months))
    if SECONDS[unit] >= 86400:
        return moment + timedelta(seconds=count * SECONDS[unit])
    return datetime.fromtimestamp(moment.timestamp() + count * SECONDS[unit], moment.tzinfo)
