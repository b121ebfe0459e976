from qunyou.testing.model import call, say


async def test_a_plain_answer_costs_one_call(bot, model):
    model.queue(say("他在问好") + call("send_message", content="早啊"))
    assert await bot.ask("早") == ["早啊"]
    assert len(model.requests) == 1
