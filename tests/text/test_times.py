from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qunyou.chat.types import UserError
from qunyou.text.times import find_period, parse_period

FRIDAY = datetime(2025, 3, 14, 15, 30, tzinfo=ZoneInfo("Asia/Shanghai"))


@pytest.mark.parametrize(
    ("text", "start", "end"),
    [
        ("2024-05-01", "2024-05-01 00:00", "2024-05-02 00:00"),
        ("２０２４／５／１　２０：００", "2024-05-01 20:00", "2024-05-01 20:01"),
        ("2024-05-01T12:00:00Z", "2024-05-01 20:00", "2024-05-01 20:00"),
        ("2024-05-01T12:00:00", "2024-05-01 12:00", "2024-05-01 12:00"),
        ("2024年5月", "2024-05-01 00:00", "2024-06-01 00:00"),
        ("3月20号", "2024-03-20 00:00", "2024-03-21 00:00"),
        ("on 7 July, 2023", "2023-07-07 00:00", "2023-07-08 00:00"),
        ("昨天晚上", "2025-03-13 18:00", "2025-03-14 02:00"),
        ("昨晚8点", "2025-03-13 20:00", "2025-03-13 21:00"),
        ("今天下午三点半", "2025-03-14 15:30", "2025-03-14 15:31"),
        ("晚上8点到10点", "2025-03-13 20:00", "2025-03-13 22:00"),
        ("上周三", "2025-03-05 00:00", "2025-03-06 00:00"),
        ("周末", "2025-03-08 00:00", "2025-03-10 00:00"),
        ("上周以来", "2025-03-03 00:00", "2025-03-14 15:30"),
        ("上个月", "2025-02-01 00:00", "2025-03-01 00:00"),
        ("三天前", "2025-03-11 00:00", "2025-03-12 00:00"),
        ("一个半小时前", "2025-03-14 13:30", "2025-03-14 14:30"),
        ("最近两小时", "2025-03-14 13:30", "2025-03-14 15:30"),
        ("去年国庆", "2024-10-01 00:00", "2024-10-08 00:00"),
        ("春节", "2025-01-28 00:00", "2025-02-05 00:00"),
        ("两三天前", "2025-03-11 03:30", "2025-03-13 03:30"),
        ("十几天前", "2025-02-22 03:30", "2025-03-05 03:30"),
        ("大前年", "2022-01-01 00:00", "2023-01-01 00:00"),
        ("昨夜", "2025-03-13 18:00", "2025-03-14 06:00"),
        ("20号晚上", "2025-02-20 18:00", "2025-02-21 02:00"),
        ("上周一到周五", "2025-03-03 00:00", "2025-03-08 00:00"),
        ("上周一到这周二", "2025-03-03 00:00", "2025-03-12 00:00"),
        ("1月1号到31号", "2025-01-01 00:00", "2025-02-01 00:00"),
        ("2月1日到2日", "2025-02-01 00:00", "2025-02-03 00:00"),
        ("2月27日到2日", "2025-02-27 00:00", "2025-03-03 00:00"),
        ("去年1月到2月", "2024-01-01 00:00", "2024-03-01 00:00"),
        ("5月1日到5月3日", "2024-05-01 00:00", "2024-05-04 00:00"),
    ],
)
def test_reads_a_period(text, start, end):
    assert [f"{edge:%Y-%m-%d %H:%M}" for edge in parse_period(text, FRIDAY)] == [start, end]


@pytest.mark.parametrize("text", ["", "猴年马月", "2024-13-45", "2月30日", "昨天25点"])
def test_says_what_it_cannot_read(text):
    with pytest.raises(UserError, match="看不懂时间"):
        parse_period(text, FRIDAY)


def test_finds_a_time_in_a_sentence():
    found = find_period("小王上周三说了什么", FRIDAY)
    assert (found.period.start.day, found.rest) == (5, "小王 说了什么")
    for text in ("早点睡，有一点累", "之前天天迟到", "目前年薪", "然后天黑了", "3号线"):
        assert find_period(text, FRIDAY) is None


PIECES = [
    *"0129-/:.年月日号点半前到十两几零 t",
    "上周",
    "昨天",
    "晚上",
    "小时",
    "最近",
    "9999",
    "中秋",
]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_any_text_gives_a_forward_period_or_none(text):
    found = find_period(text, FRIDAY)
    assert found is None or found.period.start.timestamp() <= found.period.end.timestamp()
