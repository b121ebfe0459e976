"""QQ and the provider fail under a running bot: it says so, and recovers unaided."""

import asyncio
import itertools

import pytest

from qunyou.llm import client
from qunyou.testing.model import Fault, call, fail
from tests.harness import OWNER, Held, group, until
from tests.talk import APOLOGY


async def test_an_answer_outlives_a_reconnection(bot, qq, model):
    model.queue(held := Held(call("send_message", content="还在")))
    await qq.group(1, 20001, qq.at(), " 在吗")
    await held.asked.wait()
    await qq.disconnect()
    await until(lambda: not bot.runtime.accounts.connected)
    await qq.connect()
    await until(lambda: bot.runtime.accounts.connected)
    held.release()
    await bot.idle()
    assert [sent.text for sent in qq.sent] == ["还在"]


async def test_an_answer_that_finds_qq_gone_is_traced_and_never_sent_late(bot, qq, model):
    model.queue(held := Held(call("send_message", content="还在")))
    await qq.group(1, 20001, qq.at(), " 在吗")
    await held.asked.wait()
    await qq.disconnect()
    await until(lambda: not bot.runtime.accounts.connected)
    held.release()
    await until(lambda: not bot.runtime.agent.busy)
    run = await bot.last_run(group(1))
    assert (run.outcome, "没有连接" in str(run.events)) == ("failed", True)
    await qq.connect()
    await until(lambda: bot.runtime.accounts.connected)
    assert await bot.ask("现在呢") == ["收到"]
    assert len(qq.sent) == 1


@pytest.mark.parametrize(
    "fault", [lambda _: asyncio.Event().wait(), Fault(drip=True)], ids=["hangs", "drips"]
)
async def test_a_provider_that_never_finishes_is_given_up_and_tried_again(bot, qq, model, fault):
    bot.set(model_timeout=1)
    model.queue(fault)
    assert await bot.ask("在吗") == [APOLOGY]
    await until(lambda: any(s.user_id == OWNER and "还没有答完" in s.text for s in qq.sent))
    bot.set(model_timeout=None)
    assert await bot.ask("现在呢") == ["收到"]
    assert not bot.runtime.alerts.active


async def test_a_provider_that_fails_every_other_call_costs_no_answer(bot, qq, model, monkeypatch):
    monkeypatch.setattr(client, "BACKOFF_SECONDS", (0,) * 4)
    faults = [fail(500), fail(429), fail(503), Fault('{"choices": [{"mess'), Fault("")]
    answers = itertools.chain.from_iterable((fault, None) for fault in faults)
    model.always(lambda _: next(answers))
    for number in range(len(faults)):
        assert await bot.ask("在吗", group=number + 1) == ["收到"]
    assert (len(qq.sent), len(model.requests)) == (len(faults), 2 * len(faults))
