import time
from datetime import datetime, timedelta

import pytest

from qunyou.agent import room, worker
from qunyou.agent.addressing import calls_name
from qunyou.testing.model import call, fail
from tests.harness import OWNER, Held, group, private, until


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(room, "PAUSE_SECONDS", 0.01)
    monkeypatch.setattr(worker, "WAIT_SECONDS", 0.01)


async def verdict(bot, *parts, user=20001, **fields):
    await bot.qq.group(1, user, *parts, **fields)
    await bot.idle()
    return [line for line in await bot.lines(group(1)) if line.user_id == str(user)][-1].verdict


@pytest.mark.parametrize(
    "words",
    [
        "小月",
        "小月你好",
        "小月，在吗",
        "你觉得呢小月",
        "@小月 来",
        "小月明天几点上课",
        "hi Bot!",
        "小月写首诗",
        "小月翻译一下这句",
        "小月在干嘛",
    ],
)
def test_a_name_can_call(words):
    assert calls_name(words, ("小月", "bot"))


@pytest.mark.parametrize(
    "words", ["小月饼好吃", "我昨天见到小月了", "robot is here", "小月的头像是什么", "小月写的诗"]
)
def test_a_name_that_is_only_spelt_does_not(words):
    assert not calls_name(words, ("小月", "bot"))


async def test_each_way_of_addressing_runs_at_once(bot, qq, model):
    assert await verdict(bot, "你说呢 ", qq.at(), " 对吧") == "@ 了它"
    assert await verdict(bot, qq.quote(qq.sent[0].id), "为啥", user=20002) == "回复了它"
    assert await verdict(bot, "群友，你好", user=20003) == "叫了它的名字"
    assert await bot.ask("你好", group=None) == ["收到"]
    assert len(model.requests) == len(qq.sent) == 4


async def test_what_is_not_for_the_bot_costs_no_call_and_says_why(bot, qq, model):
    bot.set(proactive_chat=True, ignored_users=[20009])
    assert await verdict(bot, qq.at(20002), " 你呢") == "是对别人说的"
    assert await verdict(bot, "/weather 北京") == "是别的机器人或插件的命令"
    assert (
        await verdict(bot, qq.at(), " 早", user=20008, time=time.time() - 900) == "是积压的旧消息"
    )
    assert await verdict(bot, qq.at(), " 早", user=20009) == "这个人在忽略名单里"
    assert await verdict(bot, "哈哈哈哈") == "没有需要回答的内容"
    now = datetime.now(bot.runtime.config.settings.zone)
    hour = timedelta(hours=1)
    bot.set(quiet_hours=f"{now - hour:%H:%M}-{now + hour:%H:%M}")
    assert await verdict(bot, "有人吗") == "现在是安静时段"
    assert not model.requests
    assert await bot.ask("叫你呢") == ["收到"]


async def test_a_bare_mention_waits_for_its_question(bot, qq, model):
    bot.set(bare_mention_wait=60)
    await qq.group(1, 20001, qq.at())
    await qq.group(1, 20001, "明天下雨吗")
    await bot.idle()
    (asked,) = model.requests
    assert "明天下雨吗" in asked.text


async def test_a_bare_mention_is_answered_when_no_question_comes(bot):
    bot.set(bare_mention_wait=0.02)
    assert await bot.ask("") == ["收到"]


async def test_a_follow_up_goes_to_the_judge(bot, qq, model):
    await bot.ask("今天天气")
    model.queue({"action": "wait"}, {"action": "continue"}, role="judge")
    assert await verdict(bot, "那明天呢") == "刚被回答的人还在说，判断：该说话"
    assert len(qq.sent) == 2
    assert await verdict(bot, "我去吃饭了") == "刚被回答的人还在说，判断：不用说话"
    assert await verdict(bot, "我也去", user=20002) == "没有人叫它"
    assert (len(model.asked("judge")), len(qq.sent)) == (3, 2)


async def test_once_others_have_spoken_only_a_line_that_turns_back_reaches_the_judge(bot, model):
    await bot.ask("今天天气")
    await verdict(bot, "中午吃面", user=20002)
    assert await verdict(bot, "我想吃米饭") == "没有人叫它"
    assert not model.asked("judge")
    assert "判断" in await verdict(bot, "你刚说几度")


async def test_a_failing_judge_means_silence(bot, qq, model):
    await bot.ask("今天天气")
    model.always(fail(400), role="judge")
    assert await verdict(bot, "那明天呢") == "刚被回答的人还在说，判断：没有结果"
    assert len(qq.sent) == 1


async def test_a_mention_does_not_wait_for_the_judge(bot, qq, model):
    bot.set(proactive_chat=True)
    model.queue(held := Held({"action": "continue"}), role="judge")
    await qq.group(1, 20001, "有人知道怎么修电脑吗")
    await held.asked.wait()
    assert await bot.ask("你来说", user=20002) == ["收到"]


async def test_joining_in_obeys_the_cool_down_and_the_hourly_quota(bot, qq, model):
    bot.set(group(1), proactive_chat=True, proactive_max_per_hour=2)
    model.always({"action": "continue"}, role="judge")
    await verdict(bot, "有人知道怎么修电脑吗")
    assert await verdict(bot, "那手机呢") == "刚说过话，插话还在冷却"
    bot.set(proactive_cooldown=0)
    await verdict(bot, "那平板呢")
    assert await verdict(bot, "那手表呢") == "这个小时插话的次数用完了"
    assert len(qq.sent) == 2
    assert "没有人叫你" in model.asked("think")[0].text


def test_an_hour_of_chatter_reaches_the_judge_at_most_twenty_times(monkeypatch):
    chat, calls = room.Room(group(1), 0), 0
    for line in range(1000):
        monkeypatch.setattr(room.time, "time", lambda line=line: 1e9 + line * 3.6)
        if chat.may_judge_joining():
            chat.judged_joining()
            calls += 1
    assert 10 < calls <= 20


async def test_a_member_at_their_quota_is_told_once_and_others_are_served(bot, qq, model):
    bot.set(**{"limits.user_replies_per_minute": 2})
    for _ in range(5):
        await bot.ask("再说")
    await until(lambda: len(qq.sent) == 3)
    assert [sent.text.strip() for sent in qq.sent] == ["收到", "收到", "说得太快啦，歇一分钟再找我"]
    assert await bot.ask("我呢", user=20002) == ["收到"]
    assert [await bot.ask("主人", user=OWNER) for _ in range(3)] == [["收到"]] * 3
    assert len(model.requests) == 6


async def test_the_daily_quota_spans_chats_and_restarts(bot, model):
    bot.set(**{"limits.user_replies_per_day": 1})
    await bot.ask("一")
    await bot.restart()
    await bot.ask("二", group=None)
    assert (await bot.qq.next_sent()).text == "今天聊得够多啦，明天再找我吧"
    assert (await bot.lines(private(20001)))[0].verdict == "今天的回复次数用完了"
    assert len(model.requests) == 1


async def test_a_chat_at_its_quota_is_told_once(bot, qq, model):
    bot.set(**{"limits.chat_sends_per_minute": 2})
    for user in range(20001, 20006):
        await bot.ask("说", user=user)
    await until(lambda: len(qq.sent) == 3)
    assert qq.sent[2].text == "大家太热情了，我缓一分钟"
    assert await bot.ask("别的群", group=2) == ["收到"]
    assert len(model.requests) == 3


async def test_the_daily_cap_is_told_once(bot, model):
    bot.set(**{"limits.daily_tokens": 10})
    answers = [await bot.ask(f"第{turn}问") for turn in range(4)]
    assert [text for texts in answers for text in texts].count("今天的额度用完了，明天再聊吧") == 1
    assert answers[-1] == []
    assert len(model.requests) <= 1


async def test_two_bots_do_not_talk_for_ever(bot, model):
    bot.set(**{"limits.user_replies_per_minute": 1000})
    model.always(lambda _: call("send_message", content=f"第{len(model.requests)}回合"))
    for turn in range(worker.LOOP_EXCHANGES + 3):
        await bot.ask(f"该你了{turn}")
    assert len(model.requests) == worker.LOOP_EXCHANGES
    assert [sent.text for sent in bot.qq.sent[worker.LOOP_EXCHANGES :]] == [worker.LOOP_NOTICE]
    assert await bot.ask("真人来了", user=20002)


async def test_without_a_model_lines_are_stored_and_the_owner_is_told(start_bot):
    bot = await start_bot(configured=False)
    assert await bot.ask("在吗") == []
    told = await bot.qq.next_sent()
    assert told.user_id == OWNER
    assert "还没有配置模型" in told.text
    assert [line.verdict for line in await bot.lines(group(1))] == ["还没有配置模型"]


async def test_groups_off_the_whitelist_are_neither_answered_nor_stored(bot):
    bot.set(agent_chat_whitelist=[2])
    assert await bot.ask("在吗") == await bot.ask("/agent.help") == []
    assert await bot.lines(group(1)) == []
    assert await bot.ask("在吗", group=2) == await bot.ask("在吗", group=None) == ["收到"]


async def test_idle_rooms_are_given_back(bot, monkeypatch):
    await bot.ask("在吗")
    before = bot.runtime.agent.room(group(1))
    monkeypatch.setattr(room, "IDLE_SECONDS", -1)
    await bot.runtime.agent.sweep()
    assert bot.runtime.agent.room(group(1)) is not before
