"""The same bot under NapCat, LLOneBot and Lagrange. Sources are as in `testing/_clients.py`."""

import time

import pytest

from qunyou.adapters import onebot_history
from qunyou.testing import call
from tests.harness import OWNER, SELF, group, until
from tests.pictures import picture

MUTED = "机器人被禁言了"
every_client = pytest.mark.parametrize("client", ["napcat", "llonebot", "lagrange"])


@pytest.fixture
def client():
    return "napcat"


@pytest.fixture
async def bot(start_bot, client):
    bot = await start_bot(models=[{"model": "vision", "type": "image"}])
    await away(bot)
    bot.qq = await bot.connect(SELF, client=client)
    return bot


async def away(bot):
    await bot.qq.disconnect()
    await until(lambda: not bot.runtime.accounts.connected)


async def back(bot):
    await bot.qq.connect()
    await until(lambda: bot.runtime.accounts.connected)


async def ask(bot, *parts, group=1):
    await bot.qq.group(group, 20001, bot.qq.at(), *parts)
    await bot.idle()
    return bot.model.asked("think")[-1].text


@every_client
async def test_a_conversation_a_lookup_an_image_and_a_failed_send(bot, qq, model):
    bot.set(max_history=4)
    await qq.group(1, 20002, "周六在江边渔火聚餐", name="小红")
    slip = await qq.group(1, 20002, "发错的话")
    await qq.notice("group_recall", group_id=1, user_id=20002, operator_id=20002, message_id=slip)
    model.queue(call("send_message", content="@小红 来了", quote=2))
    seen = await ask(bot, qq.at(20002), "在吗")
    assert "@小红 在吗" in seen and "发错的话" not in seen
    assert qq.sent[0].data("at") == [{"qq": "20002"}] and qq.sent[0].data("reply")
    await qq.group(1, 20003, qq.quote(qq.sent[0].id), "真的吗")
    await bot.idle()
    assert qq.sent[1].text == "收到"
    assert await bot.ask("悄悄话", group=None, sub_type="group", group_id=1) == ["收到"]

    for number in range(9):
        await qq.group(1, 20003, f"闲聊{number}")
    await bot.idle()
    model.queue(call("query_memory", query="聚餐"), call("send_message", content="江边渔火"))
    await ask(bot, "去哪吃")
    assert "周六在江边渔火" in model.requests[-1].results[0] and qq.sent[-1].text == "江边渔火"

    model.always("一只橘猫", role="image")
    assert "一只橘猫" in await ask(bot, "这是啥", qq.image(picture("blue")))
    seen = await ask(bot, "这个呢", qq.forward(("阿明", "转发里的话")))
    assert "阿明: 转发里的话" in seen

    sent = len(qq.sent)
    await qq.mute(1, 600, missed=True)
    model.queue(call("send_message", content="发不出的话"))
    await ask(bot, "还在吗")
    assert len(qq.sent) == sent and (await bot.last_run()).outcome == "failed"
    await qq.mute(1, 0)
    model.queue(call("send_message", content="长" * 2000))
    assert "发不出的话" not in await ask(bot, "写长点")
    assert qq.sent[-1].data("node") and len(qq.sent) == sent + 1
    await qq.group(1, 20005, qq.quote(long := qq.sent[-1].id), "/agent.undo", role="admin")
    await bot.idle()
    assert long not in qq.messages and "已撤回" in qq.sent[-1].text


@every_client
async def test_what_was_said_while_it_was_away_is_fetched_in_order(bot, qq, monkeypatch):
    monkeypatch.setattr(onebot_history, "PAUSE_SECONDS", 0)
    await qq.group(1, 20001, "之前")
    await bot.idle()
    await away(bot)
    missed = [f"错过{number}" for number in range(45)]
    for text in missed:
        await qq.group(1, 20001, text, missed=True)
    await back(bot)
    await until(lambda: len(bot.runtime.store.lines.recent(group(1), 99)) == 46)
    assert [line.text for line in await bot.lines(group(1))] == ["之前", *missed]


@every_client
async def test_a_request_that_qq_no_longer_has_is_not_called_approved(bot, qq):
    """Lagrange's `Request/SetFriendAddRequestOperation.cs` answers status `ok` with code 1."""
    request = {"post_type": "request", "request_type": "friend", "self_id": SELF, "flag": "old"}
    await qq.push(request | {"user_id": 20002})
    await qq.next_sent()
    await qq.request("friend", user_id=20003)
    await qq.next_sent()
    assert "没能同意" in (await bot.ask("/agent.approve 20002", None, OWNER))[0]
    assert "已同意" in (await bot.ask("/agent.approve 20003", None, OWNER))[0]


@pytest.mark.parametrize("client", ["napcat", "llonebot"])
async def test_a_whole_group_mute_that_began_or_ended_while_away_is_learnt(bot, qq):
    """Both clients' `action/group/GetGroupInfo.ts`."""
    await bot.ask("在吗")
    for seconds, reason in ((600, MUTED), (0, "")):
        await away(bot)
        await qq.mute(1, seconds, everyone=True, missed=True)
        await back(bot)
        await until(lambda reason=reason: bot.runtime.silence.why(group(1)) == reason)
    assert await bot.ask("解除了") == ["收到"]


@pytest.mark.parametrize(("role", "ago"), [("admin", -600), ("member", 600)])
async def test_a_whole_group_mute_binds_neither_an_admin_nor_after_its_end(bot, qq, role, ago):
    await bot.ask("在吗")
    await away(bot)
    qq.calls.clear()
    qq.answer("get_group_member_info", {"role": role, "shut_up_timestamp": 0})
    qq.answer("get_group_info", {"shut_up_all_timestamp": int(time.time()) - ago})
    await back(bot)
    await until(lambda: ("get_group_info", {"group_id": 1, "no_cache": True}) in qq.calls)
    await bot.idle()
    assert await bot.ask("还在吗") == ["收到"]


async def test_failures_in_one_group_pause_only_that_group(bot, qq, model):
    await qq.mute(1, 600, everyone=True, missed=True)
    for _ in range(5):
        await bot.ask("问")
    assert len(model.requests) == 3 and bot.runtime.accounts.is_up(str(SELF))
    assert "group:1 的消息连续失败" in (await qq.next_sent()).text
    assert await bot.ask("这里呢", group=2) == ["收到"]
    assert "暂停" in bot.runtime.silence.why(group(1))


async def test_a_forward_that_napcat_doubts_is_not_sent_again(bot, qq, model):
    """`action/msg/SendMsg.ts` swallows the last step's error, and names the upload instead."""
    qq.fail("send_group_forward_msg", "发送转发消息（res_id：aB3x 失败", delivered=True)
    model.queue(call("send_message", content=(text := "这是一句话。" * 600)))
    assert await bot.ask("写长点") == [text]


async def test_forwards_inside_forwards_are_read_three_deep(bot, qq):
    """`action/go-cqhttp/GetForwardMsg.ts`: an inner one comes only in `content`."""
    forward = "最深的话"
    for depth in (4, 3, 2, 1, 0):
        forward = qq.forward(("阿明", f"第{depth}层"), ("小红", forward))
    seen = await ask(bot, "看看这个", forward)
    assert "阿明: [内层转发]第1层" in seen and "第3层" in seen and "第4层" not in seen


async def test_a_face_that_we_do_not_know_has_napcats_name(bot):
    """`faceElement` in `api/msg.ts`."""
    named = {"type": "face", "data": {"id": "9001", "raw": {"faceText": "/新表情"}}}
    nameless = {"type": "face", "data": {"id": "9002", "raw": {"faceText": None}}}
    assert "[新表情][表情]" in await ask(bot, "看", named, nameless)
