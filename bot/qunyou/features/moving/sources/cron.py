"""A cron expression as times that people would say."""

from qunyou.chat.types import UserError

DAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
MOST_TIMES = 4


def in_words(expression: str) -> list[str]:
    """One for each time of day."""
    unusual = UserError(f"时间“{expression[:40]}”换算不过来，请在“提醒和任务”页新建")
    try:
        minutes, hours, dates, months, weekdays = expression.lower().replace("?", "*").split()
        for number, name in enumerate(DAYS):
            weekdays = weekdays.replace(name, str(number))
        clocks = [f"{h:02}:{m:02}" for h in _values(hours, 0, 23) for m in _values(minutes, 0, 59)]
        week = sorted({(day - 1) % 7 for day in _values(weekdays, 0, 7)})
        days = "、".join(map(str, _values(dates, 1, 31)))
        if len(clocks) > MOST_TIMES or (weekdays != "*" and (dates, months) != ("*", "*")):
            raise unusual
        if months != "*":
            every = f"每年{int(months)}月{int(dates)}日"
        elif dates != "*":
            every = f"每月{days}号"
        else:
            every = (
                "每天" if len(week) == 7 else "每周" + "、".join("一二三四五六日"[d] for d in week)
            )
    except ValueError:
        raise unusual from None
    return [f"{every} {clock}" for clock in clocks]


def _values(field: str, low: int, high: int) -> list[int]:
    found: set[int] = set()
    for part in field.split(","):
        span, _, step = part.partition("/")
        first, _, last = (f"{low}-{high}" if span == "*" else span).partition("-")
        start, end = int(first), int(last or (high if step else first))
        end = 7 if high == 7 and start > end == 0 else end  # As in fri-sun.
        if not low <= start <= end <= high:
            raise ValueError
        found.update(range(start, end + 1, int(step or 1)))
    return sorted(found)
