import contextlib
import sqlite3

import pytest

from qunyou.chat.line import Line
from qunyou.store import sqlite
from qunyou.store.database import StoreError
from qunyou.store.runs import Run
from tests.harness import OWNER, group, until


async def test_a_locked_database_is_reported_and_nothing_is_lost(start_bot, monkeypatch):
    monkeypatch.setattr(sqlite, "BUSY_SECONDS", 0.02)
    bot = await start_bot()
    runtime, qq = bot.runtime, bot.qq
    with contextlib.closing(sqlite3.connect(runtime.config.paths.database)) as other:
        other.execute("begin immediate")
        await qq.group(1, 20001, "锁着的时候说的")
        told = await qq.next_sent()
        assert (told.user_id, "锁住" in told.text) == (OWNER, True)
        await qq.group(1, 20001, qq.at(), "在吗")
        assert (await qq.next_sent()).text == "收到"
    await until(lambda: "store" not in runtime.alerts.active)
    await bot.restart()
    assert [x.text for x in await bot.lines(group(1))] == ["锁着的时候说的", "@群友 在吗", "收到"]


@pytest.mark.parametrize(
    ("fault", "cure", "cause"),
    [
        ("max_page_count=1", "max_page_count=1000000", "磁盘已满"),
        ("query_only=1", "query_only=0", "只读"),
    ],
)
async def test_a_full_or_read_only_disk_is_reported_and_recovered_from(bot, fault, cure, cause):
    database, long = bot.runtime.store.database, "很长的一句话" * 3000
    driver = await database.write(lambda connection: connection.connection.driver_connection)
    driver.execute(f"pragma {fault}")
    await bot.qq.group(1, 20001, long)
    assert cause in (await bot.qq.next_sent()).text
    with pytest.raises(StoreError, match=cause):
        await database.flush()
    driver.execute(f"pragma {cure}")
    await until(lambda: "store" not in bot.runtime.alerts.active)
    assert [line.text for line in await bot.lines(group(1))] == [long]


async def test_one_bad_row_takes_no_others_with_it(bot):
    store = bot.runtime.store
    for text in ("前", None, "后"):
        store.lines.add(Line(store.new_id(), group(1), 1.0, "1", "甲", text))
    assert [line.text for line in await bot.lines(group(1))] == ["前", "后"]


async def test_traces_share_their_fixed_blocks_and_are_trimmed(bot, data):
    for turn in range(3):
        await bot.ask(f"第{turn}问")
    with contextlib.closing(sqlite3.connect(bot.runtime.config.paths.database)) as database:
        events = "".join(text for (text,) in database.execute("select events from runs"))
    first = (await bot.last_run()).events[0]["pieces"][0]
    assert len(first["text"]) > 100
    assert events.count(first["block"]) == 3
    runs = bot.runtime.store.runs
    runs.add(Run(1, group(1), 0, "reply", "很早"))
    await runs.trim(3)
    assert [run.reason for run in await runs.page(10)] == ["@ 了它"] * 3
    assert (await bot.last_run()).events[0]["pieces"][0]["text"] == first["text"]


async def test_a_send_cut_off_by_a_crash_is_kept_as_unconfirmed_and_not_sent_again(bot):
    store = bot.runtime.store
    await store.sends.begin(Line(store.new_id(), group(1), 1.0, "10000", "群友", "半路上", True))
    for _ in range(2):
        await bot.restart()
        assert [(x.text, x.verdict) for x in await bot.lines(group(1))] == [
            ("半路上", "未确认送达")
        ]
        assert not bot.qq.sent
