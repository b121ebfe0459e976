from qunyou.testing.model import call, fail
from tests.harness import SELF


async def test_alerts_that_cannot_reach_the_owner_pause_nothing(bot, qq):
    qq.fail("send_private_msg", times=None)
    for _ in range(4):
        assert not await bot.runtime.outbox.tell_owners("余额不足")
    assert bot.runtime.accounts.is_up(str(SELF))
    assert await bot.ask("在吗") == ["收到"]


async def test_a_failure_after_a_promise_of_more_is_told(bot, model):
    model.queue(call("send_message", content="我查查", more=True), fail(400))
    assert await bot.ask("帮我查") == ["我查查", "我这会儿有点卡，等一下再叫我吧"]


async def test_an_alert_is_not_counted_as_a_reply(bot, web):
    assert await bot.runtime.outbox.tell_owners("余额不足")
    await bot.ask("在吗")
    assert "收到 1，回复 1 " in (await web.get("/webui/")).text
