"""Times as people write them (2024-05-01 20:00, 昨天晚上, 上周三, 去年国庆), read as periods.

What leaves out its year, month or week means the latest such time that has begun.
"""

import re
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from qunyou.chat.types import UserError
from qunyou.text.tokens import fold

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
MAX_CHARS = 500
DIGITS = dict(zip("零一二三四五六七八九〇两", (*range(10), 0, 2), strict=True))
N = r"(?:(?<!\d)\d{1,4}|[零一二两三四五六七八九十〇]{1,4})"
ROUGHLY = {"几": (0, 7), "十几": (10, 20), "一两": (1, 2), "两三": (2, 3), "三四": (3, 4)}
ROUGHLY |= {"四五": (4, 5), "五六": (5, 6), "六七": (6, 7), "七八": (7, 8), "八九": (8, 9)}
UNIT = "(?P<unit>分钟|小时|钟头|天|日|周|星期|礼拜|月|年)"
AMOUNT = rf"(?P<n>{'|'.join(ROUGHLY)}|{N}|半)个?(?P<half>半)?个?{UNIT}"
APART = "(?<![之目然])(?:(?<!以)|(?<=所以))"
"""之前天天 and 目前年薪 hold no 前天 or 前年."""
YEAR_NUMBER = r"(?P<year>(?<!\d)(?:\d\d){1,2}|[零〇一二三四五六七八九]{4})"
YEAR = rf"(?:{YEAR_NUMBER}|(?P<ago>[今去明]|{APART}大?前))年的?"
MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
MONTH_NAME = rf"\b(?P<name>{MONTH_NAMES.replace(' ', '|')})"
ISO = r"\d{4}-\d\d-\d\d[t ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:z|[+-]\d\d:?\d\d)"
UNITS = {"分钟": 60, "小时": 3600, "钟头": 3600, "天": 86400, "日": 86400}
UNITS |= dict.fromkeys(("周", "星期", "礼拜"), 7 * 86400) | {"月": 30 * 86400, "年": 365 * 86400}
STEPS = {"大前": -3, "前": -2, "上上": -2, "昨": -1, "去": -1, "上": -1, "明": 1, "下": 1, "后": 2}
DAY_PARTS = {"凌晨": (0, 6), "早上": (5, 11), "早晨": (5, 11), "上午": (6, 12), "中午": (11, 14)}
DAY_PARTS |= {"下午": (12, 19), "傍晚": (17, 20), "晚上": (18, 26), "夜里": (20, 30)}
DAY_PARTS |= {"半夜": (22, 29), "深夜": (22, 29), "白天": (6, 19), "早": (5, 11), "晚": (18, 26)}
DAY_PARTS |= {"夜": (18, 30)}
VAGUE = {"刚才": 1 / 24, "刚刚": 1 / 24, "最近": 7, "近期": 14, "前阵子": 60, "前段时间": 60}
CLOCK = (
    rf"(?P<hour>{N})(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.\d+)?)?"
    rf"|[点时](?:(?P<half>半)|(?P<minutes>{N})分?)?钟?)"
)
TIME_OF_DAY = re.compile(rf"[ t的]*(?P<part>{'|'.join(DAY_PARTS)})? ?(?:{CLOCK})?")
UNTIL = re.compile(r" ?(?:到|至|~|—+|-|to) ?")

Match = re.Match[str]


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


class Found(NamedTuple):
    period: Period
    rest: str
    """The text without the `words` that named the time."""
    words: str


def parse_period(text: str, now: datetime, after: datetime | None = None) -> Period:
    """The period that `text` names, in the zone of `now`. Raises `UserError`.

    With `after`, it ends a range: what it leaves out means the first such time from then on.
    """
    found = find_period(text, now, after)
    if not found or re.search(r"\d", found.rest):
        raise UserError(f"看不懂时间“{text[:40]}”，可以写成 2024-05-01 20:00、昨天晚上、上周三")
    return found.period


def find_period(text: str, now: datetime, after: datetime | None = None) -> Found | None:
    """The first time or range of times that a sentence names."""
    plain = re.sub(r"(?<=[^\x00-\x7f]) +| +(?=[^\x00-\x7f])", "", fold(text[:MAX_CHARS]))
    first = min(_readings(plain, now, after), key=lambda item: (item[0], -item[1]), default=None)
    if not first:
        return None
    begin, end, period = first
    if until := UNTIL.match(plain, end):
        tail = plain[until.end() :]
        # In 昨天8点到10点, the second time lies on the day of the first.
        readings = [item for item in _readings(tail, now, period.start) if item[0] == 0]
        if last := max(readings, key=lambda item: item[1], default=None):
            on_the_hour = last[2].end - last[2].start <= timedelta(hours=1)
            stop = last[2].start if on_the_hour else last[2].end
            if stop <= period.start < stop + DAY / 2:
                stop += DAY / 2
            end, period = until.end() + last[1], Period(period.start, max(stop, period.end))
    elif since := re.match("以来|至今|[以之]后", plain[end:]):
        end, period = end + since.end(), Period(period.start, max(now, period.end))
    return Found(period, f"{plain[:begin]} {plain[end:]}".strip(), plain[begin:end])


def _readings(text: str, now: datetime, day: datetime | None) -> Iterator[tuple[int, int, Period]]:
    """(start, end, period) for each way to read a time into the text."""
    for pattern, read in RULES:
        if not (found := re.search(pattern, text)):
            continue
        try:
            relative = any(found.groupdict().get(name) for name in ("step", "ago"))
            moment = day + AHEAD[read] if day and read in AHEAD and not relative else now
            if day and read is _day_of_month:
                moment = months_from(day, 1 + (read_number(found["day"]) < day.day)) - DAY
            period, end = read(found, moment), found.end()
            if period.end - period.start == DAY and (clock := TIME_OF_DAY.match(text, end)):
                period, end = _within(period, clock), clock.end()
            if read is _today and not day and period.start > now:
                period = Period(period.start - DAY, period.end - DAY)
        except (ValueError, OverflowError):
            continue
        if 1971 <= period.start.year < 3000:
            yield found.start(), end, period


def _within(day: Period, clock: Match) -> Period:
    first, last = DAY_PARTS.get(clock["part"], (0, 24))
    if not clock["hour"]:
        return Period(day.start + timedelta(hours=first), day.start + timedelta(hours=last))
    hour = read_number(clock["hour"])
    minute = 30 if clock["half"] else read_number(clock["minute"] or clock["minutes"] or "0")
    if hour > 24 or minute > 59:
        raise ValueError(clock[0])
    if clock["part"]:
        hour = next(
            (h for h in (hour, hour + 12, hour + 24, hour - 12) if first <= h <= last), hour
        )
    start = day.start + timedelta(hours=hour, minutes=minute, seconds=int(clock["second"] or 0))
    seconds = 1 if clock["second"] else 60 if clock["minute"] or minute else 3600
    return Period(start, start + timedelta(seconds=seconds))


def read_number(text: str) -> int:
    if text.isdigit():
        return int(text)
    if "十" in text:
        tens, _, ones = text.partition("十")
        return 10 * read_number(tens or "1") + read_number(ones or "0")
    return int("".join(str(DIGITS[char]) for char in text))


def _in_year(found: Match, now: datetime, make: Callable[[int], Period]) -> Period:
    given = found.groupdict()
    if given.get("year"):
        year = read_number(given["year"])
        return make(year + 2000 if year < 100 else year)
    if given.get("ago"):
        return make(now.year + STEPS.get(given["ago"], 0))
    return period if (period := make(now.year)).start <= now else make(now.year - 1)


def _date(found: Match, now: datetime) -> Period:
    given = found.groupdict()
    name, day = given.get("name"), given.get("day")
    month = MONTH_NAMES.split().index(name) + 1 if name else read_number(given.get("month") or "1")

    def make(year: int) -> Period:
        start = datetime(year, month, read_number(day or "1"), tzinfo=now.tzinfo)
        return unit_around(start, "天" if day else "月" if name or given.get("month") else "年")

    return _in_year(found, now, make)


def _holiday(found: Match, now: datetime) -> Period:
    return _in_year(found, now, lambda year: holiday(found["name"], year, now))


def _instant(found: Match, now: datetime) -> Period:
    start = datetime.fromisoformat(found[0].upper()).astimezone(now.tzinfo)
    return Period(start, start + timedelta(seconds=1))


def _near_day(found: Match, now: datetime) -> Period:
    return day_of(now + DAY * STEPS.get(found["step"], 0))


def _today(found: Match, now: datetime) -> Period:
    return day_of(now)


def _week(found: Match, now: datetime) -> Period:
    monday = unit_around(now, "周").start + 7 * DAY * STEPS.get(found["step"], 0)
    if not (name := found["day"]):
        return Period(monday, monday + 7 * DAY)
    place = {"末": 5, "日": 6, "天": 6}.get(name) or read_number(name) - 1
    start = monday + place * DAY
    if not found["step"] and start > now:
        start -= 7 * DAY
    return Period(start, start + DAY * (2 if name == "末" else 1))


def _month(found: Match, now: datetime) -> Period:
    start = months_from(now, STEPS.get(found["step"], 0))
    return (
        day_of(start.replace(day=read_number(found["day"])))
        if found["day"]
        else unit_around(start, "月")
    )


def _day_of_month(found: Match, now: datetime) -> Period:
    day = read_number(found["day"])
    return day_of(months_from(now, -(day > now.day)).replace(day=day))


def _length(found: Match) -> timedelta:
    number = found["n"]
    amount = 0.5 if number == "半" else max(ROUGHLY.get(number) or [read_number(number)])
    return timedelta(seconds=(amount + 0.5 * bool(found["half"])) * UNITS[found["unit"]])


def _ago(found: Match, now: datetime) -> Period:
    """The further back, the less exactly it is meant."""
    length, unit = _length(found), timedelta(seconds=UNITS[found["unit"]])
    if found["n"] in ROUGHLY:
        least = ROUGHLY[found["n"]][0] * unit
        return Period(now - length - unit / 2, min(now, now - least + unit / 2))
    if unit == DAY:
        return day_of(now - length)
    slack = max(min(unit, length) / 2, timedelta(minutes=5))
    return Period(now - length - slack, min(now, now - length + slack))


def _last(found: Match, now: datetime) -> Period:
    # 前两天 means "the other day", not the last 48 hours.
    return Period(now - (7 * DAY if found[0] == "前两天" else _length(found)), now)


def _vague(found: Match, now: datetime) -> Period:
    return Period(now - DAY * VAGUE[found[0]], now)


AHEAD: dict[Callable[[Match, datetime], Period], timedelta] = {
    _today: 0 * DAY,
    _week: 6 * DAY,
    _date: 364 * DAY,
}
"""From this long after a range's start, the latest such time is the first one in the range."""
RULES: tuple[tuple[str, Callable[[Match, datetime], Period]], ...] = (
    (ISO, _instant),
    (r"(?<!\d)(?P<year>\d{4})[-/.](?P<month>\d\d?)(?:[-/.](?P<day>\d\d?))?(?!\d)", _date),
    (r"(?<!\d)(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)(?!\d)", _date),
    (r"(?<![\d/.:-])(?P<month>\d\d?)[-/](?P<day>\d\d?)(?![\d/.:点时-])", _date),
    (rf"(?:{YEAR})?(?P<month>{N})月份?(?:(?P<day>{N})[日号]?)?", _date),
    (rf"{YEAR}(?!{N}月)", _date),
    (r"(?:^|\bin )(?P<year>(?:19|20)\d\d)(?![-/.\w])", _date),
    (rf"{MONTH_NAME}(?: (?P<day>\d\d?)(?:st|nd|rd|th)?)?,? (?P<year>\d{{4}})", _date),
    (rf"\b(?P<day>\d\d?)(?:st|nd|rd|th)? (?:of )?{MONTH_NAME}(?:,? (?P<year>\d{{4}}))?", _date),
    (rf"\bin {MONTH_NAME}\b(?!,? \d)", _date),
    (rf"(?:{YEAR})?(?P<name>{'|'.join(HOLIDAYS)})节?", _holiday),
    (rf"(?P<step>[昨今明]|{APART}(?:大?前|后))(?:[天日儿]|(?<=[昨今明])(?=[早晚夜]))", _near_day),
    (r"(?P<step>上上|上|这|本|下)个?(?:周|星期|礼拜)(?P<day>[一二三四五六日天末1-7])?", _week),
    (r"(?P<step>)(?:周|星期|礼拜)(?P<day>[一二三四五六日天末1-7])", _week),
    (rf"(?P<step>上上|上|这|本|下)个?月(?:(?P<day>{N})[日号])?", _month),
    (rf"^(?P<day>{N})[日号](?=$|[到至~\d]|{'|'.join(DAY_PARTS)})", _day_of_month),
    (rf"{AMOUNT}[以之]?前", _ago),
    (rf"(?:最近|过去|近|这|前)的?{AMOUNT}", _last),
    (rf"{AMOUNT}(?:[以之]?内|以来)", _last),
    (r"^(?P<n>\d{1,3})个?(?P<half>)(?P<unit>分钟|小时|天|周)$", _last),
    ("|".join(VAGUE), _vague),
    (r"^(?:现在|now)$", lambda _, now: Period(now, now + timedelta(seconds=1))),
    (rf"(?={'|'.join(p for p in DAY_PARTS if len(p) > 1)}|(?<![\d:])\d\d?[:点]|^{N}点)", _today),
)
