"""试聊, 运行记录 and 概览."""

import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from playwright.async_api import expect

from qunyou.testing import call, fail, say
from qunyou_webui.charts import stacked
from qunyou_webui.usage import usage
from tests.browser import Client
from tests.harness import OWNER, Held, group, until


def links(reply, prefix):
    return [tag["href"] for tag in reply.find(tag="a") if tag["href"].startswith(prefix)]


async def test_trying_the_bot_shows_its_steps_live_and_touches_no_real_chat(bot, model, tab):
    await bot.ask("真群里的暗号是西瓜")
    go_on = asyncio.Event()

    async def later(_):
        await go_on.wait()
        return call("send_message", content="小红说的是周六")

    model.queue(say("先查一下技能") + call("list_skills"), later)
    await tab.goto("/webui/sandbox")
    message = tab.get_by_label("消息", exact=True)
    await tab.get_by_label("以谁的身份").select_option(label="小红")
    await tab.get_by_label("@ 它").uncheck()
    await message.fill("周六去爬山")
    await message.press("Enter")
    await expect(tab.locator("#said")).to_contain_text("没有人叫它")
    await expect(message).to_have_value("")
    await expect(tab.get_by_label("@ 它")).not_to_be_checked()

    await tab.get_by_label("以谁的身份").select_option(label="小明")
    await tab.get_by_label("@ 它").check()
    await message.fill("哪天爬山？")
    await message.press("Enter")
    await expect(tab.locator("#trace")).to_contain_text("调用结果 list_skills")
    await expect(tab.locator("#trace")).to_contain_text("正在想")
    await message.fill("还没打完的字")
    go_on.set()
    await expect(tab.locator(".mine .bubble")).to_have_text("小红说的是周六")
    await expect(message).to_have_value("还没打完的字")
    prompt = model.asked("think")[-1].text
    assert "周六去爬山" in prompt
    assert "小红" in prompt
    assert "西瓜" not in prompt
    assert len(bot.qq.sent) == 1

    await tab.get_by_role("button", name="清空").click()
    await tab.get_by_role("button", name="确认").click()
    await expect(tab.locator("#playground")).not_to_contain_text("爬山")
    assert len(await bot.lines(group(1))) == 2


async def test_a_private_sandbox_chat_works_with_no_model_at_all(start_bot):
    bot = await start_bot(configured=False)
    async with Client(bot.url) as web:
        await web.login()
        await web.post("/webui/sandbox?private=1", text="你会什么")
        await bot.idle()
        assert "离线模式" in (await web.get("/webui/sandbox", private=1)).text
        assert "你会什么" not in (await web.get("/webui/sandbox")).text


async def test_a_run_is_a_timeline_from_trigger_to_cost(bot, model, web):
    model.queue(
        say("先看看有什么技能") + call("list_skills"), call("send_message", content="会很多")
    )
    await bot.ask("你会什么")
    run = await bot.last_run()
    (link,) = links(await web.get("/webui/runs"), "/webui/runs/")
    text = (await web.get(link)).text
    steps = [
        "@ 了它",
        "你会什么",
        "提示词",
        "先看看有什么技能",
        "调用结果 list_skills",
        "已发送",
        "会很多",
    ]
    place = 0
    for step in steps:
        place = text.index(step, place)
    assert f"token {run.tokens:,}" in text

    await bot.runtime.store.lines.forget(run.triggers, "recall")
    text = (await web.get(link)).text
    assert "已被遗忘" in text
    assert "你会什么" not in text


async def test_why_no_answer_is_one_click_from_each_line(bot, model, web):
    bot.set(follow_up_window=0)
    await bot.qq.group(1, 20001, "大家早")
    model.queue(call("stop_thinking"), fail(400, "模型坏了"))
    await bot.ask("别理我")
    await bot.ask("在吗")
    lines = await web.get("/webui/chats/lines", chat="group:1")
    assert lines.text.count("为什么没回答？") == 3
    reasons = [(await web.get(link)).text for link in links(lines, "/webui/runs/why/")]
    for reason, cause in zip(reasons, ("没有人叫它。", "决定不说话", "模型坏了"), strict=True):
        assert cause in reason


async def test_why_no_answer_follows_a_run_that_is_still_under_way(bot, model, tab):
    model.queue(slow := Held(call("send_message", content="久等了")))
    await bot.qq.group(1, 20001, bot.qq.at(), " 在吗")
    await slow.asked.wait()
    await tab.goto("/webui/chats/lines?chat=group:1")
    await tab.get_by_role("link", name="为什么没回答？").click()
    await expect(tab.locator(".notice")).to_contain_text("它还在想")
    slow.release()
    await expect(tab.locator(".notice")).to_contain_text("它回答了")
    await expect(tab.locator(".timeline")).to_contain_text("久等了")


async def why(bot, web, text):
    line = next(line for line in await bot.lines(group(1)) if text in line.text)
    return (await web.get(f"/webui/runs/why/{line.id}")).text


async def test_why_follows_the_switch_for_joining_in(bot, model, web, monkeypatch):
    monkeypatch.setattr("qunyou.agent.chat_state.PAUSE_SECONDS", 0)
    await bot.qq.group(1, 20001, "有人会修电脑吗")
    await bot.idle()
    bot.set(proactive_chat=True, proactive_cooldown=0, follow_up_window=0)
    assert "当时“主动插话”是关着的；现在开着" in await why(bot, web, "修电脑")

    model.queue('{"action": "continue"}', role="judge")
    await bot.qq.group(1, 20001, "有人会修打印机吗")
    await bot.idle()
    assert len(bot.qq.sent) == 1 and "它回答了" in await why(bot, web, "打印机")

    model.queue(judge := Held('{"action": "continue"}'), role="judge")
    await bot.qq.group(1, 20001, "有人会修冰箱吗")
    await judge.asked.wait()
    bot.set(proactive_chat=False)
    judge.release()
    await bot.idle()
    assert len(bot.qq.sent) == 1 and "当时“主动插话”是关着的" in await why(bot, web, "冰箱")


async def test_why_names_what_cut_an_answer_short(bot, model, web):
    model.queue(first := Held(call("stop_thinking")), second := Held(call("stop_thinking")))
    await bot.qq.group(1, 20001, bot.qq.at(), " 第一问")
    await first.asked.wait()
    await bot.ask("/agent.reset", user=OWNER)
    assert "被打断了：会话被重置" in await why(bot, web, "第一问")

    await bot.qq.group(1, 20001, bot.qq.at(), " 第二问")
    await second.asked.wait()
    await bot.qq.group(1, 20002, bot.qq.at(), " 第三问")
    await bot.heard()
    assert "还在排队" in await why(bot, web, "第三问")
    await bot.restart()
    first.release()
    second.release()
    async with Client(bot.url) as again:
        await again.login()
        for text in ("第二问", "第三问"):
            page = await why(bot, again, text)
            assert "被打断了：机器人停止或重启" in page and "撤回" not in page


async def test_runs_are_filtered_and_paged(bot, model, web, monkeypatch):
    monkeypatch.setattr("qunyou_webui.pages.runs.PAGE_SIZE", 2)
    model.queue(call("stop_thinking"))
    for number, text in ((1, "甲问"), (1, "乙问"), (2, "丙问")):
        await bot.ask(text, group=number)

    def shown(reply):
        return "".join(name for name in "甲乙丙" if f"{name}问" in reply.text)

    first = await web.get("/webui/runs")
    (older,) = links(first, "/webui/runs?before=")
    assert (shown(first), shown(await web.request("GET", older))) == ("乙丙", "甲")
    assert shown(await web.get("/webui/runs", chat="group:2")) == "丙"
    assert shown(await web.get("/webui/runs", outcome="silent")) == "甲"


async def test_the_overview_adds_up_to_the_provider_s_own_totals(bot, model, web):
    await bot.qq.group(1, 20002, "闲聊")
    await bot.ask("你好", group=1)
    await bot.ask("你好", group=2)
    tokens = model.usage["input"] + model.usage["output"]
    for by in ("day", "chat", "model", "purpose"):
        assert sum(tally.spent.tokens for tally in await usage(bot.runtime, by, 7)) == tokens
    await bot.ask("/agent.status")
    assert await bot.runtime.outbox.tell_owners("余额不足")
    text = (await web.get("/webui/")).text
    assert "收到 3，回复 2 " in text
    assert f"共 {tokens:,}" in text
    assert "收到 2，回复 1 " in (await web.get("/webui/", chat="group:1")).text


async def test_an_outage_and_a_spent_cap_turn_the_overview_red(bot, web):
    await bot.ask("你好")
    assert (await web.get("/webui/")).find(id="connections")[0]["class"].split() == ["card"]
    bot.set(**{"limits.daily_tokens": 1})
    await bot.ask("再说一句")
    await bot.qq.disconnect()
    await until(lambda: not bot.runtime.accounts.connected)
    reply = await web.get("/webui/")
    assert "trouble" in reply.find(id="connections")[0]["class"]
    assert "用完了" in reply.text
    assert reply.find(tag="progress", **{"class": "bad"})


async def test_a_bad_address_gets_a_page_that_says_so(web):
    for address, status in [
        ("/webui/nowhere", 404),
        ("/webui/runs/12", 404),
        ("/webui/runs/why/12", 404),
        ("/webui/runs/" + "9" * 30, 400),
        ("/webui/runs?before=soon", 400),
        ("/webui/chats/lines?chat=nonsense", 400),
        ("/webui/agent/skills/view?name=../../secrets", 400),
    ]:
        reply = await web.request("GET", address)
        assert (reply.status, "没能完成" in reply.text) == (status, True), address


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.tuples(st.floats(0, 1e9), st.floats(0, 1e9)), min_size=1, max_size=5))
def test_bars_stay_inside_the_chart_and_in_proportion(days):
    low, high = zip(*days, strict=True)
    chart = stacked([""] * len(days), {"low": low, "high": high}, 0.2)
    for bar, day in zip(chart.bars, days, strict=True):
        assert (
            0 <= bar.spans[-1][0] == pytest.approx(100 - sum(day) / chart.ceiling * 100, abs=0.01)
        )
