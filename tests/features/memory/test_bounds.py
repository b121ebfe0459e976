"""Costs are counted in rows and in SQLite's own instructions, never in seconds."""

import asyncio
import contextlib
import sqlite3

import pytest

from qunyou.chat.types import IMPORTED, Line
from qunyou.features.memory import digest as digests
from qunyou.features.memory import members, notes, terms, undigested
from qunyou.features.memory.notes import Note
from qunyou.features.memory.query import Query
from qunyou.features.memory.recall import Recall
from qunyou.store import sqlite
from qunyou.testing.model import call
from tests.features.memory.history import GROUP, MODES, add, bury, digest, fact
from tests.harness import Held, group, until


def instructions(bot, work):
    def counted(connection):
        ticks, driver = [], connection.connection.driver_connection
        work(connection)
        driver.set_progress_handler(lambda: ticks.append(1), 10)
        work(connection)
        driver.set_progress_handler(None, 0)
        return 10 * len(ticks)

    return bot.runtime.store.database.peek(counted)


async def test_matching_costs_no_more_in_a_large_glossary(bot):
    def match(connection):
        found = terms.in_text(connection, [GROUP.key, ""], "今天的黑话7号真是100%_难懂")
        assert [term.word for term in found] == ["黑话7号"]

    costs = []
    for size in (10, 2000):
        await bot.services.memory.glossary.put(GROUP, [(f"黑话{n}号", "意思") for n in range(size)])
        costs.append(instructions(bot, match))
    assert costs[1] < 1.5 * costs[0]


async def test_looking_up_facts_grows_no_faster_than_their_number(bot):
    def store(connection):
        for n in range(start, start + 100):
            notes.save(connection, Note(n + 1, GROUP.key, "fact", n, "心情", f"第{n}", "21", "21"))

    def look(connection):
        assert len(notes.about(connection, [GROUP.key], "21", 5)) == 1

    costs = []
    for start in (0, 100):  # noqa: B007
        await bot.runtime.store.database.write(store)
        costs.append(instructions(bot, look))
    assert costs[1] < 2.2 * costs[0]


async def test_a_period_and_the_counts_cost_no_more_in_a_long_chat(bot, monkeypatch):
    monkeypatch.setattr("qunyou.features.memory.recall.MAX_COUNTED", 20)
    monkeypatch.setattr(members, "MAX_COUNTED", 20)
    store, settings = bot.runtime.store, bot.runtime.config.settings

    def look(connection):
        query = Query("", "time", "21", "2001-01-01", "2020-01-01")
        assert Recall(connection, settings, GROUP, query, None, "", ()).run().hits
        assert members.census(connection, GROUP.key).lines == {"21": size}

    store.chats.note_name(GROUP, "21", "阿青", 1)
    costs, size = [], 0
    for more in (100, 3000):
        for n in range(size, size := size + more):
            store.lines.add(Line(store.new_id(), GROUP, 1.2e9 + n, "21", "阿青", "早"))
        await store.database.flush()
        costs.append(instructions(bot, look))
    assert costs[1] < 1.5 * costs[0]


async def test_estimating_an_imports_digests_grows_no_faster_than_the_import(bot):
    store = bot.runtime.store

    def import_steps(connection):
        for n in range(200):
            step = [Line(store.new_id(), GROUP, 1.2e9 + n, who, "阿青", "早啊") for who in "12"]
            for line in step:
                line.verdict = IMPORTED
            store.lines.insert(connection, step)
            undigested.hold(connection, step)

    costs = []
    for left in (200, 400):
        await store.database.write(import_steps)
        assert store.database.peek(undigested.sizes) == [(GROUP.key, left + 200, 2 * left + 400)]
        await bot.services.memory.forget.member(GROUP, "2", "owner")
        assert store.database.peek(undigested.sizes) == [(GROUP.key, left, 2 * left)]
        costs.append(instructions(bot, undigested.sizes))
    assert costs[1] < 2.2 * costs[0]
    await bot.services.memory.forget.everything(GROUP)
    assert store.database.peek(undigested.sizes) == []


async def test_a_slow_digest_delays_no_other_and_only_a_few_run_at_once(bot, model):
    digester, held = bot.services.memory.digester, Held({})
    model.always(held, role="memory", when="慢慢")

    async def tick(text, *chats):
        for chat in chats:
            add(bot, *[f"老周: {text}"] * 10, chat=group(chat), ago=1900)
        await bot.runtime.store.database.flush()
        return asyncio.create_task(digester.tick())

    slow = await tick("慢慢", 1)
    await held.asked.wait()
    await (await tick("很快", *range(2, 9)))
    assert (len(model.asked("memory")), slow.done()) == (8, False)
    more = await tick("慢慢", *range(9, 19))
    await until(lambda: len(model.asked("memory")) >= 7 + digests.SIDE_BY_SIDE)
    await digester.tick()
    assert await bot.ask("在吗", group=30)
    assert len(model.asked("memory")) == 7 + digests.SIDE_BY_SIDE
    held.release()
    await asyncio.gather(slow, more)
    assert len(model.asked("memory")) == 18


@pytest.mark.parametrize("embedding", [[], [{"model": "e", "type": "embedding"}]])
async def test_a_line_recalled_while_the_database_is_locked_reaches_no_prompt(
    start_bot, model, monkeypatch, embedding
):
    monkeypatch.setattr(sqlite, "BUSY_SECONDS", 0.02)
    model.embed = lambda text: [float("暗号" in text), 0.1]
    bot = await start_bot(models=embedding)
    add(bot, "阿青: 我的暗号是zebra", alias="77", ago=5)
    add(bot, "老周: 暗号收到", "小满: 暗号好")
    answer = fact("阿青", "暗号", "暗号是zebra", 1)
    answer["episodes"] = [{"title": "对暗号", "text": "暗号定为zebra", "lines": [1, 2]}]
    await digest(bot, answer | {"jargon": [{"word": "暗号", "meaning": "指zebra"}]})
    await bury(bot)
    await bot.services.memory.vectors.catch_up()

    async def pry():
        model.requests.clear()
        looking = call("query_jargon", words=["暗号"])
        for mode in MODES:
            looking += call("query_memory", query="暗号", mode=mode)
        model.queue(looking + call("query_memory", query="", mode="aggregate", person_name="阿青"))
        await bot.qq.group(1, 21, bot.qq.at(), "还记得我的暗号吗", name="阿青")
        await until(lambda: model.requests and len(model.requests[-1].results) == 7)
        await until(lambda: not bot.runtime.agent.busy)
        return model.requests[-1].text

    assert "暗号：指zebra" in await pry()
    await bot.idle()
    with contextlib.closing(sqlite3.connect(bot.data / "qunyou.db")) as other:
        other.execute("begin immediate")
        await bot.qq.notice("group_recall", group_id=1, user_id=21, operator_id=21, message_id=77)
        await until(lambda: "store" in bot.runtime.alerts.active)
        seen = await pry()
        assert [row for row in seen.splitlines() if "zebra" in row] == []
        assert "暗号收到" in seen
