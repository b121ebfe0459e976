from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qunyou.chat.types import UserError
from qunyou.text.times.schedule import following, parse_schedule

ZONE = ZoneInfo("Asia/Shanghai")
WEDNESDAY = datetime(2030, 1, 16, 15, 0, tzinfo=ZONE)


@pytest.mark.parametrize(
    ("text", "due"),
    [
        ("20分钟后", "01-16 15:20"),
        ("半小时后", "01-16 15:30"),
        ("一个半小时以后", "01-16 16:30"),
        ("1 小时 20 分钟之后", "01-16 16:20"),
        ("1.5小时后", "01-16 16:30"),
        ("过一刻钟", "01-16 15:15"),
        ("90秒后", "01-16 15:01"),
        ("两个星期后", "01-30 15:00"),
        ("一个月后", "02-16 15:00"),
        ("3日后", "01-19 15:00"),
        ("农历八月十五", "09-12 09:00"),
        ("七夕晚上8点", "08-05 20:00"),
        ("除夕", "02-02 09:00"),
        ("清明節早上", "04-05 08:00"),
        ("下个月第二个周日", "02-10 09:00"),
        ("年底", "12-31 09:00"),
        ("3天后早上八点", "01-19 08:00"),
        ("明早八点", "01-17 08:00"),
        ("明天早上 ８：３０", "01-17 08:30"),
        ("明天", "01-17 09:00"),
        ("明天三点", "01-17 15:00"),
        ("明天的下午两点一刻左右", "01-17 14:15"),
        ("大后天中午", "01-19 12:00"),
        ("中午一点", "01-17 13:00"),
        ("八点", "01-16 20:00"),
        ("8:00", "01-17 08:00"),
        ("二十点零五分", "01-16 20:05"),
        ("今晚", "01-16 20:00"),
        ("今晚十二点半", "01-17 00:30"),
        ("晚上1点", "01-17 01:00"),
        ("凌晨12点", "01-17 00:00"),
        ("周五十一点", "01-18 11:00"),
        ("周五二十点", "01-18 20:00"),
        ("星期一三点", "01-21 15:00"),
        ("礼拜天晚上7点", "01-20 19:00"),
        ("周三早上9点", "01-23 09:00"),
        ("下周一10点", "01-21 10:00"),
        ("下个星期五", "01-25 09:00"),
        ("这周末", "01-19 09:00"),
        ("15号", "02-15 09:00"),
        ("20日", "01-20 09:00"),
        ("月底", "01-31 09:00"),
        ("下个月底", "02-28 09:00"),
        ("下月3号下午4点", "02-03 16:00"),
        ("三月五日", "03-05 09:00"),
        ("2030-05-01 20:00", "05-01 20:00"),
        ("2030-05-01 周三 20:00", "05-01 20:00"),
        ("5月1日（周三）20:00", "05-01 20:00"),
        ("2030-05-01  20:00", "05-01 20:00"),
        ("2030-05-01的20:00", "05-01 20:00"),
        ("明天一早", "01-17 08:00"),
        ("周一早上", "01-21 08:00"),
        ("10min后", "01-16 15:10"),
        ("2030/5/1 8:00:00", "05-01 08:00"),
        ("2030-05-01T20:00", "05-01 20:00"),
        ("2030-05-01T12:00:00Z", "05-01 20:00"),
    ],
)
def test_a_time_is_read_as_the_first_that_lies_ahead(text, due):
    schedule = parse_schedule(text, WEDNESDAY)
    assert (f"{schedule.due:%Y-%m-%d %H:%M}", schedule.repeat) == (f"2030-{due}", "")


@pytest.mark.parametrize(
    ("text", "dues"),
    [
        ("每周五", ["01-18 09:00", "01-25 09:00"]),
        ("每个星期五下午五点", ["01-18 17:00", "01-25 17:00"]),
        ("每周一三五八点", ["01-18 08:00", "01-21 08:00", "01-23 08:00"]),
        ("每周二、周四 20:00", ["01-17 20:00", "01-22 20:00"]),
        ("每周一到周五9点半", ["01-17 09:30", "01-18 09:30", "01-21 09:30"]),
        ("工作日早上9点", ["01-17 09:00", "01-18 09:00", "01-21 09:00"]),
        ("每周五晚上12点", ["01-19 00:00", "01-26 00:00", "02-02 00:00"]),
        ("每天八点", ["01-17 08:00", "01-18 08:00"]),
        ("每天24点", ["01-17 00:00", "01-18 00:00"]),
        ("每天半夜3点", ["01-17 03:00", "01-18 03:00"]),
        ("每晚十点", ["01-16 22:00", "01-17 22:00"]),
        ("每月31号", ["01-31 09:00", "02-28 09:00", "03-31 09:00"]),
        ("每月底", ["01-31 09:00", "02-28 09:00"]),
        ("每年3月5日", ["03-05 09:00", "03-05 09:00"]),
        ("每小时", ["01-16 16:00", "01-16 17:00"]),
        (
            "每周五到周一8点",
            ["01-18 08:00", "01-19 08:00", "01-20 08:00", "01-21 08:00", "01-25 08:00"],
        ),
        ("每隔一天8点", ["01-17 08:00", "01-19 08:00", "01-21 08:00"]),
        ("每隔三天晚上12点", ["01-17 00:00", "01-20 00:00", "01-23 00:00"]),
        ("每两周的周三8点", ["01-23 08:00", "02-06 08:00", "02-20 08:00"]),
        ("每月1号和15号", ["02-01 09:00", "02-15 09:00", "03-01 09:00"]),
        ("每月最后一个周五17:00", ["01-25 17:00", "02-22 17:00"]),
        ("农历每年八月十五", ["09-12 09:00", "10-01 09:00", "09-19 09:00"]),
        ("每隔两天", ["01-18 15:00", "01-20 15:00"]),
    ],
)
def test_a_recurring_time_goes_on(text, dues):
    due, repeat = parse_schedule(text, WEDNESDAY)
    for expected in dues:
        assert f"{due:%m-%d %H:%M}" == expected
        due = following(repeat, due, due)


def test_missed_times_are_skipped_without_drifting():
    later = WEDNESDAY + timedelta(days=3, minutes=10)
    assert f"{following('每120分钟', WEDNESDAY, later):%d %H:%M}" == "19 17:00"
    assert f"{following('每2天 15:00', WEDNESDAY, later):%d %H:%M}" == "20 15:00"
    assert f"{following('每2周周三 15:00', WEDNESDAY, later + timedelta(days=20)):%d}" == "13"
    assert f"{following('每天 15:00', WEDNESDAY, later):%d %H:%M}" == "20 15:00"


def test_tomorrow_morning_said_after_midnight_is_the_coming_one():
    assert parse_schedule("明早八点", WEDNESDAY.replace(hour=1)).due.day == 16


def test_a_daily_time_keeps_to_the_clock_when_summer_time_begins():
    due = datetime(2030, 3, 30, 8, 0, tzinfo=ZoneInfo("Europe/Berlin"))
    assert following("每天 08:00", due, due).timestamp() - due.timestamp() == 23 * 3600


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "看不懂"),
        ("有空的时候", "看不懂"),
        ("2月30日", "看不懂"),
        ("明天25点", "看不懂"),
        ("八点七十", "看不懂"),
        ("明天" * 10_000, "看不懂"),
        ("今天早上八点", "已经过了"),
        ("这周一", "已经过了"),
        ("2020-01-01 08:00", "已经过了"),
        ("99年后", "四年以后"),
        ("下周", "不止一天"),
        ("明天或后天", "看不懂"),
        ("每天8点和20点", "看不懂"),
        ("每5分钟", "至少要间隔 30 分钟"),
    ],
    ids=lambda value: value[:12],
)
def test_a_bad_time_is_refused_with_its_cause(text, cause):
    with pytest.raises(UserError, match=cause):
        parse_schedule(text, WEDNESDAY)


RELEASED = ["每天 08:00", "每天 晚上00:00", "每周一三五 02:30", "每周六日 09:00", "每月31号 02:30"]
RELEASED += ["每年2月29日 09:00", "每90分钟", "每2小时", "每3天"]
NEWER = [
    "每2天 02:30",
    "每两周周日 02:30",
    "每3个月31号 09:00",
    "每月底 晚上01:00",
    "每年腊月三十 20:00",
]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.sampled_from(RELEASED + NEWER),
    st.sampled_from(["Asia/Shanghai", "Europe/Berlin", "America/New_York", "Australia/Lord_Howe"]),
    st.sampled_from(
        [
            "2028-01-29",
            "2028-02-27",
            "2028-03-10",
            "2028-03-24",
            "2028-09-29",
            "2028-10-27",
            "2028-11-03",
            "2028-12-29",
        ]
    ),
    st.integers(0, 72 * 60),
)
def test_a_recurring_time_always_moves_forward(repeat, zone, day, minutes):
    now = datetime.fromisoformat(day).replace(tzinfo=ZoneInfo(zone)) + timedelta(minutes=minutes)
    due = parse_schedule(repeat, now).due
    for _ in range(6):
        assert due.timestamp() > now.timestamp()
        now = datetime.fromtimestamp(due.timestamp(), now.tzinfo)  # As it comes from the store.
        due = following(repeat, now, now)
        assert due.timestamp() - now.timestamp() >= (1800 if " " not in repeat else 22 * 3600)


WORDS = (
    "每 隔 天 周 月 年 底 号 下 明 晚上 半夜 点 半 : - 后 小时 分钟 一 五 十 0 2 12 24 9999 工作日"
)


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.lists(st.sampled_from(WORDS.split()), max_size=6).map("".join))
def test_any_words_give_a_future_time_or_a_refusal(text):
    try:
        due, repeat = parse_schedule(text, WEDNESDAY)
    except UserError:
        return
    assert due > WEDNESDAY
    assert not repeat or following(repeat, due, due) > due
