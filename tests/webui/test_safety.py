import time

from qunyou.testing.model import call
from tests.harness import group


async def test_blocked_words_are_saved_tried_and_their_hits_listed(bot, web, model):
    refused = await web.post("/webui/safety/words", blocked_words="赌博\r\n/(加/")
    assert refused.status == 422
    assert "/(加/ 不是有效的正则" in refused.text
    assert "赌博" in refused.text

    await web.post("/webui/safety/words", blocked_words="赌博，代刷\r\n/加\\d{5,11}/")
    assert bot.runtime.config.settings.blocked_words == ("赌博", "代刷", r"/加\d{5,11}/")
    assert "会被拦下" in (await web.get("/webui/safety/words", sample="加123456")).text
    assert "可以发出" in (await web.get("/webui/safety/words", sample="加123")).text

    model.queue(call("send_message", content="来 代 刷"))
    assert await bot.ask("说句话", group=777001) == []
    assert "已拦下" in (await web.get("/webui/")).text
    assert "777001" in (await web.get("/webui/safety/words")).text
    assert "已拦下" not in (await web.get("/webui/")).text


async def test_the_owner_hears_of_a_hit_even_when_numbers_are_blocked(bot, qq, model):
    bot.set(blocked_words=[r"/\d{6,}/"])
    model.queue(call("send_message", content="加 1234567"))
    assert await bot.ask("说句话", group=777001) == []
    assert "已拦下" in (await qq.next_sent()).text


async def test_limits_and_asking_apply_at_once(bot, web):
    refused = await web.post("/webui/safety/limits", {"limits.daily_yuan": "很多"})
    assert "应该是数字" in refused.text
    saved = await web.post("/webui/safety/limits", {"limits.daily_yuan": "2.5"})
    assert saved.path == "/webui/safety/limits"
    assert bot.runtime.config.settings.limits.daily_yuan == 2.5
    await web.post("/webui/safety/ask", on="true")
    assert await bot.ask("你好") == []


async def test_an_alias_mutes_and_the_page_lifts_it(bot, qq, web):
    refused = await web.post("/webui/safety/commands", command_aliases="安静=shush")
    assert "没有 shush 这个命令" in refused.text
    await web.post("/webui/safety/commands", command_aliases="／安静＝/agent.mute\r\n帮助：help")
    assert bot.runtime.config.settings.command_aliases == {"安静": "mute", "帮助": "help"}

    await qq.group(1, 20002, "/安静 1小时", role="admin")
    await bot.idle()
    assert await bot.ask("你好") == []
    assert "被要求闭嘴" in (await web.get("/webui/safety/commands")).text
    await web.post("/webui/safety/lift", chat="group:1", user="")
    assert await bot.ask("你好") == ["收到"]


async def test_a_blocked_member_is_named_and_can_be_let_off(bot, web):
    await bot.ask("你好", name="<i>捣蛋鬼</i>")
    bot.runtime.silence.mutes.set(group(1), "block", time.time() + 600, "20001")
    assert "<i>捣蛋鬼</i>" in (await web.get("/webui/safety/commands")).text
    await web.post("/webui/safety/lift", chat="group:1", user="20001")
    assert await bot.ask("你好") == ["收到"]


async def test_symbols_count_only_in_an_entry_with_few_letters(bot, web):
    async def verdict(text):
        return (await web.get("/webui/safety/words", sample=text)).text

    for entry, held, free in [
        ("C++", "学 ｃ + +", "nice"),
        ("+v", "＋\u200bV 详聊", "very"),
        ("🖕", "给你🖕🏻", "给你👍"),
        ("bad.com", "BAD。c o m", "bad"),
        ("赌", "去赌", "去堵"),
    ]:
        bot.set(blocked_words=["赌博网站", "\u200b", entry])
        assert f"会被拦下：{entry}" in await verdict(held)
        assert "可以发出" in await verdict(free)
