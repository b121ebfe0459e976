import re
import stat

from playwright.async_api import expect

from tests.browser import flip, switch
from tests.harness import write

PLUGIN = '''
from qunyou import FunctionPlugin

plugin = FunctionPlugin("weather", "查天气")
plugin.skill("weather_rules", "先问城市。", description="怎么查天气")


@plugin.function()
async def forecast(city: str) -> str:
    """查天气。"""
    return "晴"
'''
SKILLS = "/webui/agent/skills"


async def test_the_functions_tab_explains_itself_and_a_refused_switch_springs_back(bot, tab):
    await tab.goto("/webui/agent/functions")
    await expect(switch(tab, "启用功能 send_message")).to_be_disabled()
    await expect(tab.locator("#function-stop_thinking")).to_contain_text("核心")
    unavailable = tab.locator("#function-search").get_by_text("不可用")
    await unavailable.hover()
    tip = await unavailable.evaluate("badge => getComputedStyle(badge, '::after').content")
    assert "未启用联网搜索" in tip

    await tab.get_by_label("搜索功能").fill("LIST_SK")
    await flip(tab, "启用功能 list_skills", "已关闭")
    await expect(tab.locator("#warnings")).to_contain_text("list_skills 已关闭")
    await expect(tab.locator("tbody tr:visible")).to_have_count(1)

    bot.runtime.config.paths.settings.chmod(stat.S_IREAD)
    await switch(tab, "启用功能 list_skills").click()
    await expect(tab.get_by_role("alert")).to_contain_text("无法写入 agent_config.json")
    await expect(switch(tab, "启用功能 list_skills")).not_to_be_checked()
    bot.runtime.config.paths.settings.chmod(stat.S_IREAD | stat.S_IWRITE)
    await flip(tab, "启用功能 list_skills", "已打开")
    await expect(tab.locator("#warnings")).to_be_hidden()


async def test_a_function_that_only_some_chats_have_shows_its_cost_apart(tab):
    await tab.goto("/webui/agent/functions")
    await expect(tab.locator("#function-allow_writing_first .num")).to_have_text(
        re.compile(r"\([1-9]\d*\)")
    )
    await expect(tab.locator("#function-send_message .num")).to_have_text(re.compile(r"^[1-9]"))


async def test_reloading_shows_new_and_broken_plugins_and_each_switch_once(data, web):
    write(data / "plugins/agent/plugins/weather.py", PLUGIN)
    write(data / "plugins/agent/plugins/broken.py", "1 / 0")
    await web.post("/webui/agent/reload")
    tabs = [await web.get(f"/webui/agent/{tab}") for tab in ("plugins", "functions", "skills")]
    labels = [tag["aria-label"] for tab in tabs for tag in tab.find(role="switch")]
    assert len(labels) == len(set(labels))
    assert tabs[0].find(aria_label="启用功能 forecast")
    assert "加载失败" in tabs[0].text
    assert "ZeroDivisionError" in tabs[0].text
    assert "内嵌技能 weather_rules" not in labels
    assert "先问城市" in (await web.get(f"{SKILLS}/view", name="weather_rules")).text
    assert (await web.get(f"{SKILLS}/edit", name="weather_rules")).status == 400
