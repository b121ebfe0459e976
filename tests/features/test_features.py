"""What holds for every feature: the bot runs without it, and survives its faults."""

import re

import pytest

from qunyou.agent.commands import Command
from qunyou.agent.feature import Feature
from qunyou.app import FEATURES
from qunyou.testing import call
from tests.harness import OWNER, ROOT, Bot, configure, group


@pytest.fixture
async def bot(data, model, chosen):
    configure(data, model)
    running = await Bot(data, model).start(features=chosen)
    yield running
    await running.stop()


def without(unwanted):
    kept = []
    for feature in FEATURES:
        if feature is not unwanted and all(needed in kept for needed in feature.needs):
            kept.append(feature)
    return kept


def test_every_folder_is_listed():
    folders = {path.parent.name for path in ROOT.glob("bot/qunyou/features/*/__init__.py")}
    assert folders == {feature.name for feature in without(None)}


@pytest.mark.parametrize(
    "chosen",
    [*map(without, FEATURES), []],
    ids=[*(f"no {feature.name}" for feature in FEATURES), "none"],
)
async def test_it_answers_and_opens_its_pages_without_a_feature(bot, web):
    assert await bot.ask("在吗") == ["收到"]
    assert not bot.runtime.alerts.active
    sidebar = (await web.get("/webui/")).html.partition('id="nav"')[2].partition("</nav>")[0]
    addresses = re.findall(r'href="(/webui/[^"]*)"', sidebar)
    assert len(addresses) >= 9
    for address in (*addresses, "/webui/chats/rules?chat=group:1"):
        assert (await web.get(address)).status == 200, address


@pytest.mark.parametrize("chosen", [[]])
async def test_a_feature_that_is_added_later_gets_its_tables(bot, model):
    await bot.ask("在吗")
    await bot.restart()
    model.queue(call("call", function="set_reminder", args={"when": "明天", "text": "吃饭"}))
    await bot.ask("提醒我")
    assert "已设好" in model.requests[-1].results[0]


def faulty(bot):
    def fail(*_):
        raise RuntimeError("a secret")

    async def fail_later(*_):
        fail()

    def write_and_fail(connection, *_):
        connection.exec_driver_sql("DELETE FROM chats")
        fail()

    for hook in ("line", "link"):
        getattr(bot, f"on_{hook}")(fail)
    for hook in ("notice", "prompt", "request", "reply", "finished", "reset", "reload", "close"):
        getattr(bot, f"on_{hook}")(fail_later)
    bot.on_stored(write_and_fail)
    bot.on_forget(write_and_fail)
    bot.leave_unrecorded(fail)
    bot.command(Command("boom", "", fail_later))


@pytest.mark.parametrize("chosen", [[Feature("faulty", faulty), *FEATURES]])
async def test_a_fault_in_a_hook_is_shown_to_the_owner_and_the_line_goes_on(bot, web, caplog):
    qq = bot.qq
    recalled = await qq.group(1, 20002, "发错了")
    await qq.notice("group_recall", group_id=1, user_id=20002, message_id=recalled)
    await qq.request("friend", user_id=20003)
    assert await bot.ask("钥匙在抽屉里") == ["收到"]
    assert await bot.ask("/agent.boom") == ["这个命令出错了，详情在日志里"]
    assert await bot.ask("/agent.reset", role="admin") == ["上下文已重置，长期记忆还在"]

    said = [line.text for line in await bot.lines(group(1)) if not line.hidden]
    assert said == ["@群友 钥匙在抽屉里", "收到"]
    assert bot.services.approvals.pending()
    assert (await bot.services.memory.census(group(1))).lines["20001"] == 1
    count = "SELECT count(*) FROM chats"
    assert bot.runtime.store.database.peek(lambda c: c.exec_driver_sql(count).scalar())
    overview = (await web.get("/webui/")).text
    for when in ("收到消息", "保存消息", "删除相关记录", "改写回复", "结束回答", "执行命令"):
        assert f"faulty 在{when}时出错" in overview
    assert "a secret" in caplog.text
    assert "a secret" not in overview
    assert any(sent.user_id == OWNER and "faulty" in sent.text for sent in qq.sent)
