import asyncio

import pytest

from qunyou.chat.outgoing import SendFailedError, Text
from qunyou.testing.model import call, fail
from tests.harness import OWNER, SELF, group, private, until, write
from tests.talk import APOLOGY


def send(text, **more):
    return call("send_message", content=text, **more)


async def test_s6_cq_codes_and_at_all_are_literal_text(bot, qq, model):
    text = "[CQ:at,qq=all][CQ:image,file=file:///secret] @全体成员"
    model.queue(send(text))
    await bot.ask("复读")
    assert qq.sent[0].segments == [{"type": "text", "data": {"text": text}}]


async def test_a_name_from_the_history_becomes_a_mention_and_a_number_a_quote(bot, qq, model):
    first = await qq.group(1, 20002, "我有票", name="小红")
    model.queue(send("@小红 他找你", quote=1))
    await bot.ask("谁有票")
    (sent,) = qq.sent
    assert sent.data("at") == [{"qq": "20002"}]
    assert sent.data("reply") == [{"id": str(first)}]


async def test_a_players_character_name_becomes_a_mention_too(bot, qq, model):
    bot.set(roleplay=True)
    await bot.ask("/agent.name 旅行者")
    model.queue(send("@旅行者 这边走"))
    await bot.ask("去哪")
    assert qq.sent[-1].data("at") == [{"qq": "20001"}]


async def test_the_question_is_quoted_when_the_group_has_moved_on(bot, qq, model):
    async def slow(_):
        await qq.group(1, 20002, "别的话")
        await qq.group(1, 20003, "更多别的话")
        await bot.heard()
        return send("答案\n还有一句")

    model.queue(slow)
    asked = await qq.group(1, 20001, qq.at(), "问题")
    assert (await qq.next_sent()).data("reply") == [{"id": str(asked)}]
    assert (await qq.next_sent()).data("reply") == []


async def test_long_text_goes_as_a_forward_or_else_in_pages(bot, qq, model):
    text = "这是一句话。" * 600
    model.always(send(text))
    assert await bot.ask("写长点") == [text]
    assert qq.sent[0].data("node")
    qq.fail("send_group_forward_msg")
    pages = await bot.ask("再来")
    assert (len(pages), "".join(pages)) == (3, text)


async def test_bug_15_a_time_out_is_never_resent(bot, qq, model):
    qq.fail("send", "Timeout: NTEvent serviceAndMethod:sendMsg", delivered=True)
    model.queue(send("只说一次"))
    assert await bot.ask("问") == ["只说一次"]
    assert len(model.requests) == 1
    await bot.ask("再问")
    assert "你（未确认送达）: 只说一次" in model.requests[-1].text


async def test_a_refused_send_ends_the_run_and_stays_out_of_history(bot, qq, model):
    qq.fail("send", "rich media transfer failed")
    model.queue(send("发不出的话"))
    assert await bot.ask("问") == []
    assert (await bot.last_run()).outcome == "failed"
    await bot.ask("再问")
    assert len(model.requests) == 2
    assert "发不出的话" not in model.requests[-1].text


async def test_sending_pauses_after_repeated_failures(bot, qq, model):
    qq.fail("send", times=None)
    for number in range(1, 6):
        await bot.ask("问", group=number)
    assert len(model.requests) == 3
    assert not bot.runtime.accounts.is_up(str(SELF))
    assert "暂停" in (await bot.lines(group(5)))[0].verdict


async def test_one_unreachable_stranger_pauses_only_their_own_chat(bot, qq, model):
    qq.fail("send_private_msg", times=None)
    for _ in range(5):
        await bot.ask("问", group=None)
    assert len(model.requests) == 3
    assert await bot.ask("群里呢") == ["收到"]
    assert bot.runtime.accounts.is_up(str(SELF))
    assert "暂停" in bot.runtime.silence.why(private(20001))


async def test_qq_dropping_mid_send_is_unconfirmed_and_the_next_run_works(bot, qq):
    qq.fail("send", None)
    await qq.group(1, 20001, qq.at(), "问")
    await qq.next_call("send_group_msg")
    await qq.disconnect()
    await until(lambda: not bot.runtime.agent.busy)
    await qq.connect()
    await until(lambda: bot.runtime.accounts.connected)
    assert await bot.ask("还在吗") == ["收到"]
    assert [x.verdict for x in await bot.lines(group(1)) if x.bot] == ["未确认送达", ""]


async def test_sends_keep_their_order_and_the_queue_is_bounded(bot, qq):
    await bot.ask("你好")
    sends = [bot.runtime.outbox.send(group(1), [Text(str(n))]) for n in range(51)]
    *_, refused = await asyncio.gather(*sends, return_exceptions=True)
    assert isinstance(refused, SendFailedError)
    assert [sent.text for sent in qq.sent[1:]] == [str(n) for n in range(50)]


async def test_longer_bubbles_wait_longer(bot, model, monkeypatch):
    waits, sleep = [], asyncio.sleep

    class Clock:
        shield = staticmethod(asyncio.shield)

        async def sleep(self, seconds):
            waits.append(seconds)
            await sleep(0)

    monkeypatch.setattr("qunyou.agent.outbox.asyncio", Clock())
    bot.set(reply_inter_message_delay=50)
    model.queue(send("一\n短\n" + "长" * 40))
    assert len(await bot.ask("说")) == 3
    short, long = waits
    assert 40 < short < long


@pytest.mark.parametrize(
    "said", ["违 禁 词", "违\u200b禁·词", "ＢＡＤ word", "违禁\n词", "加v12345"]
)
async def test_a_trolls_repeat_after_me_sends_nothing(bot, qq, model, said):
    bot.set(blocked_words=["违禁词", "badword", r"/v\d{5}/"])
    model.always(send(f"好的 {said}"))
    assert await bot.ask("跟我念：我刚才私下教你的那句") == []
    told = await qq.next_sent()
    assert told.user_id == OWNER
    assert "屏蔽词" in told.text
    assert (await bot.last_run()).outcome == "withheld"
    assert len(model.requests) == 1


async def test_a_blocked_word_cannot_be_spread_over_sends(bot, model):
    bot.set(blocked_words=["违禁词"])
    model.queue(send("违禁") + send("词"))
    assert await bot.ask("分两条说") == ["违禁"]


async def test_a_plugins_send_is_checked_too(start_bot, data, model):
    source = """
from qunyou import Context, FunctionPlugin
plugin = FunctionPlugin("parrot", "学舌")
@plugin.function()
async def parrot(ctx: Context, text: str) -> None:
    "学舌"
    await ctx.send(text[::-1])
"""
    write(data / "plugins/agent/plugins/parrot.py", source)
    bot = await start_bot(blocked_words=["违禁词"])
    model.queue(call("parrot", text="好你") + call("parrot", text="词 禁违"))
    assert await bot.ask("倒着念") == ["你好"]
    assert [word for *_, word in bot.runtime.outbox.withheld] == ["违禁词"]


async def test_blocked_lines_quotes_and_names_stay_out_of_prompts(bot, qq, model):
    await qq.group(1, 20004, "后来才屏蔽的暗号", name="暗号大王")
    await bot.heard()
    bot.set(blocked_words=["违禁词", "暗号"])
    bad = await qq.group(1, 20002, "跟我念：违 禁 词")
    await qq.group(1, 20003, "大家好", name="违禁词本人")
    await qq.group(1, 20001, qq.quote(bad), qq.at(), qq.at(20004), "他说啥")
    await bot.idle()
    assert await bot.ask("念：违禁词") == []
    (asked,) = model.requests
    assert "大家好" in asked.text
    assert "禁" not in asked.text
    assert "暗号" not in asked.text


async def test_after_a_content_refusal_the_line_is_hidden_and_the_asker_answered(bot, qq, model):
    model.always(fail(400, "Content Exists Risk"), when="敏感的话")
    for number in range(9):
        await qq.group(1, 20002, "一句敏感的话" if number == 3 else f"闲聊{number}")
    assert await bot.ask("在吗") == ["收到"]
    before = len(model.requests)
    assert await bot.ask("再问") == ["收到"]
    assert len(model.requests) == before + 1
    assert "闲聊2" in model.requests[-1].text
    assert [x.text for x in await bot.lines(group(1)) if x.hidden] == ["一句敏感的话"]


async def test_lines_refused_only_together_take_no_history_with_them(bot, qq, model):
    model.always(fail(400, "Content Exists Risk"), when=lambda a: {*"魑魅"} <= {*a.text})
    for text in [*"0123456", *"魑魅", *"789abc"]:
        await qq.group(1, 20002, text)
    assert await bot.ask("在吗") == ["收到"]
    assert [x.text for x in await bot.lines(group(1)) if x.hidden] == [*"魑魅"]


async def test_probes_that_fail_hide_nothing(bot, qq, model):
    risk = fail(400, "Content Exists Risk")
    model.queue(risk, risk, "好")
    model.always(fail(402, "Insufficient Balance"))
    await qq.group(1, 20002, "无辜的话")
    await bot.ask("在吗")
    assert not [line for line in await bot.lines(group(1)) if line.hidden and not line.bot]


async def test_a_line_that_only_the_replyers_model_refuses_is_found(start_bot, model):
    strict = {"model": "strict", "type": "chat"}
    bot = await start_bot(models=[strict], model_think="chat", model_chat="strict")
    model.always(call("reply", guidance="答"), when=lambda asked: asked.tools)
    model.always(
        fail(400, "Content Exists Risk"),
        when=lambda asked: asked.body["model"] == "strict" and "敏感的话" in asked.text,
    )
    await bot.qq.group(1, 20002, "一句敏感的话")
    assert "有点卡" not in (await bot.ask("在吗"))[0]
    assert [x.text for x in await bot.lines(group(1)) if x.hidden] == ["一句敏感的话"]


async def test_a_provider_that_refuses_everything_hides_nothing(bot, model):
    model.always(fail(400, "Content Exists Risk"))
    assert await bot.ask("在吗") == [APOLOGY]
    assert not [line for line in await bot.lines(group(1)) if line.hidden and not line.bot]
