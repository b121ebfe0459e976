import os
from types import SimpleNamespace

import pytest

from qunyou.config.paths import Paths
from qunyou.features.backup.archive import write_backup
from qunyou.features.backup.restore import restore_backup
from qunyou.features.report import daily
from tests.features.memory.history import GROUP
from tests.features.report.days import at, talk, topic
from tests.harness import Held, private, until


@pytest.fixture
def clock(monkeypatch):
    fake = SimpleNamespace(now=at(12), time=lambda: fake.now)
    monkeypatch.setattr(daily, "time", fake)
    return fake


@pytest.fixture
async def bot(start_bot, clock, no_font):
    bot = await start_bot(report_least_lines=3, daily_report="晚上十点")
    talk(bot)
    talk(bot, chat=private(22))
    await bot.services.report.daily.tick()
    return bot


@pytest.fixture
def reach(bot, clock):
    async def move(hour, days=-1):
        """How many messages went out by then."""
        clock.now, before, reports = at(hour, days), len(bot.qq.sent), bot.services.report.daily
        for _ in range(2):
            await reports.tick()
            await until(lambda: not reports.busy)
        return len(bot.qq.sent) - before

    return move


def outcome(bot):
    return bot.services.report.daily.plans[GROUP].outcome


async def test_each_day_has_one_through_restarts_and_changes_of_time(bot, model, reach):
    assert await reach(21.9) == 0
    await bot.restart()
    assert (await reach(22), await reach(22.1)) == (1, 0)
    await bot.restart()
    assert await reach(22.2) == 0
    for time, hour, days in (("23:00", 23, -1), ("11:00", 11, 0)):
        bot.set(daily_report="")
        await reach(22.3)
        bot.set(daily_report=time)
        assert (await reach(22.4), await reach(hour, days)) == (0, 0)
    talk(bot, days=0)
    assert await reach(11, days=1) == 1
    assert (await reach(11, days=2), outcome(bot)) == (0, "只有 0 条消息，不到 3 条，没有日报")
    assert len(model.requests) == 2


async def test_it_waits_until_the_bot_may_speak(bot, model, reach):
    bot.set(quiet_hours="23:00-07:00")
    bot.runtime.silence.mutes.set(GROUP, "mute", 1e11)
    assert await reach(22) == 0
    bot.runtime.silence.mutes.set(GROUP, "mute", 0)
    assert await reach(3, days=0) == 0
    await bot.qq.disconnect()
    await until(lambda: not bot.runtime.accounts.connected)
    assert (await reach(7, days=0), model.requests) == (0, [])
    await bot.qq.connect()
    await until(lambda: bot.runtime.accounts.connected)
    assert await reach(8, days=0) == 1
    assert "5 条消息" in bot.qq.sent[-1].text


async def test_after_days_away_only_a_timely_one_is_sent(bot, reach):
    talk(bot, days=2)
    talk(bot, days=3)
    assert await reach(23, days=2) == 1
    assert (await reach(11, days=4), outcome(bot)[:3]) == (0, "错过了")


async def test_one_that_was_made_in_vain_is_not_paid_for_again(bot, model, clock, reach):
    model.queue(held := Held(topic("爬山", 1)), role="memory")
    clock.now = at(22)
    await bot.services.report.daily.tick()
    await held.asked.wait()
    bot.set(GROUP, enabled=False)
    held.release()
    assert await reach(22.1) == 0
    bot.set(GROUP, enabled=True)
    assert (await reach(22.2), len(model.requests)) == (1, 1)


async def test_an_unconfirmed_one_is_not_sent_again_and_the_owner_sees_it(bot, reach, web):
    bot.qq.fail("send", "Timeout: NTEvent sendMsg", delivered=True)
    assert (await reach(22), await reach(22.1)) == (1, 0)
    for path in ("/webui/", "/webui/report"):
        assert "可能没有送到，不会重发" in (await web.get(path)).text


async def test_a_groups_time_is_set_on_the_page(bot, web, reach):
    form = (await web.get("/webui/report")).form("/webui/report/settings")
    own = {"_own.daily_report": "true"}
    for wrong in ("25:00", "周五8点", "随便"):
        assert "应该写成 22:00" in (await web.submit(form, own, daily_report=wrong)).text
    assert "21:30" in (await web.submit(form, own, daily_report="每天 ２１：３０")).text
    assert await reach(21.5) == 1


async def test_a_restored_backup_does_not_send_the_day_again(bot, reach, data, tmp_path):
    await bot.idle()
    write_backup(paths := Paths(data), file := tmp_path / "a.zip", secrets=True)
    assert await reach(22) == 1
    await bot.stop()
    restore_backup(paths, file)
    os.utime(paths.restored, (at(23), at(23)))
    await bot.start()
    assert (await reach(23.1), outcome(bot)) == (0, daily.RESTORED)
    talk(bot, days=0)
    assert await reach(22, days=0) == 1


async def test_the_page_names_the_command_that_members_can_type(bot, web):
    assert "发 /日报 来要" in (await web.get("/webui/report")).text
    bot.set(command_aliases={"安静": "mute"})
    assert "发 /agent.report 来要" in (await web.get("/webui/report")).text
    bot.set(report_commands_per_day=0)
    assert "来要" not in (await web.get("/webui/report")).text
