"""An alert lasts just as long as its cause, and the caps' pages say what they cannot see."""

import time

from playwright.async_api import expect

from qunyou.testing import fail
from tests.harness import OWNER, configure, until

OUT = "今天的额度用完了，明天再聊吧"


def told(qq, words):
    return sum(words in sent.text for sent in qq.sent if sent.user_id == OWNER)


async def test_a_caps_alert_goes_when_it_is_raised_and_a_second_hit_is_told(bot, qq, tab):
    for hits in (1, 2):
        bot.set(**{"limits.daily_tokens": bot.runtime.models.ledger.today().billed + 1})
        assert await bot.ask("最后一问") == ["收到"]
        assert await bot.ask("还在吗") == [OUT]
        await until(lambda hits=hits: told(qq, "不再调用模型") == hits)
        await tab.goto("/webui/")
        await expect(tab.locator("#alerts")).to_contain_text("用完了")
        await tab.goto("/webui/safety/limits")
        await tab.locator('[name="limits.daily_tokens"]').fill("5000000")
        await tab.get_by_role("button", name="保存").click()
        await expect(tab.locator("#toasts")).to_contain_text("已保存")
        await tab.goto("/webui/")
        await expect(tab.locator("#alerts .notice")).to_have_count(0)


async def test_a_caps_alert_goes_when_the_day_turns(bot, monkeypatch):
    bot.set(chat_daily_tokens=1)
    await bot.ask("在吗")
    assert bot.runtime.alerts.active
    tomorrow = time.time() + 86400
    monkeypatch.setattr("time.time", lambda: tomorrow)
    assert not bot.runtime.alerts.active


async def test_alerts_about_a_model_go_with_it(start_bot, data, model):
    bot = await start_bot(configured=False)
    await bot.ask("在吗")
    assert [*bot.runtime.alerts.active] == ["no model"]
    configure(data, model, [{"model": "other", "type": "chat"}], model_judge="gone")
    await bot.runtime.reload()
    model.queue(fail(400))
    await bot.ask("在吗")
    assert sorted(bot.runtime.alerts.active) == ["model chat", "roles", "run"]
    bot.set(model_think="other", model_judge="")
    assert not bot.runtime.alerts.active


async def test_an_alert_that_qq_would_not_take_is_told_on_the_next_connection(bot, qq):
    qq.fail("send_private_msg")
    bot.runtime.alerts.report("test", "出事了")
    await qq.next_call("send_private_msg")
    await bot.idle()
    await qq.disconnect()
    await until(lambda: not bot.runtime.accounts.connected)
    await qq.connect()
    assert (await qq.next_sent()).text == "出事了"


async def test_the_pages_name_a_model_that_escapes_the_cap_in_yuan(bot, web, data, model):
    priced = {"model": "dear", "type": "chat", "pricing": {"input": 2, "output": 8}}
    configure(
        data, model, [priced], limits={"daily_yuan": 5}, model_think="dear", model_judge="chat"
    )
    await bot.runtime.reload()
    for path in ("/webui/", "/webui/safety/limits"):
        assert "模型 chat 没有填价格" in (await web.get(path)).text
    bot.set(model_judge="dear")
    for path in ("/webui/", "/webui/safety/limits"):
        assert "没有填价格" not in (await web.get(path)).text
