"""A question that got no answer does not use up its asker's quota."""

import pytest

from qunyou.testing import call, fail
from tests.harness import UNHURRIED

SPENT = "今天聊得够多啦"


@pytest.fixture
async def bot(start_bot):
    quotas = {"user_replies_per_day": 2, "user_replies_per_minute": 6}
    return await start_bot(limits=UNHURRIED["limits"] | quotas)


async def answers(bot, times):
    return [text for number in range(times) for text in await bot.ask(f"第 {number} 问")]


@pytest.mark.parametrize("cause", ["provider", "cap", "QQ"])
async def test_a_failure_is_given_back(bot, qq, model, cause):
    await bot.ask("先问一句", user=20002)
    if cause == "provider":
        model.queue(*[fail(400)] * 7)
    elif cause == "cap":
        bot.set(**{"limits.daily_tokens": 1})
    else:
        qq.fail("send_group_msg", times=2)
    assert "收到" not in await answers(bot, 2 if cause == "QQ" else 7)
    bot.set(**{"limits.daily_tokens": 0})
    model.reset()
    *answered, last = await answers(bot, 3)
    assert answered[-2:] == ["收到", "收到"] and SPENT in last


async def test_silence_is_given_back_but_not_without_end(bot, model):
    model.always(call("stop_thinking"))
    (told,) = await answers(bot, 6)
    assert SPENT in told and len(model.requests) == 4
