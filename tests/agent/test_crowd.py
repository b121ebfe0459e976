async def test_a_chat_that_asks_after_a_crowd_does_not_wait_for_all_of_it(bot):
    agent, started = bot.runtime.agent, []
    agent.watchers.append(lambda run, _: started.append(run.chat.id))
    for number in range(1, 41):
        await bot.qq.group(number, 20001, bot.qq.at(), " 在吗")
    await bot.idle()
    assert sorted(sent.group_id for sent in bot.qq.sent) == [*range(1, 41)]
    order = [*dict.fromkeys(started)]
    assert max(order.index("40"), order.index("2")) < 20
