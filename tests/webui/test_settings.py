import json

from playwright.async_api import expect

from qunyou.config.settings import ChatRules
from qunyou_webui.forms import generic_keys
from tests.browser import Client
from tests.harness import KEY, group, write

SETTINGS, RULES = "/webui/settings", "/webui/chats/rules?chat=group:1"


def saved(bot):
    return json.loads(bot.runtime.config.paths.settings.read_text("utf-8"))


async def test_typed_values_are_saved_tidily_and_apply_at_once(bot, web):
    typed = {"max_history": "４０", "nicknames": "阿福，小福\r\n福仔", "limits.daily_yuan": "1.5"}
    assert "已保存" in (await web.post(SETTINGS, typed)).text
    assert saved(bot)["max_history"] == 40
    assert saved(bot)["nicknames"] == ["阿福", "小福", "福仔"]
    assert saved(bot)["limits"]["daily_yuan"] == 1.5
    await bot.qq.group(1, 20001, "小福，在吗")
    assert (await bot.qq.next_sent()).text == "收到"
    await web.post(SETTINGS, max_history="")
    assert "max_history" not in saved(bot)


async def test_a_bad_form_comes_back_with_causes_and_all_that_was_typed(bot, web):
    before = saved(bot)
    reply = await web.post(SETTINGS, {"limits.daily_yuan": "-1", "timezone": "火星", "owners": "7"})
    assert reply.status == 422
    assert len(reply.find(role="alert", **{"class": "error"})) == 2
    assert "不能小于 0" in reply.text
    assert "不是已知的时区" in reply.text
    assert reply.find(name="timezone", value="火星")
    assert "\n7</textarea>" in reply.html
    assert saved(bot) == before


async def test_a_key_is_write_only_and_does_not_follow_a_new_address(bot, web):
    secret = "tvly-0123456789"
    assert secret not in (await web.post(SETTINGS, {"search.api_key": secret})).html
    await web.post(SETTINGS, {"search.api_key": "", "search.enable": "true"})
    refused = await web.post(SETTINGS, {"search.api_key": "", "search.url": "http://127.0.0.1:9"})
    assert "重新填写密钥" in refused.text
    assert saved(bot)["search"] == {"api_key": secret, "enable": True}
    await web.post(SETTINGS, {"search.api_key": "", "_clear.search.api_key": "true"})
    assert saved(bot)["search"] == {"enable": True}


async def test_forms_write_only_what_was_changed_on_them(bot, tab):
    async def save():
        await tab.get_by_role("button", name="保存").click()
        await expect(tab.locator("#groups")).not_to_contain_class("dirty")

    await tab.goto(SETTINGS)
    edited = saved(bot) | {"max_history": 77, "my_note": "手写的"}
    write(bot.runtime.config.paths.settings, edited)
    bot.runtime.config.reload()
    await tab.get_by_label("主动插话", exact=True).check()
    await save()
    assert saved(bot) == edited | {"proactive_chat": True}

    await tab.goto(RULES)
    await expect(tab.get_by_label("上下文条数", exact=True)).to_have_value("77")
    await tab.get_by_label("安静时段", exact=True).fill("深夜")
    await tab.get_by_label("插件 dice_lots").check()
    await tab.get_by_role("button", name="保存").click()
    await expect(tab.locator(".invalid")).to_contain_text("应该写成 23:00-07:00")
    await tab.get_by_label("安静时段", exact=True).fill("23点-7点")
    await save()
    own = {"quiet_hours": "23:00-07:00", "chat_functions_disable": ["dice_lots"]}
    assert saved(bot)["chats"] == {"group:1": own}
    await tab.get_by_label("单独设置安静时段").uncheck()
    await save()
    assert saved(bot)["chats"] == {"group:1": {"chat_functions_disable": ["dice_lots"]}}


async def test_a_chat_s_own_settings_reach_that_chat_alone(bot, model, web):
    await web.post(RULES, {"planner_note": "这个群只聊钓鱼", "_own.planner_note": "true"})
    await bot.ask("你好", group=1)
    await bot.ask("你好", group=2)
    assert ["钓鱼" in asked.text for asked in model.asked("think")] == [True, False]

    await web.get("/webui/chats")
    listed = await web.post("/webui/chats/switch?key=enabled", chat="group:1", on="false")
    assert "已关闭" in listed.text
    assert await bot.ask("还在吗", group=1) == []
    assert await bot.ask("还在吗", group=2) == ["收到"]
    assert bot.runtime.config.settings.of(group(1)).planner_note == "这个群只聊钓鱼"


async def test_the_chat_form_offers_every_rule_and_the_other_groups(bot, web):
    await bot.ask("你好", group=2)
    reply = await web.request("GET", RULES)
    offered = {tag.get("name") for tag in reply.find()}
    assert {key for keys in generic_keys(ChatRules).values() for key in keys} <= offered
    assert {"card", "preset", "profile", "lore_books", "chat_daily_yuan"} <= offered
    assert reply.find(name="memory_links", value="2")


async def test_the_log_is_shown_newest_first_without_keys(bot, web):
    entries = ["12-25 10:00:00 INFO 启动了", f"12-25 10:00:01 ERROR 出错 {KEY}\n  第二行"]
    write(bot.runtime.config.paths.logs / "qunyou.log", "\n".join(entries))
    text = (await web.get(f"{SETTINGS}/logs")).text
    assert text.index("第二行") < text.index("启动了")
    assert KEY not in text
    troubles = (await web.get(f"{SETTINGS}/logs", troubles=1)).text
    assert "第二行" in troubles
    assert "启动了" not in troubles


async def test_a_name_is_no_qq_number_but_a_file_that_holds_one_still_opens(start_bot):
    bot = await start_bot(ignored_users=["小冰", 2854196306])
    async with Client(bot.url) as web:
        await web.login()
        assert "“小冰”不是号码，不起作用" in (await web.get(SETTINGS)).text
        for key in ("owners", "ignored_users", "agent_chat_whitelist"):
            reply = await web.post(SETTINGS, {key: "12345\n张三"})
            assert reply.status == 422 and "“张三”不是号码" in reply.text
        await web.post(SETTINGS, ignored_users="小冰，７", owners="telegram-bot:42")
    assert (saved(bot)["ignored_users"], saved(bot)["owners"]) == (
        ["小冰", "7"],
        ["telegram-bot:42"],
    )


async def test_a_shorter_retention_is_saved_only_after_a_question(bot, tab):
    days, question = tab.get_by_label("消息保留天数", exact=True), tab.locator("#confirm")

    async def save():
        await tab.get_by_role("button", name="保存").click()

    await tab.goto(SETTINGS)
    await days.fill("３")
    await save()
    await expect(question).to_contain_text("永久删除 3 天以前的消息")
    await question.get_by_role("button", name="取消").click()
    assert "memory_retention_days" not in saved(bot)
    await days.fill("30")
    await save()
    await question.locator("[value=yes]").click()
    await expect(tab.get_by_role("status")).to_contain_text("已保存")

    await bot.ask("在吗")
    await tab.goto(RULES)
    await days.fill("90")
    await save()
    await expect(tab.get_by_role("status")).to_contain_text("已保存")
    await tab.get_by_label("单独设置消息保留天数").uncheck()
    await save()
    await expect(question).to_contain_text("永久删除 30 天以前的消息")
    assert bot.runtime.config.settings.of(group(1)).memory_retention_days == 90


async def test_an_owner_whom_no_page_can_remove_is_named(web):
    for path in (SETTINGS, "/webui/setup/names"):
        assert "“10001”写在环境变量或 .env 里" in (await web.get(path)).text
