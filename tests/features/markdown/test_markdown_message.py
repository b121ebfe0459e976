import pytest

from qunyou.features.markdown import typesetter as markdown
from qunyou.testing import call
from tests.harness import group
from tests.pictures import opened

TABLE = "# Scores\n\n| name | score |\n|-|-|\n| **Ann** | 9 |"
PLAIN = "Scores\n\nname | score\nAnn | 9"


async def send(bot, content):
    bot.model.queue(call("send_md_message", content=content))
    await bot.ask("列个表")
    return bot.qq.sent


async def test_it_arrives_as_a_picture_and_stays_in_history_as_text(bot, model):
    (sent,) = await send(bot, TABLE)
    assert [opened(image).width for image in sent.images] == [920]
    assert (await bot.lines(group(1)))[-1].text == f"[图片]{PLAIN}"
    assert len(model.asked("think")) == 1


async def test_a_refused_picture_becomes_plain_text(bot, qq):
    qq.fail("send", "rich media transfer failed")
    assert [sent.text for sent in await send(bot, TABLE)] == [PLAIN]


async def test_a_picture_that_may_have_arrived_is_not_sent_another_way(bot, qq):
    qq.fail("send", "Timeout: NTEvent sendMsg", delivered=True)
    assert [len(sent.images) for sent in await send(bot, TABLE)] == [1]


@pytest.mark.parametrize("forwards", [True, False])
async def test_what_cannot_be_drawn_is_forwarded_or_else_plain(bot, qq, monkeypatch, forwards):
    monkeypatch.setattr(markdown, "SECONDS", 0.001)
    if not forwards:
        qq.fail("send_group_forward_msg", "不支持的Api", retcode=1404)
    (sent,) = await send(bot, "**[CQ:at,qq=all]** " + "长" * 400)
    assert sent.text == "[CQ:at,qq=all] " + "长" * 400
    assert [part["type"] for part in sent.segments] == ["node" if forwards else "text"]
    assert "排版超过了" in bot.runtime.alerts.active["markdown"].text


@pytest.mark.parametrize("content", ["这是禁词", "这是**禁**词", "这是&#31105;词"])
async def test_blocked_words_do_not_get_out_in_a_picture(bot, content):
    bot.set(blocked_words=["禁词"])
    assert not [sent for sent in await send(bot, content) if sent.group_id]


async def test_the_outgoing_hooks_apply(bot):
    async def strip_thoughts(turn, text):
        return text.replace("secret ", "")

    bot.runtime.hooks.reply.append(strip_thoughts)
    await send(bot, "secret answer")
    assert (await bot.lines(group(1)))[-1].text == "[图片]answer"
