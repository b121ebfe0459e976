"""A run's variables, tables and notes are saved together, or not at all."""

import contextlib
import sqlite3

import pytest

from qunyou.testing import call, fail
from tests.features.lore.books import entry
from tests.harness import OWNER, Held, group, until

BAG = "名称,数量\n铁剑,1\n木盾,1"
DONE = call("send_message", content="好")
UNTOUCHED = ({"金币": 10, "地点": "码头"}, [["铁剑", "1"], ["木盾", "1"]], [])
SAVED = ({"金币": 7, "地点": "北山矿洞"}, [["铁剑", "3"], ["木盾", "2"], ["火把", "1"]], ["账"])


def use(function, **arguments):
    return call("call", function=function, args=arguments)


CHANGES = (
    use("set_variable", path="金币", value=7)
    + use("set_variable", path="地点", value="北山矿洞")
    + use("update_table", table="背包", values={"数量": 3}, where={"名称": "铁剑"})
    + use("update_table", table="背包", values={"数量": 2}, where={"名称": "木盾"})
    + use("update_table", table="背包", values={"名称": "火把", "数量": 1})
    + use("write_persist", path="账", content="欠三文")
)


@pytest.fixture(autouse=True)
async def story(bot, web):
    seeds = entry([], "金币: 10\n地点: 码头", comment="[InitVar]", disable=True)
    await bot.services.lore.add_book("书", {"entries": [seeds]})
    bot.services.lore.bind("书")
    await web.post("/webui/lore/table", chat="group:1", table="背包", cells=BAG)


def kept(bot):
    lore, chat = bot.services.lore, group(1)
    variables = lore.variables(chat, lore.books_of(chat))["stat_data"]
    notes = list(bot.runtime.store.values(chat, "persist").peek())
    return variables, lore.tables.read(chat, "背包").rows, notes


@contextlib.asynccontextmanager
async def during_a_run(bot, last=DONE):
    bot.model.queue(CHANGES, held := Held(last))
    asked = await bot.qq.group(1, 20001, bot.qq.at(), "买东西")
    await held.asked.wait()
    yield asked
    await bot.heard()
    held.release()
    await until(lambda: not bot.runtime.agent.busy)


async def test_a_run_sees_its_draft_and_saves_it_at_the_end(bot, model):
    async with during_a_run(bot, use("query_table", sql="SELECT sum(数量) n FROM 背包")):
        assert kept(bot) == UNTOUCHED
    assert "n: 6" in model.requests[-1].results[-1]
    assert kept(bot) == SAVED


@pytest.mark.parametrize("end", ["failure", "recall", "timeout"])
async def test_a_run_that_does_not_succeed_keeps_nothing(bot, qq, end):
    if end == "timeout":
        bot.set(run_timeout=2)
    async with during_a_run(bot, fail(400) if end == "failure" else DONE) as asked:
        if end == "recall":
            await qq.notice("group_recall", group_id=1, user_id=20001, message_id=asked)
        if end != "failure":
            await until(lambda: not bot.runtime.agent.busy)
    assert kept(bot) == UNTOUCHED


async def test_what_the_owner_changed_meanwhile_stays(bot, web):
    async with during_a_run(bot):
        cells, values = BAG.replace("铁剑,1", "铁剑,9"), '{"stat_data": {"金币": 99}}'
        await web.post("/webui/lore/table", chat="group:1", table="背包", cells=cells)
        await web.post("/webui/lore/variables", chat="group:1", variables=values)
    rows = [["铁剑", "9"], ["木盾", "2"], ["火把", "1"]]
    assert kept(bot) == ({"金币": 99, "地点": "北山矿洞"}, rows, ["账"])


async def test_a_table_that_the_owner_deleted_meanwhile_stays_away(bot, web):
    async with during_a_run(bot):
        await web.post("/webui/lore/table/delete", chat="group:1", table="背包")
    await web.post("/webui/lore/table", chat="group:1", table="背包", cells=BAG)
    assert kept(bot) == (SAVED[0], UNTOUCHED[1], SAVED[2])


@pytest.mark.parametrize("fault", ["full", "tables"])
async def test_a_disk_that_refuses_keeps_nothing_and_is_the_stores_alert(bot, qq, fault):
    database = bot.runtime.store.database
    long = use("write_persist", path="长", content="长" * 4000) + call("stop_thinking")
    path = bot.runtime.config.paths.agent / "tables.db"
    with contextlib.closing(sqlite3.connect(path)) as tables:
        async with during_a_run(bot, long):
            if fault == "full":
                await database.write(lambda c: c.exec_driver_sql("pragma max_page_count=1").all())
            else:
                tables.execute("BEGIN IMMEDIATE")
    database.write_now(lambda c: c.exec_driver_sql("pragma max_page_count=1000000").all())
    assert kept(bot) == UNTOUCHED
    (told,) = await until(lambda: [sent.text for sent in qq.sent if sent.user_id == OWNER])
    assert ("磁盘已满" if fault == "full" else "tables.db") in told
    assert "内置模块" not in told
    assert not any(key.startswith("feature") for key in bot.runtime.alerts.active)


async def test_retention_keeps_cells_and_variables(bot):
    async with during_a_run(bot):
        pass
    lines = await bot.lines(group(1))
    await bot.runtime.store.lines.forget([line.id for line in lines], "retention")
    assert kept(bot)[:2] == SAVED[:2]
