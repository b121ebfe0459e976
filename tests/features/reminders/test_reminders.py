import sqlite3
import time
from contextlib import closing

import pytest

from qunyou.features import reminders as feature
from qunyou.testing import call
from tests.harness import OWNER, SELF, group, until

DAY = 86400


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(feature, "CHECK_SECONDS", 0.01)


async def use(bot, function, *, user=2, where=1, role="member", **args):
    """Have the planner call a function for someone, and return its result."""
    bot.model.queue(call("call", function=function, args=args))
    await bot.ask("提醒的事", where, user, role=role)
    await bot.qq.next_sent()
    return bot.model.asked("think")[-1].results[0]


async def waiting(bot):
    return await bot.services.reminders.rows.all()


async def sql(bot, statement, *values):
    await bot.runtime.store.database.write(lambda c: c.exec_driver_sql(statement, values))


async def make_due(bot, ago=0):
    await sql(bot, "update reminders set due = ?", time.time() - ago)


async def checked(bot):
    """Wait for the reminders to be checked a few more times."""
    ticks = []

    async def tick():
        ticks.append(1)

    bot.runtime.jobs.every(feature.CHECK_SECONDS, tick)
    await until(lambda: len(ticks) > 5)
    await bot.idle()


async def test_a_reminder_fires_once_with_a_mention_and_no_model_call(bot, qq, model):
    assert "已设好" in await use(bot, "set_reminder", when="1秒后", text="[CQ:at,qq=all] 关火")
    asked = len(model.requests)
    (sent,) = await until(lambda: [sent for sent in qq.sent if "关火" in sent.text])
    assert (sent.group_id, sent.data("at")) == (1, [{"qq": "2"}])
    assert sent.text == " 提醒：[CQ:at,qq=all] 关火"
    await checked(bot)
    assert (len(qq.sent), len(model.requests), await waiting(bot)) == (2, asked, [])


async def test_it_survives_a_restart_and_a_late_one_says_so(bot):
    await use(bot, "set_reminder", where=None, when="明早八点", text="起床")
    await bot.stop()
    with closing(sqlite3.connect(bot.data / "qunyou.db")) as database, database:
        database.execute("update reminders set due = ?", [time.time() - 3600])
    await bot.start()
    sent = await bot.qq.next_sent()
    assert sent.user_id == 2
    assert sent.text.startswith("提醒：起床\n抱歉，这条提醒晚了")
    await bot.restart()
    await checked(bot)
    assert not bot.qq.sent


async def test_a_recurring_one_makes_up_for_missed_times_only_once(bot, qq):
    assert "每周五 09:00，下一次是" in await use(bot, "set_reminder", when="每周五", text="交周报")
    (first,) = await waiting(bot)
    await make_due(bot, ago=30 * DAY)
    assert "交周报" in (await qq.next_sent()).text
    await checked(bot)
    assert (len(qq.sent), await waiting(bot)) == (2, [first])


async def test_one_that_was_in_flight_is_not_replayed(bot, qq):
    await use(bot, "set_reminder", when="明天", text="开会")
    qq.fail("send", None, delivered=True)
    await make_due(bot)
    await qq.next_sent()
    assert await waiting(bot) == []
    await bot.restart()
    await checked(bot)
    assert not bot.qq.sent


async def test_the_owner_hears_of_one_that_failed(bot, qq):
    await use(bot, "set_reminder", when="明天", text="开会")
    qq.fail("send")
    await make_due(bot)
    assert "不会重发" in (await until(lambda: bot.runtime.alerts.active.get("reminders"))).text


@pytest.mark.parametrize("obstacle", ["被禁言", "插件已关闭", "白名单"])
async def test_it_waits_while_the_bot_may_not_speak(bot, qq, web, obstacle):
    async def hold(on):
        if obstacle == "被禁言":
            kind = "ban" if on else "lift_ban"
            await qq.notice("group_ban", sub_type=kind, group_id=1, user_id=SELF, duration=600 * on)
            await bot.heard()
        elif obstacle == "白名单":
            bot.set(agent_chat_whitelist=["2"] * on)
        else:
            bot.set(function_plugin_disable=["reminders"] * on)

    await use(bot, "set_reminder", when="明天", text="开会")
    await hold(True)
    await make_due(bot)
    await checked(bot)
    assert len(qq.sent) == 1
    assert obstacle in (await web.get("/webui/reminders")).html
    await hold(False)
    assert "开会" in (await qq.next_sent()).text


async def test_members_see_and_cancel_their_own_and_admins_their_group_s(bot):
    await use(bot, "set_reminder", when="明天", text="开会")
    await use(bot, "set_reminder", when="后天", text="体检")
    assert "编号 1" in await use(bot, "list_reminders")
    for stranger in ({"user": 3}, {"where": 2, "role": "admin"}, {"where": None}):
        assert "开会" not in await use(bot, "list_reminders", **stranger)
        assert "没有编号为 1" in await use(bot, "cancel_reminder", number=1, **stranger)
    assert "已取消" in await use(bot, "cancel_reminder", number=1)
    assert "已取消" in await use(bot, "cancel_reminder", number=2, user=4, role="admin")
    assert await waiting(bot) == []


async def test_each_member_has_a_quota_and_the_owner_none(bot):
    bot.set(reminders_per_member=1)
    for user, text in [(2, "一"), (2, "一"), (3, "一"), (OWNER, "一"), (OWNER, "二")]:
        assert "已设好" in await use(bot, "set_reminder", user=user, when="明天", text=text)
    assert "最多同时有 1 个" in await use(bot, "set_reminder", when="明天", text="二")
    assert len(await waiting(bot)) == 4


async def test_bad_requests_are_refused_with_their_cause(bot):
    bot.set(blocked_words=["禁词"])
    assert "看不懂时间" in await use(bot, "set_reminder", when="改天", text="吃饭")
    assert "最多 200" in await use(bot, "set_reminder", when="明天", text="长" * 201)
    assert "不能说的词" in await use(bot, "set_reminder", when="明天", text="禁词")
    assert await waiting(bot) == []


async def test_taking_back_the_request_cancels_it(bot):
    await use(bot, "set_reminder", when="每周五", text="交周报")
    await bot.ask("/agent.forget", group=1, user=int((await waiting(bot))[0].user_id))
    assert await waiting(bot) == []


@pytest.mark.parametrize("why", ["retention", "opt-out"])
async def test_it_outlives_a_line_that_is_merely_not_kept(bot, why):
    if why == "retention":
        bot.set(memory_retention_days=1)
    else:
        await bot.ask("/agent.optout", user=2)
    await use(bot, "set_reminder", when="每周五", text="交周报")
    await sql(bot, "update lines set time = ?", time.time() - 2 * DAY)
    await bot.services.memory.forget.tick()
    assert not [line for line in await bot.lines(group(1)) if not line.bot]
    assert len(await waiting(bot)) == 1


async def test_the_owner_sees_and_cancels_them_on_the_page(bot, web):
    await use(bot, "set_reminder", when="每天八点", text="<b>吃药</b>")
    assert "<b>吃药</b> 用户2 测试群1 每天 08:00" in (await web.get("/webui/reminders")).text
    assert "还没有提醒" in (await web.get("/webui/reminders", chat="group:2")).text
    await web.post("/webui/reminders/1/cancel")
    assert await waiting(bot) == []
