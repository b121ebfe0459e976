from playwright.async_api import expect

from qunyou.testing import call
from tests.browser import flip, open_tab, switch
from tests.harness import TOKEN, Process, configure, saved_settings, write

PLUGIN = '''
from qunyou import FunctionPlugin

plugin = FunctionPlugin("weather", "查天气")
plugin.skill("weather_rules", "先问城市。", description="怎么查天气")


@plugin.function()
async def forecast(city: str) -> str:
    """查天气。"""
    return "晴"
'''


async def test_switches_reach_the_file_and_the_model_and_survive_a_restart(data, model):
    configure(data, model)
    write(data / "plugins/agent/plugins/weather.py", PLUGIN)
    write(data / "plugins/agent/skills/口头禅.md", "每句话都以喵结尾。")
    write(data / "plugins/agent/skills/入群须知.md", "不许发广告。")

    async def next_request(process):
        model.queue(call("list_skills"))
        async with process.qq(TOKEN) as qq:
            await qq.group(1, 20001, qq.at(), f" 你会什么 {len(model.requests)}")
            await qq.next_sent()
        return model.asked("think")[-1]

    async with Process(data) as process, open_tab(process.url) as tab:
        before = await next_request(process)
        assert {"forecast", "reply"} <= set(before.tools)
        assert "入群须知" in before.results[0]
        assert "喵结尾" not in before.messages[0]["content"]

        await tab.get_by_role("link", name="智能体").click()
        await tab.evaluate("window.sameDocument = true")
        await flip(tab, "启用技能 weather_rules", "已关闭技能 weather_rules")
        await flip(tab, "启用插件 weather", "已关闭功能插件 weather")
        await expect(switch(tab, "启用功能 forecast")).to_be_disabled()
        await expect(switch(tab, "启用功能 forecast")).to_be_checked()
        await expect(tab.get_by_text("插件已关闭，成员开关不生效")).to_be_visible()
        assert await tab.evaluate("window.sameDocument")

        await tab.get_by_role("link", name="功能调用").click()
        await switch(tab, "启用功能 reply").press("Space")
        await expect(tab.locator("#function-reply")).to_contain_text("未生效")
        await expect(switch(tab, "启用功能 reply")).to_be_focused()

        await tab.get_by_role("link", name="技能").click()
        await flip(tab, "内嵌技能 口头禅", "内嵌")
        await flip(tab, "启用技能 入群须知", "已关闭技能 入群须知")
        requests = [await next_request(process)]

    assert saved_settings(data)["function_plugin_disable"] == ["weather"]
    assert saved_settings(data)["function_calling_disable"] == ["reply"]
    assert saved_settings(data)["skills_disable"] == ["weather_rules", "入群须知"]
    assert saved_settings(data)["skills_embed"] == ["口头禅"]

    async with Process(data) as process, open_tab(process.url) as tab:
        requests.append(await next_request(process))
        await tab.goto("/webui/agent/plugins")
        await expect(switch(tab, "启用插件 weather")).not_to_be_checked()
        await flip(tab, "启用插件 weather", "已打开")
        await expect(switch(tab, "启用功能 forecast")).to_be_enabled()
        await expect(switch(tab, "启用技能 weather_rules")).not_to_be_checked()
    for request in requests:
        assert not {"forecast", "reply"} & set(request.tools)
        assert "入群须知" not in request.results[0]
        assert "喵结尾" in request.messages[0]["content"]
