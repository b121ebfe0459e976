import asyncio
import contextlib
import json
import sqlite3
import threading

import pytest
from sqlalchemy import event

from qunyou.chat.types import Line
from qunyou.store import database, sqlite
from qunyou.store.database import StoreError
from qunyou.store.runs import Run
from qunyou.testing.model import call
from tests.harness import OWNER, group, stored_text, until


@pytest.fixture
def locked(data, monkeypatch):
    monkeypatch.setattr(sqlite, "BUSY_SECONDS", 0.02)

    @contextlib.contextmanager
    def lock():
        with contextlib.closing(sqlite3.connect(data / "qunyou.db")) as other:
            other.execute("begin immediate")
            yield

    return lock


async def test_a_locked_database_is_reported_and_nothing_is_lost(locked, bot, model):
    runtime, qq = bot.runtime, bot.qq
    with locked():
        await qq.group(1, 20001, "锁着的时候说的")
        told = await qq.next_sent()
        assert (told.user_id, "锁住" in told.text) == (OWNER, True)
        model.queue(call("query_memory", query="面馆"))
        await qq.group(1, 20001, qq.at(), "在吗")
        assert (await qq.next_sent()).text == "收到"
    await until(lambda: "store" not in runtime.alerts.active)
    await bot.restart()
    assert [x.text for x in await bot.lines(group(1))] == ["锁着的时候说的", "@群友 在吗", "收到"]


async def test_a_bot_that_starts_on_a_locked_database_answers_and_loses_nothing(locked, bot):
    await bot.ask("第一句")
    await bot.stop()
    with locked():
        await bot.start()
        assert "锁住" in (await bot.qq.next_sent()).text
        await bot.qq.group(1, 20001, bot.qq.at(), "第二句")
        assert (await bot.qq.next_sent()).text == "收到"
    await bot.idle()
    await bot.restart()
    await bot.ask("第三句")
    lines = sorted(await bot.lines(group(1)), key=lambda line: line.id)
    assert [x.text[-3:] for x in lines if not x.bot] == ["第一句", "第二句", "第三句"]


async def test_a_line_recalled_while_the_disk_fails_stays_recalled(locked, bot, model, data):
    qq = bot.qq
    secret = await qq.group(1, 20002, "我的密码是芝麻")
    await bot.idle()
    with locked():
        await qq.notice("group_recall", group_id=1, user_id=20002, message_id=secret)
        assert "锁住" in (await qq.next_sent()).text
        await qq.group(1, 20001, qq.at(), "刚才说了啥")
        await qq.next_sent()
        assert "芝麻" not in model.requests[-1].text
    await bot.idle()
    assert "芝麻" not in stored_text(data)


async def test_the_console_opens_and_names_the_trouble(locked, bot, web):
    await bot.ask("在吗")
    with locked():
        await bot.qq.group(1, 20001, "锁着的时候说的")
        await until(lambda: "store" in bot.runtime.alerts.active)
        overview = await web.get("/webui/")
        assert (overview.status, "锁住" in overview.text) == (200, True)
        links = {
            tag["href"] for tag in overview.find() if tag.get("href", "").startswith("/webui/")
        }
        assert len(links) > 10
        assert [link for link in links if (await web.get(link)).status >= 400] == []


async def test_what_cannot_be_kept_is_told_and_counted(locked, bot, monkeypatch, caplog):
    monkeypatch.setattr(database, "MAX_WAITING", 3)
    with locked():
        for number in range(5):
            await bot.qq.group(1, 20001, f"第{number}句")
        await until(lambda: any("不会保存" in sent.text for sent in bot.qq.sent))
        await bot.stop()
    assert "条数据没能保存" in caplog.text


@pytest.mark.parametrize(
    ("fault", "cause"), [("max_page_count=1", "磁盘已满"), ("query_only=1", "只读")]
)
async def test_a_full_or_read_only_disk_is_reported_and_recovered_from(bot, fault, cause):
    """As with a real file, only a new connection finds that it is no longer read-only."""

    def spoil(driver, *_):
        driver.execute(f"pragma {fault}")

    store, long = bot.runtime.store.database, "很长的一句话" * 3000
    writing = await store.write(lambda connection: connection)
    spoil(writing.connection.driver_connection)
    event.listen(writing.engine, "checkout", spoil)
    await bot.qq.group(1, 20001, long)
    assert cause in (await bot.qq.next_sent()).text
    with pytest.raises(StoreError, match=cause):
        await store.flush()
    event.remove(writing.engine, "checkout", spoil)
    if "已满" in cause:
        writing.connection.driver_connection.execute("pragma max_page_count=1000000")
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


@pytest.mark.parametrize("where", [1, None], ids=["group", "private"])
async def test_a_plain_runs_trace_takes_six_kilobytes_at_most(where, bot, data):
    def size():
        with contextlib.closing(sqlite3.connect(data / "qunyou.db")) as database:
            tables = ("runs", "run_sources", "prompt_blocks")
            rows = [row for name in tables for row in database.execute(f"select * from {name}")]
        return sum(len(str(value).encode()) for row in rows for value in row)

    card = {"name": "小月", "personality": "{{char}} 是海边小镇的邮差，常给 {{user}} 送信。" * 300}
    book = {"entries": [{"content": "灯塔的守夜人叫老钟。" * 200, "constant": True}]}
    for name, content in (("小月.json", card), ("海港.json", book)):
        await bot.upload(name, json.dumps(content).encode(), use=True)
    for number in range(100):
        await bot.qq.group(1, 20002 + number % 5, f"第{number}句闲话，" * 10)
    await bot.ask("第一问", group=where)
    before = size()
    await bot.ask("第二问", group=where)
    assert all(words in bot.model.asked("think")[-1].text for words in ("邮差", "老钟"))
    assert size() - before <= 6000


async def test_a_long_block_that_holds_chat_text_goes_with_the_line(bot, data):
    card = {"name": "小月", "personality": "是邮差。" * 100 + "刚听到：{{lastMessage}}"}
    await bot.upload("小月.json", json.dumps(card).encode(), use=True)
    await bot.ask("暗号是zebra", message_id=7)
    assert "刚听到" in str((await bot.last_run()).events)
    await bot.qq.notice("group_recall", group_id=1, user_id=20001, operator_id=20001, message_id=7)
    await until(lambda: "zebra" not in stored_text(data))
    assert "刚听到" not in str((await bot.last_run()).events)


async def test_a_send_cut_off_by_a_crash_is_kept_as_unconfirmed_and_not_sent_again(bot):
    store = bot.runtime.store
    await store.sends.begin(Line(store.new_id(), group(1), 1.0, "10000", "群友", "半路上", True))
    for _ in range(2):
        await bot.restart()
        assert [(x.text, x.verdict) for x in await bot.lines(group(1))] == [
            ("半路上", "未确认送达")
        ]
        assert not bot.qq.sent


async def test_a_backlog_of_many_chats_is_saved_whole_and_in_each_chats_order(
    locked, bot, data, monkeypatch
):
    monkeypatch.setattr(database, "SLICE", 4)
    with locked():
        for number in range(15):
            await bot.qq.group(3 - number % 3, 20001, f"第{number}句")
        assert "锁住" in (await bot.qq.next_sent()).text
    await bot.idle()
    await bot.stop()
    indexed = "select chat, text from memory_entries e join lines l on l.id = ref order by e.id"
    with contextlib.closing(sqlite3.connect(data / "qunyou.db")) as saved:
        rows = saved.execute(indexed).fetchall()
    for chat in (1, 2, 3):
        texts = [text for key, text in rows if key == group(chat).key]
        assert texts == [f"第{number}句" for number in range(3 - chat, 15, 3)]


async def test_a_backlog_is_committed_in_slices(bot, monkeypatch):
    monkeypatch.setattr(database, "SLICE", 4)
    store, sizes = bot.runtime.store, []
    store.lines.on_insert.append(lambda _, lines: sizes.append(len(lines)))
    for number in range(200):
        store.lines.add(Line(store.new_id(), group(2), 1.0, "1", "甲", f"第{number}句"))
    await store.database.flush()
    assert sizes == [4] * 50


@pytest.mark.parametrize("obstacle", ["lock", "long write"])
async def test_replies_and_their_lookups_do_not_wait_for_the_writer(
    obstacle, start_bot, model, data, monkeypatch
):
    monkeypatch.setattr(sqlite, "BUSY_SECONDS", 3600)
    bot, over = await start_bot(), threading.Event()
    await bot.ask("面馆在哪")
    with contextlib.closing(sqlite3.connect(data / "qunyou.db")) as other:
        if obstacle == "lock":
            other.execute("begin immediate")
        writing = asyncio.create_task(bot.runtime.store.database.write(lambda _: over.wait()))
        try:
            await bot.qq.next_sent()
            for number in range(2):
                model.queue(call("query_memory", query="面馆"))
                await bot.qq.group(1, 20001, bot.qq.at(), f"第{number}问")
                assert (await bot.qq.next_sent()).text == "收到"
        finally:
            over.set()
    await writing
