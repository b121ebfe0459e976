"""Plugins' schedules, on a clock that the test moves."""

import time
from datetime import datetime, timedelta
from types import SimpleNamespace

import pytest

from qunyou.features.plugins import schedules
from tests.features.plugins.support import PAGE, faults, install, say
from tests.harness import OWNER, Held, group

PLUGIN = """
@plugin.schedule("每天8点")
async def morning(ctx: Context):
    await ctx.send(await ctx.ask("写一句早安"))
"""


@pytest.fixture
def at(bot, monkeypatch):
    """`await at(day, "08:00")` moves the clock, and returns the groups that were spoken to."""
    zone, clock = bot.runtime.config.settings.zone, SimpleNamespace(time=time.time)
    monkeypatch.setattr(schedules, "time", clock)

    async def move(day, hour):
        before = len(bot.qq.sent)
        moment = datetime.fromisoformat(f"2031-03-01 {hour}").replace(tzinfo=zone)
        clock.time = (moment + timedelta(day)).timestamp
        await bot.services.plugins.start_due()
        await bot.idle()
        return [sent.group_id for sent in bot.qq.sent[before:]]

    return move


async def test_it_runs_once_where_the_owner_turned_it_on(bot, web, at):
    await install(bot, PLUGIN)
    for number in (1, 2):
        await say(bot, "早", group=number)
    assert await at(0, "07:00") == await at(0, "08:00") == []
    form = (await web.get(PAGE)).form(f"{PAGE}/schedules")
    assert "下一次 2031-03-02 08:00" in (await web.submit(form, chats=["", "group:2"])).text
    assert await at(1, "07:59") == []
    assert await at(1, "08:00") == [2]
    await install(bot, PLUGIN + "# changed")
    assert await at(1, "08:01") == []
    await bot.restart()
    assert await at(1, "08:02") == []
    await bot.restart()
    assert await at(2, "08:20") == [2]
    assert await at(5, "12:00") == []
    assert "错过了一次" in faults(bot)

    bot.set(group(2), quiet_hours="0:00-24:00")
    assert await at(6, "08:00") == []
    bot.set(group(2), quiet_hours=None)
    assert await at(6, "08:10") == [2]
    bot.set(function_plugin_disable=["demo"])
    assert await at(7, "08:00") == []
    bot.set(function_plugin_disable=None)
    assert await at(7, "08:01") == []
    await install(bot, PLUGIN.replace("8点", "9点"))
    assert await at(7, "08:02") == [] and await at(7, "09:00") == [2]
    assert await at(8, "08:00") == []
    await install(bot, "")
    assert await at(8, "09:00") == []


async def test_every_second_week_keeps_its_stride_over_missed_times(bot, at):
    await install(bot, PLUGIN.replace("每天8点", "每两周的周六 8:00"))
    await say(bot, "早")
    await at(0, "07:00")
    bot.set(group(1), plugin_schedules=["demo"])
    await at(0, "07:00")
    assert [day for day in (0, 7, 14, 35, 42) if await at(day, "08:00")] == [0, 14, 42]


async def test_one_under_way_outlasts_a_new_version_but_not_a_removal(bot):
    file = bot.data / "plugins/agent/plugins/demo.py"
    await install(bot, PLUGIN)
    for change in (lambda: file.write_bytes(file.read_bytes() + b"# new"), file.unlink):
        bot.model.queue(held := Held("早"))
        await bot.qq.group(1, OWNER, "/agent.schedule demo")
        await held.asked.wait()
        change()
        await bot.runtime.reload()
        held.release()
        await bot.idle()
        assert [sent.text for sent in bot.qq.sent] == ["早"]


async def test_the_owner_can_try_it(bot):
    await install(bot, PLUGIN)
    assert "只有主人" in (await say(bot, "/agent.schedule demo", role="admin"))[0]
    assert "有定时任务的插件：demo" in (await say(bot, "/agent.schedule", user=OWNER))[0]
    assert await say(bot, "/agent.schedule demo", user=OWNER) == ["收到"]
