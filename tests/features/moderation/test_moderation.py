import pytest

from qunyou.chat.types import UserError
from qunyou.features.moderation import parse_duration
from qunyou.testing.model import call
from tests.harness import OWNER, Held
from tests.talk import ADMIN, type_


async def test_mute_cancels_the_run_and_lasts_through_a_restart(bot, qq, model):
    model.queue(held := Held(call("send_message", content="来不及了")))
    await qq.group(1, 20001, qq.at(), "问")
    await held.asked.wait()
    assert "30 分钟" in await type_(bot, "／闭嘴 ３０分钟", **ADMIN)
    await bot.restart()
    assert await bot.ask("说话") == []
    await type_(bot, "/闭嘴0", **ADMIN)
    assert await bot.ask("说话啊") == ["收到"]


async def test_a_blocked_member_is_neither_answered_nor_shown(bot, qq, model):
    assert "1 小时" in await type_(bot, "/agent.block ", qq.at(20001), " 1小时", **ADMIN)
    assert await bot.ask("捣乱的话") == []
    assert await bot.ask("我呢", user=20002) == ["收到"]
    assert "捣乱" not in model.requests[0].text
    assert await type_(bot, "/agent.block ", qq.at(OWNER), **ADMIN) == "不能拉黑主人"
    await type_(bot, "/拉黑 20001 0", **ADMIN)
    assert await bot.ask("我错了") == ["收到"]


async def test_undo_recalls_the_quoted_message_and_drops_it_from_context(bot, qq, model):
    model.queue(call("send_message", content="说错的话"))
    await bot.ask("问")
    assert "请引用" in await type_(bot, "/agent.undo", **ADMIN)
    await type_(bot, qq.quote(qq.sent[0].id), qq.at(), " /撤回", **ADMIN)
    assert await qq.next_call("delete_msg") == {"message_id": qq.sent[0].id}
    await bot.ask("再问")
    assert "说错的话" not in model.requests[-1].text


async def test_whoever_mutes_their_private_chat_can_lift_it_as_told(bot):
    (answer,) = await bot.ask("/闭嘴 永久", group=None)
    assert await bot.ask("在吗", group=None) == []
    assert "/agent.mute 0" in answer
    await bot.ask("/agent.mute 0", group=None)
    assert await bot.ask("在吗", group=None) == ["收到"]


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("30", 1800),
        ("半小时", 1800),
        ("一个半小时", 5400),
        ("1h30m", 5400),
        ("二十五 秒", 25),
        ("两天", 172800),
    ],
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["一会儿", "-5", "3年"])
def test_an_unreadable_duration_is_refused(text):
    with pytest.raises(UserError, match="时长"):
        parse_duration(text)
