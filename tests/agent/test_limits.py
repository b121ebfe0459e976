"""The limits of docs/reference.md that no feature's own tests reach, at their stated sizes."""

import pytest

from qunyou.chat.types import UserError
from qunyou.testing.model import Said, call
from tests.harness import Held, group


@pytest.mark.parametrize(
    ("message", "ending"),
    [
        ("[CQ:dice]" * 300, "]"),
        ("[CQ:dice]" * 301, "[超过 300 段的部分没有保存]"),
        ("[CQ:dice]" * 100_000, "[超过 300 段的部分没有保存]"),
        ("[CQ:a," * 90_000, "[超过 20000 字的部分没有保存]"),
    ],
    ids=["at the limit", "one past", "far past", "never closed"],
)
async def test_a_message_of_too_many_segments_is_cut_and_says_so(bot, message, ending):
    await bot.qq.group(1, 20001, message=message)
    await bot.idle()
    (line,) = await bot.lines(group(1))
    assert line.text.endswith(ending) and ("没有保存" in line.text) == ("没有保存" in ending)


async def test_thirty_questions_wait_and_older_ones_stay_in_history(bot, qq, model):
    model.queue(held := Held(call("stop_thinking")))
    await qq.group(1, 20000, qq.at(), " 先来的")
    await held.asked.wait()
    for number in range(1, 36):
        await qq.group(1, 20000 + number, qq.at(), f" 第{number}问")
    await bot.heard()
    held.release()
    await bot.idle()
    asked = [line.id for line in await bot.lines(group(1)) if not line.bot]
    assert (len(asked), (await bot.last_run()).triggers) == (36, asked[-30:])


async def test_the_model_is_told_of_a_ninth_call_and_of_too_long_a_message(bot, model):
    lookups = [call("query_jargon", words=[f"词{number}"]) for number in range(9)]
    model.queue(sum(lookups, Said()), call("send_message", content="长" * 15_001))
    assert await bot.ask("查一下") == ["收到"]
    results = model.requests[-1].results
    assert ["最多调用 8 个" in result for result in results[:9]] == [False] * 8 + [True]
    assert "最多 15000 字" in results[9]


async def test_too_large_a_value_is_refused_and_the_old_one_kept(bot):
    values = bot.runtime.store.values(group(1), "dice")
    await values.set("a", 1)
    with pytest.raises(UserError, match="最多 1000000"):
        await values.set("a", "x" * 1_000_000)
    assert await values.get("a") == 1
