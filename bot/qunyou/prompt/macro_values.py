"""What macros reckon: sums, comparisons, dice and clocks."""

import json
import operator
import random
import re
from datetime import datetime, timedelta, timezone
from typing import Any

NUMBER = re.compile(r"\s*[-+]?\d{1,15}(\.\d+)?\s*")
ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
CLOCKS = {
    "time": "HH:mm",
    "isotime": "HH:mm",
    "date": "YYYY年M月D日",
    "isodate": "YYYY-MM-DD",
    "weekday": "dddd",
}


def is_true(text: str) -> bool:
    return text.strip().lower() not in ("", "false", "off", "no", "0")


def compared(left: str, sign: str, right: str) -> bool:
    """Equality is that of texts, and order that of numbers."""
    if sign not in ORDERS:
        return (left == right) == (sign == "==")
    numbers = NUMBER.fullmatch(left := left or "0") and NUMBER.fullmatch(right)
    return bool(numbers and ORDERS[sign](float(left), float(right)))


def in_zone(now: datetime, zone: str) -> datetime:
    """`UTC+8` or `UTC-3:30`. Anything else means local time."""
    if not (found := re.search(r"(?i)UTC\s*([-+])(1[0-4]|0?\d)(?::([0-5]\d))?\s*$", zone)):
        return now
    offset = timedelta(hours=int(found[2]), minutes=int(found[3] or 0))
    return now.astimezone(timezone(offset if found[1] == "+" else -offset))


def shown(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)


def added(old: Any, given: str) -> Any:
    terms = (shown(old) or "0", given)
    if all(map(NUMBER.fullmatch, terms)):
        total = round(sum(map(float, terms)), 10)
        return int(total) if total.is_integer() else total
    if isinstance(old, str) and old.startswith("["):
        try:
            old = json.loads(old)
        except (ValueError, RecursionError):
            return old + given
    return [*old, given] if isinstance(old, list) else shown(old) + given


def roll(formula: str) -> tuple[int, str]:
    """How many dice, and their total."""
    found = re.fullmatch(
        r"(?:(\d{0,3})d)?(\d{1,9})([-+]\d{1,9})?", "".join(formula.lower().split())
    )
    if not found or not int(found[2]):
        return 0, ""
    dice = [random.randint(1, int(found[2])) for _ in range(int(found[1] or 1))]
    return len(dice), str(sum(dice) + int(found[3] or 0))


def moment(now: datetime, layout: str) -> str:
    """The common tokens of moment.js, in Chinese."""
    day = "一二三四五六日"[now.weekday()]
    numbers = {"M": now.month, "D": now.day, "H": now.hour, "h": now.hour % 12 or 12}
    numbers |= {"m": now.minute, "s": now.second}
    tokens = {"YYYY": str(now.year), "YY": f"{now:%y}", "dddd": f"星期{day}", "ddd": f"周{day}"}
    tokens |= dict.fromkeys(("MMMM", "MMM"), f"{now.month}月")
    tokens |= dict.fromkeys("Aa", "上午" if now.hour < 12 else "下午")
    tokens |= {key * 2: f"{number:02}" for key, number in numbers.items()}
    tokens |= {key: str(number) for key, number in numbers.items()}
    pattern = r"\[[^][]*\]|" + "|".join(tokens)
    return re.sub(pattern, lambda found: tokens.get(found[0], found[0][1:-1]), layout)
