import sqlite3
import time
from contextlib import closing

import pytest

from qunyou.config.paths import Paths
from qunyou.features import reminders as feature
from qunyou.features.backup.archive import write_backup
from qunyou.features.backup.restore import restore_backup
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


async def test_one_from_a_backup_says_that_it_may_be_a_repeat(bot, tmp_path):
    await use(bot, "set_reminder", where=None, when="明早八点", text="吃药")
    await bot.stop()
    with closing(sqlite3.connect(bot.data / "qunyou.db")) as database, database:
        database.execute("update reminders set due = ?", [time.time() - 60])
    write_backup(paths := Paths(bot.data), file := tmp_path / "a.zip", secrets=True)
    await bot.start()
    assert (await bot.qq.next_sent()).text == "提醒：吃药"
    await bot.stop()
    restore_backup(paths, file)
    await bot.start()
    assert "可能已经提醒过了" in (await bot.qq.next_sent()).text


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
    await use(bot, "set_reminder", when="明天", text="再开会")
    await make_due(bot)
    await until(lambda: not bot.runtime.alerts.active)


@pytest.mark.parametrize("how", ["blocked", "left", "left while the bot was away"])
async def test_it_is_not_said_to_someone_who_is_blocked_or_gone(bot, qq, web, how):
    async def away(on):
        if how == "blocked":
            await bot.ask("", 1, 20005, role="admin", message=f"/agent.block 20002 {int(on)}天")
            await qq.next_sent()
        elif on and how != "left":
            qq.fail("get_group_member_info", "群(1)成员20002不存在")
            qq.answer("get_group_member_list", [{"user_id": SELF}, {"user_id": 20003}])
        else:
            await qq.notice("group_decrease" if on else "group_increase", group_id=1, user_id=20002)
            await bot.heard()

    await use(bot, "set_reminder", user=20002, when="明天", text="他的会")
    await use(bot, "set_reminder", user=20003, when="明天", text="别人的会")
    await away(True)
    await make_due(bot)
    assert "别人的会" in (await qq.next_sent()).text
    await checked(bot)
    assert not any("他的会" in sent.text for sent in qq.sent)
    why = "被拉黑了" if how == "blocked" else "已退群"
    assert f"不会提醒：这个人{why}" in (await web.get("/webui/reminders")).text
    await away(False)
    await until(lambda: any("他的会" in sent.text for sent in qq.sent))


async def test_cancelling_one_that_has_gone_says_so(web):
    assert "已经发出" in (await web.post("/webui/reminders/7/cancel")).text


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


async def test_one_for_someone_else_mentions_them_and_they_can_cancel_it(bot, qq):
    await qq.group(1, 3, "大家好", name="王建国")
    for text in ("交房租", "倒垃圾"):
        result = await use(bot, "set_reminder", when="明天", text=text, person_name="老王")
        assert "提醒 王建国（用户2 设的）" in result
    assert "已取消" in await use(bot, "cancel_reminder", number=2, user=3)
    bot.set(quiet_hours="00:00-24:00")
    await make_due(bot)
    await checked(bot)
    assert len(await waiting(bot)) == 1
    bot.set(quiet_hours="")
    sent = await qq.next_sent()
    assert (sent.data("at"), sent.text) == ([{"qq": "3"}], " 用户2 让我提醒你：交房租")


async def test_someone_who_never_spoke_is_known_by_the_mention(bot, qq, model):
    args = {"when": "明天", "text": "开会", "person_name": "@20009"}
    model.queue(call("call", function="set_reminder", args=args))
    await qq.group(1, 2, qq.at(), " 明天提醒 ", qq.at(20009), " 开会")
    await bot.idle()
    assert [reminder.for_id for reminder in await waiting(bot)] == ["20009"]


async def test_nobody_can_be_pestered(bot, qq):
    async def remind(**changes):
        asked = {"when": "明天", "text": "醒醒", "person_name": "小红"}
        return await use(bot, "set_reminder", **asked | changes)

    bot.set(reminders_from_others=2)
    await qq.group(1, 3, "大家好", name="小红")
    assert "没有叫" in await remind(person_name="全体成员")
    assert "只能提醒对方本人" in await remind(where=None)
    assert "只有管理员" in await remind(when="每30分钟")
    assert "已设好" in await remind()
    assert "已设好" in await remind(user=4)
    assert "已经有 2 个" in await remind(user=5)
    await use(bot, "cancel_reminder", number=1)
    assert "今天的被提醒次数" in await remind(user=5)
    bot.set(reminders_from_others=0)
    assert "不能提醒别人" in await remind()


async def test_the_owner_sees_and_cancels_them_on_the_page(bot, web):
    await use(bot, "set_reminder", when="每天八点", text="<b>吃药</b>")
    assert "<b>吃药</b> 用户2 · 测试群1 每天 08:00" in (await web.get("/webui/reminders")).text
    assert "还没有提醒" in (await web.get("/webui/reminders", chat="group:2")).text
    await web.post("/webui/reminders/1/cancel")
    assert await waiting(bot) == []
