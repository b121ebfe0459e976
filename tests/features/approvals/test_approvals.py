import pytest
from playwright.async_api import expect

from qunyou.features.approvals import requests as join_requests
from tests.harness import OWNER, SELF, group, private, stored_text, until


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
    answer = await order(bot, "/agent.refuse 20002")
    assert "No such request" in answer and "已拒绝" not in answer
    assert not bot.services.approvals.pending()


async def test_the_page_says_when_qq_refused(bot, qq, tab):
    await befriend(bot, 20002)
    qq.fail("set_friend_add_request", "No such request", times=None)
    await tab.goto("/webui/safety")
    for button, told in (("同意", "没能同意"), ("拒绝", "没能在 QQ 上拒绝")):
        await tab.get_by_role("button", name=button, exact=True).click()
        await expect(tab.locator("#toasts .bad").last).to_contain_text(told)
    await expect(tab.locator("#toasts .ok")).to_have_count(0)
    await expect(tab.get_by_text("没有人在等")).to_be_visible()


async def test_a_leave_that_qq_ignored_is_not_called_done(bot, qq):
    """NapCat's action/group/SetGroupLeave.ts and Lagrange's SetGroupLeaveOperation.cs."""
    await bot.ask("你好", group=777001)
    qq.answer("set_group_leave", None)
    assert "群列表里还有它" in await order(bot, "/agent.leave 777001")


@pytest.mark.parametrize(
    ("settings", "words", "served"),
    [
        ({}, "等待批准", False),
        ({"new_chats": "serve"}, "/agent.refuse 777001", True),
        ({"new_chats": "serve", "agent_chat_whitelist": ["1"]}, "白名单", False),
    ],
)
async def test_the_owner_is_told_when_it_is_added_to_a_group(bot, qq, settings, words, served):
    bot.set(**settings)
    move = {"group_id": 777001, "operator_id": 20002}
    await qq.notice("group_increase", sub_type="approve", user_id=20003, **move)
    await qq.notice("group_increase", sub_type="invite", user_id=SELF, **move)
    notice = (await qq.next_sent()).text
    assert all(
        part in notice for part in ("被 20002 加进了群 777001", words, "/agent.leave 777001")
    )
    assert bool(await bot.ask("大家好", group=777001)) == served
    assert told(qq) == [notice]
    await order(bot, "/agent.approve 777001")
    assert await bot.ask("现在呢", group=777001) == ["收到"]
    await qq.notice("group_decrease", sub_type="kick_me", user_id=SELF, **move)
    await until(lambda: "被移出了群 777001" in told(qq)[-1])


async def test_an_invitation_that_qq_accepted_itself_waits_as_a_group(bot, qq):
    await qq.request("group", sub_type="invite", group_id=777001, user_id=20002)
    await qq.next_sent()
    await qq.notice("group_increase", sub_type="invite", group_id=777001, user_id=SELF)
    await qq.next_sent()
    assert "已同意" in await order(bot, "/agent.approve 777001")
    assert not called(qq, "set_group_add_request")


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
