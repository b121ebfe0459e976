from datetime import date, timedelta

from tests.features.plugins.support import say
from tests.harness import group
from tests.talk import rare, result


async def test_check_in_counts_streaks_for_each_chat_across_restarts(bot):
    async def days_pass(days, user):
        storage = bot.runtime.store.values(group(1), "plugin:daily_check_in")
        record = await storage.get(user)
        earlier = date.fromisoformat(record["last"]) - timedelta(days)
        await storage.set(user, record | {"last": earlier.isoformat()})

    async def check_in(user, name, **where):
        return await result(bot, rare("check_in"), user=user, name=name, **where)

    assert await result(bot, rare("check_in_ranking")) == "还没有人签过到。"
    assert await check_in(21, "小明") == "小明 签到成功，今天第 1 个：连签 1 天，累计 1 天"
    assert "已经签过了：连签 1 天，累计 1 天" in await check_in(21, "小明")
    assert "今天第 2 个" in await check_in(22, "小红")
    await days_pass(2, "21")
    await days_pass(1, "22")
    await bot.restart()
    assert "连签 1 天，累计 2 天" in await check_in(21, "小明")
    assert "连签 2 天，累计 2 天" in await check_in(22, "小红")
    assert await result(bot, rare("check_in_ranking")) == (
        "1. 小红：连签 2 天，累计 2 天\n2. 小明：连签 1 天，累计 2 天"
    )
    assert "今天第 1 个：连签 1 天，累计 1 天" in await check_in(22, "小红", group=2)

    await bot.qq.group(1, 21, "/agent.forget", name="小明")
    await bot.idle()
    assert (await result(bot, rare("check_in_ranking"))).endswith("某位群友：连签 1 天，累计 2 天")
    assert "小明" not in str(bot.runtime.store.values(group(1), "plugin:daily_check_in").peek())


async def test_it_is_a_plain_command_too(bot):
    assert await say(bot, "签到", name="小明") == [
        "小明 签到成功，今天第 1 个：连签 1 天，累计 1 天"
    ]
    assert "已经签过了" in (await bot.ask("/签到"))[0]
    assert await say(bot, "签到排行") == ["1. 小明：连签 1 天，累计 1 天"]
    assert await say(bot, "签到 真麻烦") == []
    assert not bot.model.requests
