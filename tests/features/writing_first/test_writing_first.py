from datetime import timedelta

import pytest

from qunyou.config.paths import Paths
from qunyou.features.backup.archive import write_backup
from qunyou.features.backup.restore import restore_backup
from qunyou.features.writing_first.dates import time_to_ask
from qunyou.testing import call, fail
from tests.clock import MONDAY
from tests.harness import Held, group, private, stored_text

ASKING = call("send_message", content="面试怎么样？")


@pytest.fixture
async def bot(clock, start_bot):
    return await start_bot(write_first=True, follow_up_window=0)


async def tell(bot, *texts):
    for text in texts:
        await bot.ask(text, None, 2)
    bot.qq.sent.clear()
    bot.model.reset()


async def chat_about_hiking(bot):
    for user in (2, 3):
        await bot.qq.group(1, user, "想去爬香山")
    await bot.idle()
    episode = {"title": "爬山", "text": "大家想去爬香山", "lines": [1, 2]}
    bot.model.queue({"episodes": [episode]}, role="memory")
    await bot.services.memory.digester.digest(group(1))
    bot.model.reset()


def said(bot):
    return [sent.text for sent in bot.qq.sent]


@pytest.mark.parametrize(
    ("text", "day", "hour"),
    [
        ("我周五下午有个面试", 4, 19),
        ("今天有个面试", 0, 19),
        ("今晚八点比赛", 0, 22),
        ("今天收到通知，周三面试，周六体检", 2, 19),
        ("三天后出成绩", 3, 19),
        ("周末去爬山", 6, 19),
        *((text, None, None) for text in ("昨天面试了", "早上好", "有一点紧张", "2月3号去过")),
    ],
)
def test_when_to_ask(text, day, hour):
    wanted = None if day is None else MONDAY + timedelta(days=day, hours=hour)
    assert time_to_ask(text, MONDAY + timedelta(hours=10)) == wanted


async def test_it_asks_that_evening_and_never_again_while_unanswered(bot, model, clock, web):
    model.queue(call("call", function="allow_writing_first", args={"allow": True}))
    await tell(bot, "你可以主动找我", "我周五下午有个面试", "周日去体检")
    for day, hour in ((0, 20), (3, 12), (4, 18.9)):
        await clock.reach(bot, day, hour)
    assert not model.requests
    assert "等到 03-08 19:00 再问" in (await web.get("/webui/writing-first")).text
    model.queue(ASKING)
    await clock.reach(bot, 4, 19)
    run = await bot.last_run()
    assert (said(bot), run.reason) == (["面试怎么样？"], "主动开口")
    assert "我周五下午有个面试" in run.events[0]["text"]

    await bot.restart()
    await clock.reach(bot, 6, 19)
    assert (said(bot), len(model.requests)) == ([], 1)
    await tell(bot, "过啦")
    await clock.reach(bot, 6, 20.5)
    brief = (await bot.last_run()).events[0]["text"]
    assert (len(said(bot)), "体检" in brief, "面试" in brief) == (1, True, False)


@pytest.mark.parametrize(
    "how", ["off", "no consent", "别主动找我", "in a group", "/agent.first off", "/agent.forget"]
)
async def test_what_stops_it(bot, model, clock, how):
    await tell(bot, *["/agent.first on"] * (how != "no consent"), "明天面试")
    if how == "off":
        bot.set(private(2), write_first=False)
    elif how == "in a group":
        await bot.ask("以后不要再主动找我了", 1, 2)
    elif how != "no consent":
        await tell(bot, how)
    model.reset()
    await clock.reach(bot, 1, 19)
    assert not model.requests


@pytest.mark.parametrize(
    ("later", "spoke"),
    [
        ([], True),
        ([("/agent.first off", None)], False),
        ([("别主动找我", 1)], False),
        ([("/agent.first off", None), ("/agent.first on", None)], True),
    ],
)
async def test_a_refusal_outlives_a_restore(bot, model, clock, tmp_path, later, spoke):
    await tell(bot, "/agent.first on", "明天面试")
    await bot.idle()
    write_backup(paths := Paths(bot.data), file := tmp_path / "a.zip", secrets=True)
    for text, where in later:
        await bot.ask(text, where, 2)
    left_out = bot.services.writing_first.record(group(1)).left_out
    await bot.stop()
    restore_backup(paths, file)
    await bot.start()
    model.reset()
    await clock.reach(bot, 1, 19)
    assert bool(model.requests) == spoke
    assert bot.services.writing_first.record(group(1)).left_out == left_out


async def test_quiet_hours_the_night_and_the_daily_limit_hold(bot, model, clock):
    bot.set(quiet_hours="18:00-20:00")
    await tell(bot, "/agent.first on", "她特别主动", "明天面试", "明晚七点看电影")
    model.queue(call("stop_thinking"))
    for day, hour, calls in ((1, 19, 0), (1, 20, 1), (1, 21.5, 1), (2, 3, 1), (2, 9, 2)):
        await clock.reach(bot, day, hour)
        assert len(model.requests) == calls, (day, hour)
    assert said(bot) == ["收到"]


async def test_a_long_silence_needs_a_reason_and_uses_it_once(bot, model, clock):
    await tell(bot, "/agent.first on", "我养了只猫叫团子")
    await clock.reach(bot, 4, 12)
    assert not model.requests
    line = next(line for line in await bot.lines(private(2)) if "团子" in line.text)
    await bot.services.memory.remember(line, "养了猫团子")
    model.queue(fail(400, "no"))
    await clock.reach(bot, 4, 13)
    model.reset()
    model.queue(call("send_message", content="团子还好吗"))
    await clock.reach(bot, 7, 14)
    assert "你们已经 7 天没说话了" in model.requests[0].text
    assert "养了猫团子" in (await bot.last_run()).events[0]["text"]
    await bot.ask("/agent.forget", None, 2)
    assert "团子" not in stored_text(bot.data)


async def test_a_persona_without_functions_can_decline_too(bot, model, clock):
    await tell(bot, "/agent.first on", "明天面试")
    bot.set(agent_mode=False)
    model.queue("[不说]")
    await clock.reach(bot, 1, 19)
    assert "只写 [不说]" in model.requests[0].text
    assert (said(bot), (await bot.last_run()).outcome) == ([], "silent")


async def test_it_gives_way_when_the_person_speaks(bot, model, clock):
    await tell(bot, "/agent.first on", "明天面试")
    model.queue(held := Held(ASKING))
    clock.set(1, 19)
    await bot.services.writing_first.tick()
    await held.asked.wait()
    assert await bot.ask("面试过啦", None, 2) == ["收到"]
    held.release()
    assert not bot.services.writing_first.record(private(2)).unanswered


async def test_it_revives_a_quiet_group_once(bot, qq, model, clock):
    await chat_about_hiking(bot)
    await clock.reach(bot, 0, 21)
    assert not model.requests
    await clock.reach(bot, 1, 10)
    assert "大家想去爬香山" in model.requests[0].text
    clock.set(1, 15)
    await chat_about_hiking(bot)
    await clock.reach(bot, 5, 10)
    assert (said(bot), model.requests) == (["收到"], [])


@pytest.mark.parametrize(
    ("text", "role"), [("别主动找我", "member"), ("/agent.first off", "admin")]
)
async def test_a_group_s_members_and_admins_can_stop_it(bot, model, clock, text, role):
    await chat_about_hiking(bot)
    await bot.ask(text, 1, 3 if role == "member" else 9, role=role)
    model.reset()
    await clock.reach(bot, 2, 10)
    assert not model.requests
