"""Times to come, as people say them: 半小时后, 明早八点, 每周五下午三点.

What leaves out its day, week or half of the day means the first such time that is still ahead.
"""

import re
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from qunyou.chat.types import UserError
from qunyou.text.times import DAY, DAY_PARTS, ISO, STEPS, UNITS, N, months_from, read_number
from qunyou.text.tokens import fold

MAX_CHARS = 60
MAX_DAYS = 4 * 366
LEAST_INTERVAL = timedelta(minutes=30)
WEEKDAYS = "一二三四五六日"
WEEKDAY = r"[一二三四五六日天1-7]"
MORE_WEEKDAYS = rf"(?:[、,和到至~-]周?|周){WEEKDAY}|(?!二十)[{WEEKDAYS}]"
SECONDS = {"秒钟": 1, "秒": 1, "刻钟": 900, **UNITS, "分": 60}
AMOUNT = rf"(\d{{1,5}}(?:\.\d+)?|{N}|半|)个?(半)?个?({'|'.join(SECONDS)})"
HOUR = r"[01]?\d|2[0-4]|二十[一二三四]?|十[一二三四五六七八九]?|[零一二两三四五六七八九]"
USUAL_HOURS = {"凌晨": 5, "中午": 12, "下午": 15, "傍晚": 18, "晚上": 20, "晚": 20}
USUAL_HOURS |= {"早上": 8, "早晨": 8, "早": 8, "夜里": 22, "深夜": 23, "半夜": 24}
CLOCK = (
    rf"[ t]?(?P<part>{'|'.join(DAY_PARTS)})?(?:(?P<hour>{HOUR})(?:(?P<exact>:)(?P<minute>\d\d)"
    rf"(?::(?P<second>\d\d))?|[点时](?:(?P<quarter>半|一刻|三刻)|(?P<minutes>{N})分?)?[钟整]?))?"
)
SPELLINGS = (
    ("个?(?:星期|礼拜)", "周"),
    # A weekday beside a date, as the clock in the prompt and `spell` have it, adds nothing.
    (rf"\(周{WEEKDAY}\)|(?:(?<=[-/]\d\d)|(?<=\d[日号])) ?周[{WEEKDAYS}天]", " "),
    (r"(?<=[明后今]天)一大?早上?", "早上"),
    (r"min(?:ute)?s?", "分钟"),
    (r"(?:\s|的(?:时候)?|左右)+", " "),
    (r"(?<!\d) | (?!\d)|^在|[ ,]+$", ""),
)
EXAMPLES = "可以写成 20分钟后、明早八点、2030-05-01 20:00、每周五 17:00"

Match = re.Match[str]
Days = Callable[[date], bool]


class Schedule(NamedTuple):
    due: datetime
    repeat: str = ""
    """How it recurs, in words that `parse_schedule` reads back; empty for once."""


def parse_schedule(text: str, now: datetime) -> Schedule:
    """The first time after `now` that `text` names, in the zone of `now`. Raises `UserError`."""
    plain = fold(text[:200]).strip()
    for pattern, replacement in SPELLINGS:
        plain = re.sub(pattern, replacement, plain)
    try:
        schedule = _read(plain, now) if 0 < len(plain) <= MAX_CHARS else None
    except (ValueError, OverflowError):
        schedule = None
    if not schedule:
        raise UserError(f"看不懂时间“{text[:40]}”，{EXAMPLES}")
    if not now < schedule.due <= now + MAX_DAYS * DAY:
        raise _out_of_reach(now)
    return schedule


def following(repeat: str, due: datetime, now: datetime) -> datetime:
    """The next time of a recurring schedule. Those that were missed are skipped."""
    if step := _interval(repeat):
        return due + step * ((now - due) // step + 1)
    return parse_schedule(repeat, now).due


def spell(moment: datetime, now: datetime) -> str:
    year = "" if moment.year == now.year else f"{moment.year}年"
    return f"{year}{moment.month}月{moment.day}日（周{WEEKDAYS[moment.weekday()]}）{moment:%H:%M}"


def _read(text: str, now: datetime) -> Schedule | None:
    if re.fullmatch(ISO, text):
        return Schedule(datetime.fromisoformat(text.upper()).astimezone(now.tzinfo))
    if step := _interval(text):
        if step < LEAST_INTERVAL:
            raise UserError(f"重复提醒至少要间隔 {LEAST_INTERVAL.seconds // 60} 分钟")
        units = {name: timedelta(seconds=SECONDS[name]) for name in ("天", "小时", "分钟")}
        unit = next(name for name, length in units.items() if not step % length)
        return Schedule(now + step, f"每{step // units[unit]}{unit}")
    if length := _length(re.sub("^再?过|[以之]?后$", "", text)):
        return Schedule(datetime.fromtimestamp(now.timestamp() + length, now.tzinfo))
    for pattern, read in RULES:
        if found := re.fullmatch(pattern + CLOCK, text):
            return _first(found, *read(found, now), now)
    return None


def _interval(text: str) -> timedelta | None:
    found = re.fullmatch(r"每隔?(.*(?:[分时秒]|钟头?)|.+[天周])", text)
    length = _length(found[1]) if found else 0
    return timedelta(minutes=max(1, round(length / 60))) if length else None


def _length(text: str) -> float:
    """The seconds in 一个半小时 or 1小时20分钟; 0 for anything else."""
    parts = list(re.finditer(AMOUNT, text))
    if "".join(part[0] for part in parts) != text or not all(part[1] for part in parts[1:]):
        return 0
    if re.search(r"月.|\d日$|^周.", text):  # a date or a weekday
        return 0
    return sum((_amount(part[1]) + 0.5 * bool(part[2])) * SECONDS[part[3]] for part in parts)


def _amount(text: str) -> float:
    return 0.5 if text == "半" else float(text) if "." in text else read_number(text or "1")


def _first(found: Match, days: Days, repeat: str, now: datetime) -> Schedule:
    start = now.date() - DAY * (not repeat or bool(found["part"]))
    for day in filter(days, (start + DAY * count for count in range(MAX_DAYS))):
        for clock in _clocks(found, today=not repeat and day == now.date()):
            if (due := datetime.combine(day, time(), now.tzinfo) + clock) > now:
                # A time past midnight keeps its word, or it would be read back a day early.
                late = "晚上" if clock >= DAY else ""
                return Schedule(due, repeat and f"{repeat} {late}{due:%H:%M}")
    raise _out_of_reach(now)


def _clocks(found: Match, *, today: bool) -> list[timedelta]:
    """What the time of day may mean, earliest first."""
    part = found["part"]
    if not found["hour"]:
        return [timedelta(hours=USUAL_HOURS.get(part, 9))]
    hour = read_number(found["hour"])
    quarter = {"一刻": 15, "半": 30, "三刻": 45}.get(found["quarter"])
    minute = quarter or read_number(found["minute"] or found["minutes"] or "0")
    second = int(found["second"] or 0)
    if max(minute, second) > 59:
        raise ValueError(found[0])
    if part:
        first, last = DAY_PARTS[part]
        options = (hour, hour + 12, hour + 24, hour - 12)
        hours = [next((h for h in options if first <= h <= last + 3 * (last > 24)), hour)]
    elif found["exact"] or not 0 < hour <= 12:
        hours = [hour]
    elif today:
        hours = [hour, hour + 12]
    else:
        hours = [hour + 12 if hour <= 5 else hour]
    return [timedelta(hours=h, minutes=minute, seconds=second) for h in hours]


def _near_day(found: Match, now: datetime) -> tuple[Days, str]:
    step = 3 if found["step"] == "大后" else STEPS.get(found["step"], 0)
    # To someone still up in the small hours, 明早 is the coming morning.
    if step == 1 and now.hour < 4 and (found["part"] or "").startswith(("早", "上")):
        step = 0
    return (now.date() + DAY * step).__eq__, ""


def _days_later(found: Match, now: datetime) -> tuple[Days, str]:
    return (now + timedelta(seconds=_length(found["length"]))).date().__eq__, ""


def _weekly(found: Match, now: datetime) -> tuple[Days, str]:
    names = re.sub("工作日", "1-5", found["days"]).replace("周末", "67").replace("天", "日")
    digits = names.replace("周", "").translate(str.maketrans(WEEKDAYS, "1234567"))
    wanted = {int(digit) for digit in digits if digit.isdigit()}
    for first, last in re.findall(r"(\d)[到至~-](\d)", digits):
        wanted.update(range(int(first), int(last)))
    step = found["step"] or ""
    if step.startswith("每") or (found["days"] == "工作日" and not step):
        words = "".join(WEEKDAYS[number - 1] for number in sorted(wanted))
        return lambda day: day.isoweekday() in wanted, f"每周{words}"
    monday = now.date() + DAY * (7 * step.count("下") - now.weekday())
    span = 7 if step else 14
    return lambda day: day.isoweekday() in wanted and 0 <= (day - monday).days < span, ""


def _monthly(found: Match, now: datetime) -> tuple[Days, str]:
    """In a shorter month, a recurring 31号 falls on the last day."""
    number, step = read_number(found["day"] or "31"), found["step"] or ""
    if not 1 <= number <= 31:
        raise ValueError(found[0])
    shortens = step == "每" or not found["day"]
    month = months_from(now, step.count("下")).date() if step not in ("", "每") else None

    def matches(day: date) -> bool:
        fits = day.day == number or (shortens and day.day < number and (day + DAY).day == 1)
        return fits and month in (None, day.replace(day=1))

    return matches, f"每月{number}号" if step == "每" else ""


def _yearly(found: Match, now: datetime) -> tuple[Days, str]:
    month, number, word = read_number(found["month"]), read_number(found["day"]), found["year"]
    date(2000, month, number)
    if word in (None, "每"):
        repeat = f"每年{month}月{number}日" if word else ""
        return lambda day: (day.month, day.day) == (month, number), repeat
    year = int(word) if word.isdigit() else now.year + STEPS.get(word, 0)
    return date(year, month, number).__eq__, ""


def _out_of_reach(now: datetime) -> UserError:
    return UserError(f"这个时间已经过了，或者在四年以后。现在是 {spell(now, now)}")


RULES: tuple[tuple[str, Callable[[Match, datetime], tuple[Days, str]]], ...] = (
    (r"(?P<step>大后|后|明|今|昨|前)[天日]?", _near_day),
    (r"(?:每[天日]|天天|每(?=[早晚]))", lambda found, now: (lambda day: True, "每天")),
    (rf"(?P<length>{N}[天周])[以之]?后", _days_later),
    (
        r"(?P<step>每|下下|下|这|本)?[个逢]?"
        rf"(?P<days>工作日|周末|周{WEEKDAY}(?:{MORE_WEEKDAYS})*)",
        _weekly,
    ),
    (
        rf"(?:(?P<year>\d{{4}}|[每今明后])[年/.-])?(?P<month>{N})[月/.-](?P<day>{N})[日号]?",
        _yearly,
    ),
    (
        r"(?:(?P<step>每|下下|下|这|本)个?月)?"
        rf"(?:(?P<day>{N})[日号]|月?[底末]|最后一天)",
        _monthly,
    ),
    ("", lambda found, now: (lambda day: True, "")),
)
