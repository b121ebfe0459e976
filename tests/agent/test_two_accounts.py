"""One person writes in private to two of the bot's accounts, whose message ids collide."""

import asyncio
import time

import pytest

from qunyou.adapters import onebot_history
from qunyou.testing import call, fail
from tests.harness import Held, private, stored_text, until

USER = 20001


@pytest.fixture
async def other(bot, monkeypatch):
    monkeypatch.setattr(onebot_history, "PAUSE_SECONDS", 0)
    return await bot.connect(10002)


def answer(text, **more):
    return call("send_message", content=text, **more)


def got(qq):
    return [sent.text for sent in qq.sent if sent.user_id == USER]


async def write(bot, qq, *parts, **fields):
    number = await qq.private(USER, *parts, **fields)
    await bot.heard(qq)
    return number


async def settle(bot):
    await until(lambda: not (bot.runtime.agent.busy or bot.runtime.router.busy))


async def away(bot, qq):
    await qq.disconnect()
    await until(lambda: str(qq.self_id) not in bot.runtime.accounts.connected)


async def back(bot, qq):
    await qq.connect()
    await bot.heard(await until(lambda: str(qq.self_id) in bot.runtime.accounts.connected and qq))
    await until(lambda: not bot.runtime.store.bookmarks.gaps)
    await asyncio.sleep(0.05)
    await settle(bot)


async def test_a_question_that_comes_during_the_other_accounts_run(bot, qq, other, model):
    model.queue(held := Held(answer("甲答")), answer("乙答"))
    await write(bot, qq, "甲问")
    await held.asked.wait()
    await write(bot, other, "乙问")
    held.release()
    await settle(bot)
    assert (got(qq), got(other)) == (["甲答"], ["乙答"])
    assert "甲答" in model.requests[-1].text


async def test_the_same_words_and_id_waiting_at_both_are_two_questions(bot, qq, other):
    bot.set(reply_inter_message_delay=0.01, private_wait=1)
    assert await write(bot, qq, "在吗") == await write(bot, other, "在吗")
    await settle(bot)
    assert (got(qq), got(other)) == (["收到"], ["收到"])


async def test_a_failure_is_told_where_it_was_asked(bot, qq, other, model):
    model.queue(held := Held(fail(400)))
    await write(bot, qq, "甲问")
    await held.asked.wait()
    await write(bot, other, "乙问")
    held.release()
    await settle(bot)
    assert (got(qq), got(other)) == (["我这会儿有点卡，等一下再叫我吧"], ["收到"])


async def test_a_quota_notice_and_a_commands_result_go_where_they_were_asked(bot, qq, other, model):
    bot.set(**{"limits.user_replies_per_day": 1})
    model.queue(held := Held(answer("甲答")))
    await write(bot, qq, "甲问")
    await held.asked.wait()
    await write(bot, other, "乙问")
    bot.set(reply_inter_message_delay=0.05)
    await write(bot, qq, "/agent.status")
    await write(bot, other, "/agent.help")
    await write(bot, qq, "/agent.status")
    held.release()
    await until(lambda: len(got(qq) + got(other)) == 5)
    assert sorted(text[:2] for text in got(qq)) == ["状态", "状态", "甲答"]
    assert [text[:2] for text in got(other)] == ["@我", "今天"]


async def test_ids_belong_to_their_account(bot, qq, other, model, data):
    number = await write(bot, qq, "要撤回的")
    await settle(bot)
    model.queue(answer("好", quote=1))
    assert await write(bot, other, "要留着的") == number
    await settle(bot)
    assert [part["type"] for part in other.sent[0].segments] == ["text"]

    model.queue(answer("是", quote=1))
    await write(bot, qq, qq.quote(number), "这句")
    await settle(bot)
    assert qq.sent[-1].segments[0] == qq.quote(number)
    lines = await bot.lines(private(USER))
    assert lines[-2].quote_id == lines[0].id

    await qq.notice("friend_recall", user_id=USER, message_id=number)
    await bot.idle()
    await until(lambda: "要撤回的" not in stored_text(data) or "要留着的" not in stored_text(data))
    assert "要留着的" in stored_text(data)


async def test_the_second_account_goes_on_with_the_history(bot, qq, other, model):
    await bot.ask("我叫阿青", group=None)
    await away(bot, qq)
    await write(bot, other, "我叫什么")
    await settle(bot)
    assert got(other) == ["收到"]
    assert "我叫阿青" in model.requests[-1].text


async def test_each_account_catches_up_on_its_own_messages(bot, qq, other):
    await bot.ask("早", group=None)
    await away(bot, qq)
    await qq.private(USER, "错过的", missed=True)
    await write(bot, other, "人呢")
    await settle(bot)
    await back(bot, qq)
    assert (got(qq), got(other)) == (["收到", "收到"], ["收到"])
    heard = [line.text for line in await bot.lines(private(USER)) if not line.bot]
    assert sorted(heard) == sorted(["早", "错过的", "人呢"])


@pytest.mark.parametrize("commands", [["/agent.forget"], ["/agent.off", "/agent.on"]])
async def test_what_was_renounced_through_one_does_not_come_back_through_the_other(
    bot, qq, other, data, commands
):
    bot.set(owners=[str(USER)])
    await bot.ask("早", group=None, time=int(time.time()) - 5)
    await away(bot, qq)
    *before, last = commands
    for command in before:
        await write(bot, other, command)
        await settle(bot)
    await qq.private(USER, "秘密", missed=True)
    await write(bot, other, last)
    await settle(bot)
    await back(bot, qq)
    await bot.idle()
    assert "秘密" not in stored_text(data)
    assert got(qq) == ["收到"]
