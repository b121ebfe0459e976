"""Runs that a feature starts."""

import asyncio

import pytest

from qunyou.agent.errand import Errand
from qunyou.chat.types import UserError
from qunyou.testing import call
from tests.harness import Held, group, stored_text, until


def start(bot, **fields):
    errand = Errand("差事", "说一句早安", **fields)
    return asyncio.create_task(bot.runtime.agent.run_errand(group(1), errand))


async def test_it_waits_for_the_run_under_way_and_its_trace_says_why(bot, qq, model):
    model.queue(held := Held(call("send_message", content="在")), "早安", "早安呀")
    await qq.group(1, 20001, qq.at(), " 在吗")
    await held.asked.wait()
    errand = start(bot, owed=True)
    await bot.heard()
    held.release()
    run = await errand
    assert [sent.text for sent in qq.sent] == ["在", "早安呀"]
    assert (run.reason, run.outcome, run.events[0]["text"]) == ("差事", "replied", "说一句早安")
    assert "说一句早安" in model.requests[1].messages[-1]["content"]


async def test_prose_is_silence_where_nothing_is_owed(bot, qq, model):
    model.queue("算了")
    assert (await start(bot)).outcome == "silent"
    assert (qq.sent, len(model.requests)) == ([], 1)


async def test_it_does_not_begin_where_the_bot_is_off(bot, model):
    bot.set(group(1), enabled=False)
    with pytest.raises(UserError, match="已关闭"):
        await start(bot)
    assert not model.requests


async def test_cancelling_the_call_stops_the_run(bot, qq, model):
    model.queue(held := Held(call("send_message", content="早")))
    errand = start(bot)
    await held.asked.wait()
    errand.cancel()
    await bot.idle()
    held.release()
    assert ((await bot.last_run()).outcome, qq.sent) == ("cancelled", [])


@pytest.mark.parametrize("source", [False, True])
async def test_a_recall_starts_it_again_unless_it_was_made_from_that_line(bot, qq, model, source):
    said = await qq.group(1, 20001, "发错了")
    await bot.idle()
    model.queue(held := Held(call("stop_thinking")))
    errand = start(bot, sources=[line.id for line in await bot.lines(group(1))] * source)
    await held.asked.wait()
    await qq.notice("group_recall", group_id=1, user_id=20001, message_id=said)
    await until(errand.done)
    held.release()
    await bot.idle()
    assert [sent.text for sent in qq.sent] == ["收到"] * (not source)
    assert ("说一句早安" in stored_text(bot.data)) != source
