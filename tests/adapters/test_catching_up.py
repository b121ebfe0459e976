import asyncio
import time

import pytest

from qunyou.adapters import onebot_history
from qunyou.testing import call
from tests.harness import SELF, Held, Process, configure, group, private, stored_text, until


@pytest.fixture(autouse=True)
def unpaced(monkeypatch):
    monkeypatch.setattr(onebot_history, "PAUSE_SECONDS", 0)


async def away(bot):
    await bot.qq.disconnect()
    await until(lambda: not bot.runtime.accounts.connected)


async def back(bot, *, restart=False):
    """The same QQ, with its history, meets the bot again."""
    old = bot.qq
    if restart:
        await bot.stop()
        await bot.start(connect=False)
        bot.qq = await bot.connect(SELF, history=old)
    else:
        await old.connect()
        await until(lambda: bot.runtime.accounts.connected)
    await until(lambda: not bot.runtime.store.bookmarks.gaps)
    await asyncio.sleep(0.05)
    await bot.idle()


async def texts(bot, chat):
    return [line.text for line in await bot.lines(chat)]


@pytest.mark.parametrize("restart", [False, True])
async def test_missed_group_lines_are_stored_once_and_not_answered(bot, qq, model, restart):
    await bot.ask("早")
    await away(bot)
    for number in range(45):
        await qq.group(1, 20002, qq.at(), f" 第{number}句", missed=True)
    for _ in range(2):
        await back(bot, restart=restart)
        missed = [f"@群友 第{number}句" for number in range(45)]
        assert await texts(bot, group(1)) == ["@群友 早", "收到", *missed]
        await away(bot)
    assert len(model.requests) == 1


async def test_missed_lines_go_before_those_heard_since(bot, qq, monkeypatch):
    await qq.group(1, 20001, "一")
    await bot.idle()
    await away(bot)
    await qq.group(1, 20001, "二", missed=True)
    monkeypatch.setattr(onebot_history, "PAUSE_SECONDS", 0.3)
    await qq.connect()
    await qq.group(1, 20001, "三")
    await qq.next_call("get_group_msg_history")
    await until(lambda: not bot.runtime.store.bookmarks.gaps)
    assert await texts(bot, group(1)) == ["一", "二", "三"]


async def test_missed_private_lines_get_one_late_answer(bot, qq, model):
    await bot.ask("早", group=None)
    await away(bot)
    for words in ("在吗", "明天几点集合"):
        await qq.private(20001, words, missed=True)
    for _ in range(2):
        await back(bot, restart=True)
        assert await texts(bot, private(20001)) == ["早", "收到", "在吗", "明天几点集合", "收到"]
    assert "#3 #4 是你不在线时错过的消息，先说一声回晚了" in model.requests[1].text


async def test_what_was_answered_by_hand_is_not_answered_again(bot, qq, model):
    await bot.ask("早", group=None)
    await away(bot)
    await qq.private(20001, "在吗", missed=True)
    await qq.private(SELF, "在的", target_id=20001, missed=True)
    await back(bot)
    assert await texts(bot, private(20001)) == ["早", "收到", "在吗"]


@pytest.mark.parametrize("restart", [False, True])
async def test_a_private_question_that_was_cut_off_is_answered_late(bot, qq, model, restart):
    model.queue(held := Held(call("send_message", content="八点")))
    await qq.private(20001, "几点集合")
    await held.asked.wait()
    await away(bot)
    if not restart:
        held.release()
        await until(lambda: not bot.runtime.agent.busy)
    await back(bot, restart=restart)
    await back(bot, restart=True)
    assert await texts(bot, private(20001)) == ["几点集合", "收到"]


async def test_nothing_forgotten_or_unheard_comes_back(bot, qq, data):
    await qq.group(1, 20001, "留着的")
    await bot.ask("/agent.off", role="admin")
    await qq.group(1, 20001, "关着时说的")
    await bot.ask("/agent.on", role="admin")
    await qq.group(1, 20002, "要忘掉的")
    await bot.ask("/agent.forget", user=20002)
    recalled = await qq.group(1, 20001, "撤回的")
    await qq.notice("group_recall", group_id=1, user_id=20001, message_id=recalled)
    await bot.idle()
    del qq.messages[recalled]
    await away(bot)
    await qq.group(1, 20001, "错过的", missed=True, time=int(time.time()) + 1)
    await back(bot, restart=True)
    lines = await bot.lines(group(1))
    assert [line.text for line in lines if not line.bot] == ["留着的", "错过的"]
    await bot.ask("/agent.forget")
    await back(bot, restart=True)
    assert "错过的" not in stored_text(data)


async def test_forgetting_a_member_covers_what_is_still_to_be_fetched(bot, qq, monkeypatch):
    await bot.ask("早")
    await away(bot)
    await qq.group(1, 20002, "秘密", missed=True)
    monkeypatch.setattr(onebot_history, "PAUSE_SECONDS", 1)
    await qq.connect()
    await until(lambda: bot.runtime.accounts.connected)
    await bot.ask("/agent.forget", user=20002)
    await qq.next_call("get_group_msg_history")
    await bot.idle()
    assert "秘密" not in await texts(bot, group(1))


async def test_it_is_bounded_and_asks_only_about_served_chats(bot, qq):
    for number in (1, 2):
        await qq.group(number, 20001, "早", time=int(time.time()) - 3 * 86400)
    await bot.idle()
    bot.set(group(2), enabled=False)
    await away(bot)
    for number in range(300):
        await qq.group(1, 20001, f"第{number}句", missed=True)
    await back(bot)
    assert (await texts(bot, group(1)))[1:] == [f"第{number}句" for number in range(200, 300)]
    asked = [params["group_id"] for action, params in qq.calls if "history" in action]
    assert asked == [1] * 5


@pytest.mark.parametrize("answer", [None, {"messages": [None, {"message_id": 1, "time": 1e10}]}])
async def test_a_client_without_history_costs_nothing(bot, qq, answer):
    await bot.ask("早")
    await away(bot)
    qq.answer("get_group_msg_history", answer)
    await back(bot)
    qq.fail("get_group_msg_history", "不支持的Api", retcode=1404)
    await away(bot)
    await back(bot)
    assert await bot.ask("在吗") == ["收到"]


async def test_history_keeps_its_order_when_the_clock_steps_back(bot, qq, model, monkeypatch):
    await bot.ask("/agent.reset", role="admin")
    first = await qq.group(1, 20001, "第一句")
    await bot.idle()
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() - 3600)
    await bot.ask("第二句")
    await back(bot, restart=True)
    await bot.ask("第三句")
    shown = model.requests[-1].text
    assert shown.index("第一句") < shown.index("第二句") < shown.index("第三句")
    await bot.qq.notice("group_recall", group_id=1, user_id=20001, message_id=first)
    await bot.idle()
    assert "（相关消息已被遗忘）" in str((await bot.last_run()).events)


async def test_a_real_process_catches_up_after_a_kill(data, model):
    configure(data, model)
    async with Process(data) as first, first.qq() as qq:
        await qq.private(20001, "早")
        await qq.next_sent()
        await until(lambda: "早" in stored_text(data))
        first.process.kill()
        await first.process.wait()
        await qq.disconnect()
        await qq.private(20001, "明天几点集合", missed=True)
        async with Process(data) as second:
            qq.url = second.ws_url
            await qq.connect()
            await qq.next_sent()
    assert "明天几点集合" in model.requests[-1].text
    assert len(qq.sent) == 2
