import time

import pytest

from qunyou.adapters import onebot_history
from tests.features.memory.history import GROUP
from tests.harness import OWNER, SELF, until


@pytest.fixture(autouse=True)
def unpaced(monkeypatch):
    monkeypatch.setattr(onebot_history, "PAUSE_SECONDS", 0)


async def fetch(bot, web):
    await bot.idle()
    await web.post("/webui/memory/import/fetch", chat="group:1")
    await until(lambda: not bot.services.memory.upload.running)
    return [line.text for line in await bot.lines(GROUP) if not line.hidden]


@pytest.mark.parametrize("client", ["napcat", "llonebot", "lagrange"])
async def test_what_was_said_before_the_bot_came_is_fetched_once(bot, web, model, client):
    await bot.qq.disconnect()
    await until(lambda: not bot.runtime.accounts.connected)
    qq = bot.qq = await bot.connect(SELF, client=client)
    old, start = [f"第{n}句" for n in range(70)], int(time.time()) - 9000
    for n, text in enumerate(old):
        await qq.group(1, 21 if n else SELF, text, missed=True, time=start + n)
    await bot.ask("早")
    for _ in range(2):
        assert await fetch(bot, web) == [*old, "@群友 早", "收到"]
    assert [line.text for line in await bot.lines(GROUP) if line.bot] == ["第0句", "收到"]
    assert (len(model.requests), (await bot.services.memory.census(GROUP)).waiting) == (1, 2)


async def test_nothing_comes_that_was_not_to_be_kept(bot, web, qq):
    await qq.group(1, 21, "很久以前", missed=True, time=int(time.time()) - 9000)
    await qq.group(1, 22, "别记我", missed=True, time=int(time.time()) - 8000)
    await qq.group(1, 22, "/agent.optout")
    recalled = await qq.group(1, 23, "说错了")
    await bot.idle()
    await qq.notice("group_recall", group_id=1, user_id=23, operator_id=23, message_id=recalled)
    await qq.group(1, OWNER, "/agent.off")
    await bot.idle()
    await qq.group(1, 21, "趁它不在")
    await bot.idle()
    assert "不记录这个群" in (await web.post("/webui/memory/import/fetch", chat="group:1")).text
    await qq.group(1, OWNER, "/agent.on")
    assert await fetch(bot, web) == ["很久以前"]


async def test_a_client_that_refuses_is_reported(bot, web, qq):
    await qq.group(1, 21, "早")
    qq.fail("get_group_msg_history", "不支持")
    assert await fetch(bot, web) == ["早"]
    assert "没有导入完" in (await web.get("/webui/memory/import")).text
