"""Flooding, blocked words, and gestures."""

import time

import pytest

from tests.features.group.support import ADMIN, HONG, MING, called, logged, mutes, order, rare, say
from tests.harness import OWNER, group, private

CLIENTS = pytest.mark.parametrize("client", ["napcat", "llonebot", "lagrange"])


async def flood(bot, user, count=3, **fields):
    ids = [await bot.qq.group(1, user, f"第{n}条", **fields) for n in range(count)]
    await bot.idle()
    return ids


async def test_a_flood_is_punished_once_and_only_where_it_is_one(bot, qq, model):
    bot.set(flood_lines=3, blocked_words=["第"])
    await flood(bot, MING)
    bot.set(group(1), flood_penalty="recall_mute", ignored_users=[20009])
    for user in (ADMIN, OWNER, 20009):
        await flood(bot, user)
    await flood(bot, HONG, time=int(time.time()) - 3600)
    for ago in (60, 40, 20):
        await say(bot, HONG, "卡住的连接一起送来", time=int(time.time()) - ago)
    assert not qq.sent and not await logged(bot)

    ids = await flood(bot, MING, 6)
    assert mutes(qq) == [(MING, 600)]
    assert [params["message_id"] for params in called(qq, "delete_msg")] == ids
    assert [sent.text.strip() for sent in qq.sent] == ["请不要刷屏，已禁言 10 分钟"]
    assert [entry[0] for entry in await logged(bot)] == ["mute", "recall", "warn", "recall"]
    assert not model.requests


@pytest.mark.parametrize("client", ["llonebot"])
async def test_a_blocked_word_counts_however_it_is_sent_but_not_in_anothers_name(bot, qq, model):
    bot.set(blocked_words=["加微信"])
    bot.set(group(1), blocked_word_penalty="recall")
    qq.member(1, 20003, name="加微信")
    assert not await say(bot, HONG, qq.at(20003), " 你好")
    await say(bot, MING, "/agent.optout")
    assert "请不要发" in await say(bot, MING, "加 微 信 123")
    await say(bot, MING, "/agent.status 加微信")
    assert len(called(qq, "delete_msg")) == 2
    await say(bot, ADMIN, "/agent.mute")
    assert not await say(bot, HONG, "加微信")
    await say(bot, ADMIN, "/agent.off")
    await say(bot, HONG, "加微信")
    assert len(called(qq, "delete_msg")) == 3
    assert not model.requests


async def test_without_the_role_it_only_warns_and_the_page_says_why(bot, qq, web):
    bot.set(group(1), flood_penalty="mute", flood_lines=3)
    qq.member(1, role="member")
    await flood(bot, MING)
    assert [sent.text.strip() for sent in qq.sent] == ["请不要刷屏"]
    assert not mutes(qq)
    assert "没有做成 机器人不是这个群的管理员" in (await web.get("/webui/group")).text


@CLIENTS
async def test_a_gesture_is_a_whole_answer_unless_qq_refuses_it(bot, qq, model, client):
    bot.set(group(1), gestures=True)
    bot.set(private(MING), gestures=True)
    action, key = ("set_msg_emoji_like", "emoji_id")
    if client == "lagrange":
        action, key = "set_group_reaction", "code"
    for emoji in ("赞", "👍"):
        assert not await order(bot, MING, "我考上了", rare("react", emoji=emoji))
        assert len(model.requests) == 1
    assert [params[key] for params in called(qq, action)] == ["76", "128077"]
    assert called(qq, action)[-1]["message_id"] == [*qq.messages][-1]
    assert "你: [表情：赞]" in model.requests[0].text

    model.always(rare("poke_back"), when="戳了戳你")
    await qq.notice("notify", sub_type="poke", group_id=1, user_id=MING, target_id=qq.self_id)
    await qq.notice("notify", sub_type="poke", user_id=MING, target_id=qq.self_id)
    await bot.idle()
    assert called(qq, "group_poke") == [{"group_id": 1, "user_id": MING}]
    assert called(qq, "friend_poke") == [{"user_id": MING}]
    assert not qq.sent

    qq.refuse(action)
    answer = await order(bot, MING, "再来", rare("react", emoji="赞"))
    assert "请改用文字" in answer and answer.endswith("收到")


async def test_the_page_offers_only_groups(bot, web):
    for where in (1, None):
        await bot.ask("在吗", where)
    options = (await web.get("/webui/group")).find(tag="option")
    assert [option["value"] for option in options] == ["", "group:1"]
