"""One member's recall does not drop another's question, and nothing is done twice."""

from qunyou.testing import call
from tests.harness import Held, group


def remind(text):
    return call("call", function="set_reminder", args={"when": "明天", "text": text})


async def cut_short(bot, first, *then):
    """Somebody else recalls a line while the run waits for its second step."""
    qq, held = bot.qq, Held(call("stop_thinking"))
    bot.model.queue(first, held, *then)
    secret = await qq.group(1, 20002, "一个秘密")
    await qq.group(1, 20001, qq.at(), "问")
    await held.asked.wait()
    await qq.notice("group_recall", group_id=1, user_id=20002, message_id=secret)
    await bot.heard()
    await bot.idle()
    assert "秘密" not in bot.model.requests[-1].text
    return [sent.text for sent in qq.sent]


async def test_after_a_write(bot, model, web):
    assert await cut_short(bot, remind("吃饭"), remind("去吃饭")) == ["收到"]
    assert "已经执行过" in model.requests[-1].results[0]
    page = (await web.get("/webui/reminders")).text
    assert ("吃饭" in page, "去吃饭" in page) == (True, False)


async def test_after_a_send(bot):
    wait = call("send_message", content="我查查", more=True)
    answer = call("send_message", content="八点")
    assert await cut_short(bot, wait, wait, answer) == ["我查查", "八点"]


async def test_a_draft_that_was_dropped_is_written_again(bot):
    def note(content):
        return call("call", function="write_persist", args={"path": "甲", "content": content})

    assert await cut_short(bot, note("秘密"), note("新的")) == ["收到"]
    assert bot.runtime.store.values(group(1), "persist").peek()["甲"]["text"] == "新的"
