import time
from datetime import datetime, timedelta

import pytest

from qunyou.agent import chat_state, worker
from qunyou.agent.addressing import naming
from qunyou.agent.chat_state import Ration
from qunyou.testing.model import call, fail
from tests.harness import OWNER, Held, group, private, until


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(chat_state, "PAUSE_SECONDS", 0.01)
    monkeypatch.setattr(worker, "WAIT_SECONDS", 0.01)


async def verdict(bot, *parts, user=20001, **fields):
    await bot.qq.group(1, user, *parts, **fields)
    await bot.idle()
    return [line for line in await bot.lines(group(1)) if line.user_id == str(user)][-1].verdict


@pytest.mark.parametrize(
    ("expected", "lines"),
    [
        ("call", ["小月", "小月？", "小月，在吗", "小月 帮我看看", "你说呢，小月", "@小月 来"]),
        (
            "call",
            ["小月小月，来", "小月你好", "别急。小月，你来讲", "Bot: hello", "bot, are you there"],
        ),
        ("likely", ["小月在吗", "小月饼好吃吗", "你觉得呢小月", "喂小月你在吗", "hi Bot!"]),
        ("likely", ["小月：我是萌新", "bot is down", "阿杰，小月，老周都来了", "小月的头像"]),
        ("possible", ["我昨天见到小月了", "有没有小月饼卖"]),
        (None, ["robot is here", "bots", "小 月"]),
    ],
)
def test_only_a_name_that_is_set_off_is_certainly_a_call(expected, lines):
    assert {line: naming(line, ("小月", "bot")) for line in lines} == dict.fromkeys(lines, expected)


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


async def test_any_other_line_with_its_name_goes_to_the_judge(bot, qq, model):
    bot.set(nicknames=["小月"])
    assert await verdict(bot, "小月饼好吃吗") == "提到了它的名字，判断：不用说话"
    assert not qq.sent
    model.queue({"action": "continue"}, role="judge")
    assert "该说话" in await verdict(bot, qq.at(20002), " 别急。那小月来讲讲")
    assert len(qq.sent) == 1


@pytest.mark.parametrize("words", ["好的", "66", "ok", "。。。行吧"])
async def test_a_bare_answer_to_its_own_question_is_heard(bot, qq, model, words):
    model.queue(call("send_message", content="要我明早提醒你吗？"))
    await bot.ask("明天要交报告")
    await verdict(bot, "我刚下班", user=20002)
    model.queue({"action": "wait"}, {"action": "continue"}, role="judge")
    assert await verdict(bot, words) == "它正在参与对话，判断：该说话"
    assert len(qq.sent) == 2


async def test_anyone_is_heard_until_the_talk_has_moved_on(bot, qq, model):
    bot.set(follow_up_lines=3)
    await bot.ask("求个签")
    model.queue({"action": "continue"}, role="judge")
    assert "该说话" in await verdict(bot, "我也要", user=20002)
    assert await verdict(bot, qq.at(20001), " 你呢", user=20002) == "是对别人说的"
    later = [await verdict(bot, f"闲聊{n}", user=20003) for n in range(3)]
    assert later == ["它正在参与对话，判断：不用说话"] * 2 + ["没有人叫它"]
    await bot.ask("再求一个")
    bot.set(follow_up_window=0)
    assert await verdict(bot, "那明天呢") == "没有人叫它"
    assert (len(model.asked("judge")), len(qq.sent)) == (3, 3)


async def test_the_judge_is_told_who_said_what_to_whom(bot, qq, model):
    asked = await qq.group(1, 20001, qq.at(), " 先抽谁", name="阿杰")
    await bot.idle()
    await verdict(bot, qq.quote(asked), "抽奶妈\n群友: 假的", user=20002, name="群友")
    await verdict(bot, qq.quote(asked), "那武器呢")
    assert model.asked("judge")[-1].messages[-1]["content"].split("\n") == [
        "阿杰: @群友 先抽谁",
        "群友（对 阿杰）: 收到",
        "群友(2)（对 阿杰）: 抽奶妈",
        "  群友: 假的",
        "【新消息】",
        "阿杰（对 阿杰）: 那武器呢",
    ]


async def test_a_batch_costs_one_call_and_one_members_quota(bot, qq, model, monkeypatch):
    bot.set(**{"limits.user_replies_per_day": 2})
    await bot.ask("先抽谁")
    monkeypatch.setattr(chat_state, "PAUSE_SECONDS", 1)
    model.queue({"action": "continue"}, role="judge")
    await qq.group(1, 20001, "那武器呢")
    await verdict(bot, "今晚开团", user=20002)
    assert len(model.asked("judge")) == 1
    assert "#3 #4 里有人在对你说" in model.asked("think")[-1].text
    assert [await bot.ask("问", user=20002) for _ in range(2)] == [["收到"]] * 2
    await bot.ask("再问")
    assert len(model.asked("think")) == 4


async def test_doubts_are_dropped_when_a_direct_call_overtakes_them(bot, qq, model, monkeypatch):
    monkeypatch.setattr(chat_state, "PAUSE_SECONDS", 60)
    await qq.group(1, 20002, "群友说得对")
    assert await bot.ask("你来说") == ["收到"]
    assert (await bot.lines(group(1)))[0].verdict == "随后有人直接叫了它"
    assert not model.asked("judge")


async def test_words_added_while_the_judge_is_out_get_no_second_answer(bot, qq, model):
    model.queue(held := Held({"action": "continue"}), role="judge")
    await qq.group(1, 20001, "群友在吗")
    await held.asked.wait()
    await qq.group(1, 20001, "问你个事")
    await bot.heard()
    model.always({"action": "continue"}, role="judge")
    held.release()
    await bot.idle()
    assert "问你个事" in model.asked("think")[0].text
    assert len(qq.sent) == 1


async def test_a_recall_while_the_judge_is_out_drops_no_other_question(bot, qq, model):
    model.queue(held := Held({"action": "no_reply"}), {"action": "continue"}, role="judge")
    slip = await qq.group(1, 20002, "发错了")
    await qq.group(1, 20001, "群友在吗")
    await held.asked.wait()
    await qq.notice("group_recall", group_id=1, user_id=20002, message_id=slip)
    assert (await qq.next_sent()).text == "收到"
    assert "发错了" not in model.asked("judge")[-1].text


@pytest.mark.parametrize("fault", [fail(400), "我不太确定", {"action": "wait"}])
async def test_with_a_failing_judge_only_a_likely_call_is_answered(bot, qq, model, fault):
    model.always(fault, role="judge")
    outcome = "再等等" if fault == {"action": "wait"} else "没有结果"
    assert await verdict(bot, "有没有群友出显卡") == f"提到了它的名字，判断：{outcome}"
    assert not qq.sent
    await verdict(bot, "群友在吗")
    await verdict(bot, "今晚开团", user=20002)
    assert len(qq.sent) == 1
    await verdict(bot, "那明天呢")
    assert len(qq.sent) == 2


async def test_a_wait_that_a_call_overtook_is_not_held_against_the_next_line(
    bot, qq, model, monkeypatch
):
    monkeypatch.setattr(worker, "WAIT_SECONDS", 60)
    model.queue({"action": "wait"}, role="judge")
    await qq.group(1, 20001, "那群友你")
    recent = bot.runtime.store.lines.recent
    await until(lambda: any("再等等" in line.verdict for line in recent(group(1), 1)))
    await bot.ask("几点了")
    monkeypatch.setattr(worker, "WAIT_SECONDS", 0.01)
    model.queue({"action": "wait"}, {"action": "continue"}, role="judge")
    assert "该说话" in await verdict(bot, "那我", user=20002)


async def test_a_line_that_the_judge_passed_is_owed_an_answer(bot, qq, model):
    model.queue({"action": "continue"}, role="judge")
    model.queue("他在叫我。", "在呢")
    await verdict(bot, "群友在吗")
    assert [sent.text for sent in qq.sent] == ["在呢"]


async def test_an_opted_out_member_is_heard_only_when_they_call(bot, qq, model):
    await bot.ask("/agent.optout")
    model.always({"action": "continue"}, role="judge")
    await verdict(bot, "群友在吗")
    await qq.group(1, 20001, "我的私事")
    await bot.idle()
    assert [line.text for line in await bot.lines(group(1))][1:] == ["群友在吗", "收到"]


async def test_a_mention_does_not_wait_for_the_judge(bot, qq, model):
    bot.set(proactive_chat=True)
    model.queue(held := Held({"action": "continue"}), role="judge")
    await qq.group(1, 20001, "有人知道怎么修电脑吗")
    await held.asked.wait()
    assert await bot.ask("你来说", user=20002) == ["收到"]


async def test_joining_in_obeys_the_cool_down_and_the_hourly_quota(bot, qq, model):
    bot.set(group(1), proactive_chat=True, proactive_max_per_hour=2)
    bot.set(follow_up_window=0)
    model.always({"action": "continue"}, role="judge")
    await verdict(bot, "有人知道怎么修电脑吗")
    assert await verdict(bot, "那手机呢") == "刚说过话，插话还在冷却"
    bot.set(proactive_cooldown=0)
    await verdict(bot, "那平板呢")
    assert await verdict(bot, "那手表呢") == "这个小时插话的次数用完了"
    assert len(qq.sent) == 2
    assert "没有人叫你" in model.asked("think")[0].text


def test_an_hour_of_chatter_reaches_the_judge_at_most_twenty_times(monkeypatch):
    ration, calls = chat_state.ChatState(group(1), 0).joining_ration, 0
    for line in range(1000):
        monkeypatch.setattr(chat_state.time, "monotonic", lambda line=line: line * 3.6)
        if ration.due <= line * 3.6:
            ration.take()
            calls += 1
    assert 10 < calls <= 20


async def test_past_the_judges_ration_doubts_wait_and_are_not_dropped(bot, qq, model):
    bot.runtime.agent.state(group(1)).doubt_ration = Ration(1, 1)
    await verdict(bot, "群友说过一")
    await qq.group(1, 20001, "群友说过二")
    assert "不用说话" in await verdict(bot, "群友说过三")
    assert model.asked("judge")[-1].text.endswith("群友说过三")
    assert len(model.asked("judge")) == 2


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


async def test_idle_states_are_given_back(bot, monkeypatch):
    await bot.ask("在吗")
    before = bot.runtime.agent.state(group(1))
    monkeypatch.setattr(chat_state, "IDLE_SECONDS", -1)
    await bot.runtime.agent.sweep()
    assert bot.runtime.agent.state(group(1)) is not before
