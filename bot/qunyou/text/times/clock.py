"""The time of day: 下午, 八点半, 20:00."""

import re
from datetime import timedelta

from qunyou.text.times.numbers import BELOW_100, read_number

DAY_PARTS = {"凌晨": (0, 6), "清晨": (4, 8), "早上": (5, 11), "早晨": (5, 11), "上午": (6, 12)}
DAY_PARTS |= {"中午": (11, 14), "下午": (12, 19), "傍晚": (17, 20), "晚上": (18, 26)}
DAY_PARTS |= {"夜里": (20, 30), "半夜": (22, 29), "深夜": (22, 29), "白天": (6, 19)}
DAY_PARTS |= {"早": (5, 11), "晚": (18, 26), "夜": (18, 30)}
"""The hours that each covers. Those past 24 are the small hours of the next day."""
QUARTERS = {"一刻": 15, "半": 30, "三刻": 45}
NUMBER = rf"(?:\d\d?(?!\d)|{BELOW_100}|零)"
ISO = r"\d{4}-\d\d-\d\d[t ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:z|[+-]\d\d:?\d\d)"
"""A moment with its zone."""
CLOCK = re.compile(
    rf"[ t的]*(?P<part>{'|'.join(DAY_PARTS)})? ?(?:(?P<hour>{NUMBER})"
    r"(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.\d+)?)?"
    rf"|[点时](?:(?P<quarter>{'|'.join(QUARTERS)})|(?P<minutes>{NUMBER})分?)?[钟整]?))?"
)


def since_midnight(clock: re.Match[str]) -> timedelta:
    """Of a clock that has an hour. Raises `ValueError`."""
    hour, second = read_number(clock["hour"]), int(clock["second"] or 0)
    minute = QUARTERS.get(clock["quarter"]) or read_number(
        clock["minute"] or clock["minutes"] or "0"
    )
    if hour > 24 or max(minute, second) > 59:
        raise ValueError(clock[0])
    if clock["part"]:
        first, last = DAY_PARTS[clock["part"]]
        last += 3 * (last > 24)
        options = (hour, hour + 12, hour + 24, hour - 12)
        hour = next((option for option in options if first <= option <= last), hour)
    return timedelta(hours=hour, minutes=minute, seconds=second)
