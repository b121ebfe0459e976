"""One answer for one thought."""

import pytest

from qunyou.agent import chat_state
from tests.harness import private

TYPING = {"sub_type": "input_status", "user_id": 20001, "group_id": 0}


@pytest.fixture
async def bot(start_bot):
    return await start_bot(reply_inter_message_delay=0.001, private_wait=10)


def seconds_waited(bot):
    """How long after its last line the waiting question is due."""
    waiting = bot.runtime.agent.state(private(20001))
    return waiting.asked_due - waiting.asked_last


async def test_lines_typed_in_a_row_get_one_answer(bot, qq, model):
    for words in ("在吗", "想问下"):
        await qq.private(20001, words)
        await bot.heard()
        assert seconds_waited(bot) == pytest.approx(10)
    bot.set(private_wait=0.05)
    assert await bot.ask("明天几点集合", group=None) == ["收到"]
    (asked,) = model.requests
    assert "#1 #2 #3 在对你说" in asked.text


async def test_typing_holds_the_answer_for_ten_seconds_at_most(bot, qq, model):
    bot.set(private_wait=5)
    await qq.private(20001, "在吗")
    await qq.notice("notify", **TYPING, event_type=2, status_text="对方正在输入...")
    await bot.heard()
    assert seconds_waited(bot) == pytest.approx(5), "a notice that its message overtook"
    for _ in range(2):
        await qq.notice("notify", **TYPING, event_type=1, status_text="对方正在输入...")
        await bot.heard()
        assert seconds_waited(bot) == pytest.approx(10)
    assert not model.requests
    bot.set(private_wait=0.01)
    await qq.notice("notify", **TYPING, event_type=2, status_text="")
    await bot.heard()
    assert seconds_waited(bot) < 10
    assert (await qq.next_sent()).text == "收到"


async def test_someone_who_never_pauses_is_still_answered(bot, monkeypatch):
    monkeypatch.setattr(chat_state, "LONGEST_WAIT_SECONDS", 0.05)
    await bot.ask("在吗", group=None)
    assert seconds_waited(bot) == pytest.approx(0.05)


async def test_nothing_waits_in_a_group_or_where_delays_are_off(bot, qq):
    assert await bot.ask("在吗") == ["收到"]
    in_group = bot.runtime.agent.state(bot.runtime.store.chats.all()[0].chat)
    assert in_group.asked_due == in_group.asked_last
    bot.set(reply_inter_message_delay=0)
    assert await bot.ask("在吗", group=None) == ["收到"]
    assert seconds_waited(bot) == 0
