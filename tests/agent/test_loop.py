import json

import pytest

from qunyou.testing.model import Fault, call, fail, say
from tests.harness import KEY, OWNER, Held, group, stored_text, until, write
from tests.talk import APOLOGY

PLUGIN = '''
import asyncio
from qunyou import Context, FunctionPlugin

plugin = FunctionPlugin("probe", "测试")
both = asyncio.Barrier(2)

@plugin.function(effect="read")
async def meet(name: str) -> str:
    """只有两个调用同时进行才会返回。"""
    await both.wait()
    return f"见到了{name}"

@plugin.function(effect="read")
async def bulk(n: int) -> str:
    """很长的结果。"""
    return str(n) * 3000

@plugin.function()
async def tally(ctx: Context) -> str:
    """记一笔。"""
    await ctx.storage.set(ctx.sender.id, await ctx.storage.get(ctx.sender.id, 0) + 1)
    return "记下了"
'''


@pytest.fixture
async def probed(start_bot, data):
    write(data / "plugins/agent/plugins/probe.py", PLUGIN)
    return await start_bot()


def send(text, **more):
    return call("send_message", content=text, **more)


async def test_a_plain_answer_costs_one_call_and_keeps_the_analysis_back(bot, model):
    model.queue(say("他在问好") + send("早啊"))
    assert await bot.ask("早") == ["早啊"]
    assert len(model.requests) == 1
    run = await bot.last_run()
    assert (run.outcome, run.reason) == ("replied", "@ 了它")
    assert [event["kind"] for event in run.events] == ["request", "answer", "sent", "call"]


async def test_stop_thinking_is_silence(bot, model):
    model.queue(call("stop_thinking"))
    assert await bot.ask("没事了") == []
    assert len(model.requests) == 1
    assert (await bot.last_run()).outcome == "silent"


async def test_reply_is_written_from_analysis_guidance_and_verbatim_results(probed, model):
    lookups = call("meet", name="甲") + call("meet", name="乙")
    model.queue(lookups, say("两个都见到了") + call("reply", guidance="报个平安"), "都挺好")
    assert await probed.ask("他们呢") == ["都挺好"]
    (asked,) = model.asked("chat")
    assert not asked.tools
    for wanted in ("见到了甲", "见到了乙", "两个都见到了", "报个平安", "他们呢"):
        assert wanted in asked.text


async def test_blanks_in_optional_arguments_are_not_given(bot, model):
    lookup = call("query_memory", query="钥匙", limit="", person_name="null")
    model.queue(
        call(
            "call", function="remember", args={"content": "钥匙在抽屉里", "topic": "N/A"}, line=""
        ),
        lookup + call("call", function="read_persist", args="None", line="null"),
        send("None", quote="N/A", more=""),
    )
    assert await bot.ask("记一下") == ["None"]
    assert "钥匙在抽屉里" in model.requests[-1].results[1]
    assert not [event for event in (await bot.last_run()).events if "失败" in event["label"]]


async def test_more_keeps_the_run_going(bot, model):
    model.queue(send("等我一下", more=True), send("好了"))
    assert await bot.ask("帮个忙") == ["等我一下", "好了"]


async def test_a_lookup_after_a_holding_word_still_gets_its_answer(bot, model):
    lookup = call("query_memory", query="面馆")
    model.queue(send("我查查", more=True), lookup, "没查到", "没找到那家店")
    assert await bot.ask("哪家店来着") == ["我查查", "没找到那家店"]


async def test_the_same_reply_twice_in_a_step_is_written_once(bot, model):
    model.queue(call("reply", guidance="问好") + call("reply", guidance="问好"), "早", "早上好")
    assert await bot.ask("早") == ["早"]


async def test_a_model_too_small_for_the_functions_still_replies(bot, model):
    model.always(fail(400, "maximum context length is 512 tokens"), role="think")
    model.queue("在呢", role="chat")
    assert await bot.ask("在吗") == ["在呢"]


async def test_prose_alone_is_answered_by_the_replyer(bot, model):
    model.queue("分析：应该回答", "来了")
    assert await bot.ask("在吗") == ["来了"]


async def test_the_step_limit_ends_in_an_answer(bot, model):
    bot.set(max_thinking_times=3)
    model.always(call("list_skills"), role="think")
    assert await bot.ask("想想") == ["收到"]
    assert len(model.asked("think")) == 3


async def test_a_run_may_speak_only_so_often(bot, model):
    bot.set(max_sends_per_run=2)
    model.always(lambda _: send(f"第{len(model.requests)}句", more=True))
    assert await bot.ask("说") == ["第1句", "第2句"]


async def test_a_run_that_takes_too_long_gets_the_notice(bot, model):
    bot.set(run_timeout=0.05)
    model.queue(Held(send("太晚了")))
    assert await bot.ask("在吗") == ["我这会儿有点卡，等一下再叫我吧"]


async def test_a_correction_redoes_the_step_without_repeating_a_write(probed, model):
    qq, held = probed.qq, Held(send("北京晴"))
    model.queue(call("tally"), held, send("上海雨"))
    await qq.group(1, 20001, qq.at(), "北京天气")
    await held.asked.wait()
    await qq.group(1, 20001, "说错了，是上海")
    await probed.heard()
    held.release()
    await probed.idle()
    assert [sent.text for sent in qq.sent] == ["上海雨"]
    assert "是上海" in model.requests[-1].text
    assert await probed.runtime.store.values(group(1), "plugin:probe").items() == {"20001": 1}


async def test_a_step_is_redone_twice_at_most(bot, qq, model):
    async def interrupted(_):
        await qq.group(1, 20001, f"再补充第{len(model.requests)}点")
        await bot.heard()
        return send(f"第{len(model.requests)}稿")

    model.queue(interrupted, interrupted, interrupted)
    await qq.group(1, 20001, qq.at(), "问题")
    assert (await qq.next_sent()).text == "第3稿"


async def test_mentions_that_pile_up_are_answered_together(probed, model):
    qq, held = probed.qq, Held(send("先答甲"))
    model.queue(held, call("tally"), call("tally", line=2), send("一起答"))
    await qq.group(1, 20001, qq.at(), "甲问")
    await held.asked.wait()
    await qq.group(1, 20002, qq.at(), "乙问")
    await qq.group(1, 20003, qq.at(), "丙问")
    await probed.heard()
    held.release()
    await probed.idle()
    assert [sent.text for sent in qq.sent] == ["先答甲", "一起答"]
    assert "#2 #3 在对你说" in model.requests[1].text
    assert "line=编号" in model.requests[2].results[0]
    assert await probed.runtime.store.values(group(1), "plugin:probe").items() == {"20002": 1}


async def test_lines_that_arrive_between_steps_are_picked_up(bot, qq, model):
    held = Held(call("list_skills"))
    model.queue(held)
    await qq.group(1, 20001, qq.at(), "问题")
    await held.asked.wait()
    await qq.group(1, 20002, "旁人插了一句")
    await bot.heard()
    held.release()
    await bot.idle()
    assert "旁人插了一句" in model.requests[1].text


async def test_a_hanging_run_touches_no_other_chat(bot, qq, model):
    model.queue(held := Held(send("慢")))
    await qq.group(1, 20001, qq.at(), "一")
    await held.asked.wait()
    await qq.group(2, 20001, qq.at(), "二")
    assert (await qq.next_sent()).group_id == 2


async def test_bugs_1_and_2_reasoning_and_signatures_are_replayed(bot, model):
    function = {"name": "list_skills", "arguments": "{}"}
    signed = {"id": "a", "type": "function", "function": function, "extra_content": {"sig": "S"}}
    calls = [signed, {"id": "b", "type": "function", "function": function}]
    model.queue(say(None, reasoning_content="悄悄想", tool_calls=calls), send("好"))
    assert await bot.ask("问") == ["好"]
    replayed = next(m for m in model.requests[1].messages if m.get("tool_calls"))
    assert replayed["reasoning_content"] == "悄悄想"
    assert replayed["tool_calls"][0]["extra_content"] == {"sig": "S"}


async def test_bugs_3_and_4_trimming_keeps_pairs_and_the_question(probed, model):
    steps = iter([*(call("bulk", n=n) for n in range(4)), send("完")])
    overflows = []

    def small_context(asked):
        calls = [c["id"] for m in asked.messages for c in m.get("tool_calls", ())]
        results = [m["tool_call_id"] for m in asked.messages if m["role"] == "tool"]
        if calls != results or "那个问题" not in asked.text:
            return fail(400, "messages are malformed")
        if len(asked.text) > 6000:
            overflows.append(asked)
            return fail(400, "This model's maximum context length is 4096 tokens")
        return next(steps)

    model.always(small_context)
    assert await probed.ask("那个问题") == ["完"]
    assert overflows


async def test_bugs_5_and_10_an_empty_answer_is_tried_again_and_leaves_nothing(bot, model):
    spent = say("", finish_reason="length", reasoning_content="想")
    model.queue(spent, spent, say(""), say(""))
    assert await bot.ask("一") == [APOLOGY]
    assert [asked.role for asked in model.requests] == ["think", "think", "chat", "chat"]
    assert await bot.ask("二") == ["收到"]
    assert all(message["content"] for message in model.requests[-1].messages)


async def test_bug_6_text_beside_a_send_is_not_posted(bot, model):
    model.queue(send("hi", more=True), "hi")
    assert await bot.ask("问") == ["hi"]


async def test_bug_7_the_same_send_for_ever_is_sent_once(bot, model):
    bot.set(max_thinking_times=4)
    model.always(send("又是我", more=True))
    assert await bot.ask("问") == ["又是我"]
    assert len(model.requests) == 4


@pytest.mark.parametrize(
    ("answer", "sent"),
    [
        ("<think>x</think>y", ["y"]),
        ("x</think>y", ["y"]),
        ("<think>x", [APOLOGY]),
        ('<tool_call>{"name": "send_message", "arguments": {"content": "半', [APOLOGY]),
        (send("<think>x</think>y"), ["y"]),
    ],
)
async def test_bugs_8_and_9_no_reasoning_or_markup_is_posted(bot, model, answer, sent):
    model.always(answer)
    assert await bot.ask("问") == sent


async def test_bug_11_a_failure_is_one_neutral_notice_and_the_key_is_nowhere(
    bot, qq, model, data, caplog
):
    model.queue(Fault("<html>Bad request</html>", 400))
    model.always(fail(401, f"Incorrect API key provided: {KEY}"))
    assert await bot.ask("一") == ["我这会儿有点卡，等一下再叫我吧"]
    assert await bot.ask("二") == []
    await until(lambda: [s for s in qq.sent if s.user_id == OWNER and "401" in s.text])
    await bot.idle()
    assert KEY not in json.dumps(qq.calls) + caplog.text + stored_text(data)
    assert (await bot.last_run()).outcome == "failed"


async def test_bug_14_requests_share_their_prefix_until_the_history_is_cut(bot, model):
    bot.set(max_history=3)
    for turn in range(5):
        await bot.ask(f"第{turn}问", user=20001 + turn)
    requests = model.requests
    assert len({json.dumps([r.body["tools"], r.messages[0]]) for r in requests}) == 1
    histories = [[m for m in r.messages if m["content"].startswith("#")] for r in requests]
    assert [len(history) for history in histories] == [1, 3, 5, 3, 5]
    assert histories[2][:3] == histories[1]


async def test_an_owner_can_override_a_prompt(bot, model, data):
    write(data / "prompts/planner.md", "你是{name}。{attention} 只说反话。")
    await bot.ask("/agent.reload", user=OWNER)
    await bot.ask("问")
    system = model.requests[0].messages[0]["content"]
    assert "你是群友。这是群聊" in system
    assert "只说反话" in system
