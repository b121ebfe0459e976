"""Times to come, as people say them: 半小时后, 明早八点, 农历八月十五, 每两周的周五下午三点.

What leaves out its day, week or half of the day means the first such time that is still ahead.
"""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

from qunyou.chat.types import UserError
from qunyou.text.times.calendar import DAY, Period, days_from, unit_around
from qunyou.text.times.clock import CLOCK, ISO, since_midnight
from qunyou.text.times.dates import STEPS, Date, dates_in, narrowed, standard
from qunyou.text.times.lengths import LENGTH, ROUGHLY, SECONDS, amount, shifted
from qunyou.text.times.numbers import N, read_number
from qunyou.text.times.parts import WEEKDAY, WEEKDAYS, Match
from qunyou.text.tokens import fold

MAX_CHARS = 60
MAX_DAYS = 4 * 366
LEAST_INTERVAL = timedelta(minutes=30)
USUAL_HOURS = {"凌晨": 5, "清晨": 6, "中午": 12, "下午": 15, "傍晚": 18, "晚上": 20, "晚": 20}
USUAL_HOURS |= {"早上": 8, "早晨": 8, "早": 8, "夜": 22, "夜里": 22, "深夜": 23, "半夜": 24}
SPELLINGS = (
    ("个?(?:星期|礼拜)", "周"),
    (r"(?<=[明后今]天)一大?早上?", "早上"),
    (rf"^({N})日(?=[以之]?后)", r"\1天"),
    (r"min(?:ute)?s?", "分钟"),
    (r"^([^点时]*(?:小时[^点时]*)?)分(?=[以之]?后$|$)", r"\1分钟"),
    (r"(?:\s|的(?:时候)?|左右)+", " "),
    (r"(?<!\d) | (?!\d)|^在|[ ,]+$", ""),
    ("^(?:天天|每日|每(?=[早晚]))", "每天"),
    # Though 每隔两天 is commonly every second day too.
    ("^每?隔[一1]?个?(?=[天日周月])", "每2"),
    ("^每逢|^每隔|^每个(?!半|小时|钟头)", "每"),
    ("^每?(?=工作日)", "每周"),
)
EVERY = re.compile(rf"每(?P<stride>{N})?个?(?P<unit>[天日周月年])?")
SEVERAL_WEEKDAYS = re.compile(
    rf"(?P<step>下下|下|这|本)?(?:周?(?:工作日|周末)|(?:周|(?<=周))"
    rf"(?:末|{WEEKDAY}(?:(?:[、,和到至~-]周?|周){WEEKDAY}|(?!二十)[{WEEKDAYS}](?![点时]))*))"
)
SEVERAL_DAYS = re.compile(rf"{N}[日号]?(?:[、,和]{N}[日号]?(?![点时:]))+")
EXAMPLES = "可以写成 20分钟后、明早八点、2030-05-01 20:00、农历八月十五、每周五 17:00"


class Schedule(NamedTuple):
    due: datetime
    repeat: str = ""
    """How it recurs, in words that `following` reads back; empty for once."""


class Days(NamedTuple):
    """The days that a phrase begins by naming."""

    end: int
    date: Date
    stride: int = 0
    """It recurs after so many of the date's units."""


def parse_schedule(text: str, now: datetime) -> Schedule:
    """The first time after `now` that all of `text` names, in its zone. Raises `UserError`."""
    schedule = _parse(text, now, None)
    if not now < schedule.due <= now + MAX_DAYS * DAY:
        raise _out_of_reach(now)
    return schedule


def following(repeat: str, due: datetime, now: datetime) -> datetime:
    """The next time of a recurring schedule. Those that were missed are skipped."""
    if step := _interval(repeat):
        if step % DAY:
            passed = (now.timestamp() - due.timestamp()) // step.total_seconds() + 1
            return shifted(due, max(passed, 1) * step.total_seconds(), "秒")
        return due + step * max((now - due) // step + 1, 1)
    return _parse(repeat, max(now, due), due).due


def is_timely(repeat: str, due: datetime, now: datetime, patience: float) -> bool:
    """Whether `due`, or a repeat that has come since, is worth making up for.

    It must be at most `patience` seconds old, and nearer than the next one.
    """
    if repeat:
        patience = min(patience, following(repeat, due, now).timestamp() - now.timestamp())
    since = shifted(now, -patience, "秒")
    if due.timestamp() >= since.timestamp():
        return True
    return bool(repeat) and following(repeat, due, since).timestamp() <= now.timestamp()


def spell(moment: datetime, now: datetime) -> str:
    year = "" if moment.year == now.year else f"{moment.year}年"
    return f"{year}{moment.month}月{moment.day}日（周{WEEKDAYS[moment.weekday()]}）{moment:%H:%M}"


def _parse(text: str, now: datetime, last: datetime | None) -> Schedule:
    plain = standard(fold(text[:200])).strip()
    for pattern, replacement in SPELLINGS:
        plain = re.sub(pattern, replacement, plain)
    try:
        schedule = _read(plain, now, last) if 0 < len(plain) <= MAX_CHARS else None
    except (ValueError, OverflowError, OSError):
        schedule = None
    if not schedule:
        raise UserError(f"看不懂时间“{text[:40]}”，{EXAMPLES}")
    return schedule


def _read(text: str, now: datetime, last: datetime | None) -> Schedule | None:
    if re.fullmatch(ISO, text):
        return Schedule(datetime.fromisoformat(text.upper()).astimezone(now.tzinfo))
    if step := _interval(text):
        if step < LEAST_INTERVAL:
            raise UserError(f"重复提醒至少要间隔 {LEAST_INTERVAL.seconds // 60} 分钟")
        unit = next(u for u in ("天", "小时", "分钟") if not step.total_seconds() % SECONDS[u])
        count = int(step.total_seconds() / SECONDS[unit])
        return Schedule(shifted(now, count, unit), f"每{count}{unit}")
    if later := _later(re.sub("^再?过|[以之]?后$", "", text), now):
        return Schedule(later)
    for days in sorted(_days(text, now), key=lambda days: -days.end):
        if clock := CLOCK.fullmatch(text, days.end):
            return _first(text[: days.end], days, clock, now, last)
    return None


def _lengths(text: str) -> list[tuple[float, str]]:
    """The parts of 1小时20分钟; none for anything else, such as the date 3月5日."""
    parts = list(re.finditer(LENGTH, text))
    whole = "".join(part[0] for part in parts) == text
    if not whole or re.search(r"[^个半]月|[^半]日$|\d{4}年", text):
        return []
    exact = (part for part in parts if part["n"] not in ROUGHLY)
    found = [(amount(part["n"], part["half"]), part["unit"]) for part in exact]
    return found if len(found) == len(parts) else []


def _later(text: str, now: datetime) -> datetime | None:
    moment = now
    for count, unit in _lengths(text):
        moment = shifted(moment, count, unit)
    return None if moment is now else moment


def _interval(text: str) -> timedelta | None:
    """Of a phrase such as 每两小时 or 每3天, which names no time of day."""
    lengths = _lengths(re.sub("^个?(?=小时|钟头|分钟)", "1", text[1:])) if text[:1] == "每" else []
    if not lengths or any(unit in "月年" for _, unit in lengths):
        return None
    return timedelta(minutes=max(1, round(sum(n * SECONDS[unit] for n, unit in lengths) / 60)))


def _days(text: str, now: datetime) -> Iterator[Days]:
    if every := EVERY.match(text):
        yield from _recurring(every, text)
        return
    yield Days(0, Date("天", None))
    yield from (Days(end, date) for at, end, date in dates_in(text, now, "once") if not at)
    if (found := re.match("(.+?[天周月年])[以之]?后", text)) and (later := _later(found[1], now)):
        yield Days(found.end(), Date("天", unit_around(later, "天")))
    if (found := SEVERAL_WEEKDAYS.match(text)) and "末" in found[0]:
        week = unit_around(now, "周", STEPS.get(found["step"], 0)) if found["step"] else None
        yield Days(found.end(), Date("周", week, (partial(_weekdays, found[0]),)))


def _recurring(every: Match, text: str) -> Iterator[Days]:
    stride, at = read_number(every["stride"] or "1"), every.end()
    unit = (every["unit"] or "").replace("日", "天")
    if not (unit and stride):
        return
    if unit == "周":
        if found := SEVERAL_WEEKDAYS.match(text, at):
            days = Date(unit, None, (partial(_weekdays, found[0]),))
            yield from [] if found["step"] else [Days(found.end(), days, stride)]
    elif unit == "月" and (found := SEVERAL_DAYS.match(text, at)):
        each = [
            narrowed(Date(unit, None), unit, n, 0, "repeat")[1] for n in re.findall(N, found[0])
        ]

        def all_of(month: Period) -> list[Period]:
            return sorted({day for date in each for day in date.periods(month.start, [0])})

        yield Days(found.end(), Date(unit, None, (all_of,)), stride)
    else:
        yield Days(*narrowed(Date(unit, None), unit, text, at, "repeat"), stride)


def _weekdays(words: str, week: Period) -> list[Period]:
    names = re.sub("周?末", "67", words.replace("工作日", "1-5")).replace("天", "日")
    digits = names.replace("周", "").translate(str.maketrans(WEEKDAYS, "1234567"))
    wanted = {int(digit) - 1 for digit in digits if digit.isdigit()}
    for first, last in re.findall(r"(\d)(?=[到至~-](\d))", digits):
        wanted.update((int(first) - 1 + n) % 7 for n in range((int(last) - int(first)) % 7))
    return [days_from(week.start + number * DAY) for number in sorted(wanted)]


def _first(words: str, days: Days, clock: Match, now: datetime, last: datetime | None) -> Schedule:
    """`last` is when it last recurred, from which its stride is counted."""
    date, stride = days.date, days.stride
    # To someone still up in the small hours, 明早 is the coming morning.
    if (
        words in ("明", "明天", "明日")
        and now.hour < 4
        and (clock["part"] or "")[:1] in ("早", "上")
    ):
        date = Date("天", unit_around(now, "天"))
    around, shifts = now, range(-1, 9 if date.unit == "年" else 50)
    if last and stride > 1:
        around = last - _clocks(clock, today=False)[0]
        shifts = range(0, (now - around).days + stride * 50, stride)
    possible = False
    for day in date.periods(around, shifts):
        if day.end - day.start > DAY and "末" not in words:
            raise UserError(f"“{words}”不止一天，请说出具体的日子")
        possible, today = True, not stride and day.start.date() == now.date()
        if day.start < now - DAY and not (stride or clock["part"]):
            continue
        for offset in _clocks(clock, today=today):
            if (due := day.start + offset).timestamp() > now.timestamp():
                # A time past midnight keeps its word, or it would be read back a day early.
                late = "晚上" if offset >= DAY else ""
                return Schedule(due, f"{words.strip()} {late}{due:%H:%M}" if stride else "")
    if not possible:
        raise ValueError(words)
    raise _out_of_reach(now)


def _clocks(clock: Match, *, today: bool) -> list[timedelta]:
    """What the time of day may mean, earliest first."""
    if not clock["hour"]:
        return [timedelta(hours=USUAL_HOURS.get(clock["part"], 9))]
    said, hour = since_midnight(clock), read_number(clock["hour"])
    if clock["part"] or clock["minute"] or not 0 < hour <= 12:
        return [said]
    return [said, said + DAY / 2] if today else [said + DAY / 2 if hour <= 5 else said]


def _out_of_reach(now: datetime) -> UserError:
    return UserError(f"这个时间已经过了，或者在四年以后。现在是 {spell(now, now)}")
