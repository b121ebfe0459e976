import pytest

from qunyou.features.approvals import requests as join_requests
from tests.harness import OWNER, group, private, stored_text, until


@pytest.fixture
async def bot(start_bot):
    return await start_bot(new_chats="ask")


async def order(bot, text, user=OWNER):
    return "\n".join(await bot.ask(text, group=None, user=user))


def told(qq):
    return [sent.text for sent in qq.sent if sent.user_id == OWNER and not sent.group_id]


def called(qq, action):
    return [params for name, params in qq.calls if name == action]


async def befriend(bot, user, comment="交个朋友", flag="f1"):
    await bot.qq.request("friend", user_id=user, comment=comment, flag=flag)
    await until(lambda: private(user) in [entry.chat for entry in bot.services.approvals.pending()])


@pytest.mark.parametrize(("where", "number"), [(777001, 777001), (None, 20001)])
async def test_a_strangers_chat_stores_nothing_until_approved(bot, qq, model, where, number):
    assert await bot.ask("批准之前的悄悄话", group=where, name="陌生的名字") == []
    assert await bot.ask("批准之前的第二句", group=where, name="陌生的名字") == []
    (notice,) = await until(lambda: told(qq))
    assert f"/agent.approve {number}" in notice
    assert not model.requests
    assert "批准之前" not in stored_text(bot.data)

    assert "已同意" in await order(bot, f"/agent.approve {number}")
    await bot.restart()
    assert await bot.ask("批准之后", group=where) == ["收到"]
    assert "批准之后" in stored_text(bot.data)
    assert "批准之前" not in stored_text(bot.data)


async def test_a_refused_chat_stays_silent_and_only_the_owner_decides(bot, qq):
    await bot.ask("你好", group=777001)
    await qq.group(777001, 20001, "/agent.approve", role="owner")
    await bot.idle()
    assert "777001" in await order(bot, "/agent.pending")
    assert "已拒绝" in await order(bot, "／agent.refuse ７７７００１")
    assert await bot.ask("还在吗", group=777001) == []
    assert await order(bot, "/agent.pending") == "没有人在等批准"
    assert "没有见过 123" in await order(bot, "/agent.approve 123")


async def test_a_friend_request_waits_through_a_restart(bot):
    await befriend(bot, 20002)
    assert "交个朋友" in (await until(lambda: told(bot.qq)))[0]
    await bot.restart()
    assert "已同意" in await order(bot, "/agent.approve")
    assert called(bot.qq, "set_friend_add_request") == [{"flag": "f1", "approve": True}]
    assert await bot.ask("你好", group=None, user=20002) == ["收到"]


async def test_an_invitation_is_answered_on_the_page_and_joins_the_whitelist(bot, qq, web):
    bot.set(agent_chat_whitelist=["1"])
    invitation = {"sub_type": "invite", "user_id": 20002, "comment": "<b>来玩</b>"}
    await qq.request("group", group_id=777001, flag="g1", **invitation)
    await qq.request("group", group_id=777002, flag="g2", **invitation)
    await until(lambda: len(told(qq)) == 2)
    assert "<b>来玩</b>" in (await web.get("/webui/safety")).text
    await web.post("/webui/safety/accept", chat="group:777001")
    page = await web.post("/webui/safety/refuse", chat="group:777002")
    assert "没有人在等" in page.text
    assert called(qq, "set_group_add_request") == [
        {"flag": "g1", "sub_type": "invite", "approve": True},
        {"flag": "g2", "sub_type": "invite", "approve": False},
    ]
    assert await bot.ask("大家好", group=777001) == ["收到"]


async def test_an_expired_request_is_explained_and_can_be_cleared(bot, qq):
    await befriend(bot, 20002)
    qq.fail("set_friend_add_request", "No such request", times=None)
    assert "过期" in await order(bot, "/agent.approve 20002")
    assert bot.services.approvals.pending()
    await order(bot, "/agent.refuse 20002")
    assert not bot.services.approvals.pending()


async def test_a_number_that_is_both_a_group_and_a_person_must_be_spelt_out(bot):
    await bot.ask("你好", group=20002)
    await befriend(bot, 20002)
    assert "group:20002" in await order(bot, "/agent.approve 20002")
    await order(bot, "/agent.approve group:20002")
    assert [entry.chat for entry in bot.services.approvals.pending()] == [private(20002)]


async def test_the_owner_makes_it_leave_a_group(bot, qq):
    await bot.ask("你好", group=777001)
    await order(bot, "/agent.approve 777001")
    qq.fail("set_group_leave", "busy")
    assert "没能退出" in await order(bot, "/agent.leave 777001")
    assert bot.runtime.store.chats.get(group(777001)).standing == "served"
    assert "已退出" in await order(bot, "/agent.leave 777001")
    assert called(qq, "set_group_leave")[-1]["group_id"] == 777001
    assert await bot.ask("又被拉回来了", group=777001) == []


async def test_strangers_can_neither_flood_the_owner_nor_hide_a_request(bot, qq, monkeypatch):
    monkeypatch.setattr(join_requests, "MAX_KEPT", 12)
    bot.set(blocked_words=["赌博"])
    for user in range(30000, 30015):
        await befriend(bot, user, "来赌博")
    await until(lambda: len(told(qq)) >= 10)
    await bot.idle()
    assert len(told(qq)) == 10
    assert not any("赌博" in text for text in told(qq))
    assert len(bot.services.approvals.pending()) == 12
