import pytest

from qunyou.testing import call, fail
from tests.clock import settle
from tests.harness import OWNER, Held, private, until, write

pytestmark = pytest.mark.usefixtures("clock")

WEATHER = "查一下杭州的天气"
PLUGIN = '''
from qunyou import Context, FunctionPlugin
plugin = FunctionPlugin("gate", "门")

@plugin.function(access="admin", effect="read")
async def open_gate(ctx: Context) -> str:
    """开门"""
    return f"{ctx.sender.id} 开了门"
'''


@pytest.fixture
async def bot(clock, start_bot, data):
    write(data / "plugins/agent/plugins/gate.py", PLUGIN)
    return await start_bot()


async def use(bot, function, *, where=1, user=2, role="admin", **args):
    bot.model.queue(call("call", function=function, args=args))
    await bot.ask("安排一下", where, user, role=role)
    result = bot.model.asked("think")[-1].results[0]
    bot.qq.sent.clear()
    bot.model.reset()
    return result


async def schedule(bot, when="每天早上八点", **who):
    return await use(bot, "schedule_task", when=when, task=WEATHER, **who)


def task(bot, number=1):
    return bot.services.reminders.rows.get(number)


def said(bot):
    return [sent.text for sent in bot.qq.sent if sent.user_id != OWNER]


async def test_it_runs_with_its_creator_s_authority_as_it_is_then(bot, qq, model, clock):
    assert "每天 08:00" in await schedule(bot)
    model.queue(call("open_gate"), call("send_message", content="晴"))
    await clock.reach(bot, 0, 8)
    assert WEATHER in model.requests[0].text
    assert (model.requests[1].results, said(bot)) == (["2 开了门"], ["晴"])

    qq.member(1, 2, role="member")
    model.queue(call("open_gate"))
    await clock.reach(bot, 1, 8)
    assert "权限不足" in model.requests[-1].results[0]

    await qq.notice("group_decrease", group_id=1, user_id=2)
    await until(lambda: bot.services.reminders.bar(task(bot)))
    await clock.reach(bot, 2, 8)
    await clock.reach(bot, 2, 10)
    assert (len(said(bot)), task(bot).runs[0][2]) == (2, "错过了：创建的人已退群")


async def test_who_may_create_one_and_how_many(bot):
    assert "只有管理员" in await schedule(bot, role="member")
    assert "已设好" in await schedule(bot, role="member", where=None)
    bot.set(tasks_by_members=True, reminders_per_member=2)
    assert "已设好" in await schedule(bot, role="member")
    assert "已设好" in await use(bot, "set_reminder", when="明天", text="开会")
    assert "最多同时有 2 个" in await schedule(bot, "每周五")
    assert f"的定时任务：{WEATHER}" in await use(bot, "list_reminders")
    assert "已取消" in await use(bot, "cancel_reminder", number=2)


async def test_it_cannot_create_tasks_or_reminders(bot, model, clock):
    await schedule(bot)
    model.queue(
        call("call", function="schedule_task", args={"when": "每小时", "task": "再来"})
        + call("call", function="set_reminder", args={"when": "每小时", "text": "再来"})
    )
    await clock.reach(bot, 0, 8)
    assert ["不能再建任务" in result for result in model.requests[1].results] == [True, True]
    assert len(await bot.services.reminders.rows.all()) == 1


async def test_it_counts_against_the_quota_and_the_caps(bot, model, clock):
    await schedule(bot, "每2小时")
    bot.set(limits={"user_replies_per_day": 1})
    await clock.reach(bot, 0, 9.1)
    await clock.reach(bot, 0, 11.1)
    assert [run[2] for run in task(bot).runs] == [
        "没有执行：创建的人今天的回复次数用完了",
        "已发出",
    ]
    bot.set(limits={"user_replies_per_day": 0, "daily_tokens": 1})
    await clock.reach(bot, 0, 13.1)
    await clock.reach(bot, 0, 14.5)
    assert (len(model.requests), task(bot).runs[0][2]) == (1, "错过了：今天的额度用完了")


@pytest.mark.parametrize(("back", "runs"), [(8.5, 1), (9.5, 0)])
async def test_after_days_away_it_runs_once_if_it_is_still_timely(bot, clock, back, runs):
    await schedule(bot)
    await bot.stop()
    clock.set(3, back)
    await bot.start()
    await settle(bot)
    assert len(said(bot)) == runs
    await clock.reach(bot, 4, 8)
    assert len(said(bot)) == runs + 1


async def test_a_run_that_a_restart_cut_short_is_not_repeated(bot, model, clock):
    await schedule(bot, "今天八点")
    model.queue(held := Held(call("send_message", content="晴")))
    clock.set(0, 8)
    await held.asked.wait()
    await bot.restart()
    held.release()
    await settle(bot)
    assert (said(bot), len(model.requests), task(bot).paused) == ([], 1, "已结束")
    clock.set(8, 8)
    await bot.services.reminders.tasks.sweep()
    assert not task(bot)


async def test_one_that_keeps_failing_is_paused_and_the_owner_told(bot, qq, model, clock):
    await schedule(bot)
    model.always(fail(400, "no"))
    for day in range(5):
        await clock.reach(bot, day, 8)
    assert [run[2] for run in task(bot).runs] == ["失败"] * 3
    await until(lambda: any("编号 1）连续 3 次失败" in sent.text for sent in qq.sent))
    assert not said(bot)
    await bot.restart()
    assert "task 1" in bot.runtime.alerts.active
    await bot.services.reminders.editing.switch(task(bot), True)
    assert "task 1" not in bot.runtime.alerts.active


async def test_quiet_hours_hold_and_its_creator_is_warned(bot, model, clock):
    bot.set(quiet_hours="23:00-07:00")
    assert "安静时段" in await schedule(bot, "每天23点半")
    for day, hour in ((0, 23.5), (1, 0.7), (1, 7)):
        await clock.reach(bot, day, hour)
    assert (model.requests, task(bot).runs[0][2]) == ([], "错过了：现在是安静时段")


async def test_taking_back_the_request_cancels_it_unless_the_owner_rewrote_it(bot):
    await schedule(bot)
    await schedule(bot, "每周五")
    await bot.services.reminders.editing.edit(task(bot, 2), None, "讲个笑话")
    await bot.ask("/agent.forget", user=2)
    assert [row.text for row in await bot.services.reminders.rows.all()] == ["讲个笑话"]


async def test_one_that_is_added_switched_off_waits_for_the_owner(bot, clock):
    reminders = bot.services.reminders
    for day in (0, 1):
        added = await reminders.add_task(private(5), "每天8点", WEATHER, paused=True)
        await clock.reach(bot, day, 8.2)
    await reminders.editing.switch(added, True)
    await settle(bot)
    assert (added.id, said(bot)) == (1, [])
    await clock.reach(bot, 2, 8)
    assert [sent.user_id for sent in bot.qq.sent] == [5]


async def test_the_page_creates_edits_runs_pauses_and_deletes(bot, web, model):
    await bot.ask("在吗")
    bot.qq.sent.clear()
    form = (await web.get("/webui/reminders/new")).form("/webui/reminders/new")
    refused = await web.submit(form, chat="group:1", when="改天", text="<b>早</b>")
    assert refused.status == 422
    assert "看不懂时间" in refused.text
    kept = refused.form("/webui/reminders/new").fields
    assert (kept["chat"], kept["text"]) == (["group:1"], ["<b>早</b>"])
    page = await web.submit(form, chat="group:1", when="每2小时", text="<b>早</b>")
    assert "只有主人能取消" in await use(bot, "cancel_reminder", number=1)
    due, stale = task(bot).due, page.form("/webui/reminders/1", when="每2小时")
    await web.submit(stale, text="说早安")
    assert (task(bot).text, task(bot).due) == ("说早安", due)
    await web.submit(stale, when="每天9点")
    assert (task(bot).text, task(bot).repeat) == ("说早安", "每天 09:00")

    model.queue(held := Held(call("send_message", content="不该发")))
    await web.post("/webui/reminders/1/run")
    await held.asked.wait()
    assert "正在执行" in (await web.post("/webui/reminders/1/run")).text
    await web.post("/webui/reminders/1/switch", on="false")
    held.release()
    await web.post("/webui/reminders/1/run")
    await until(lambda: task(bot).runs[0][1])
    assert (said(bot), task(bot).paused) == (["收到"], "已暂停")
    trace = f"/webui/runs/{task(bot).runs[0][1]}"
    assert (await web.get("/webui/reminders")).find(href=trace)
    assert "说早安" in (await web.get(trace)).text

    await web.post("/webui/reminders/1/cancel")
    assert "已经删除" in (await web.submit(stale, text="晚了")).text
    restore = next(f for f in (await web.get("/webui/trash")).forms if "restore" in f.action)
    await web.submit(restore)
    assert (task(bot, 2).text, task(bot, 2).paused) == ("说早安", "已暂停")
