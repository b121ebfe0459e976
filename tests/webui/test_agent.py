import asyncio
import json
import stat

import pytest
from playwright.async_api import expect

from qunyou.testing import call
from tests.browser import open_tab
from tests.harness import TOKEN, Process, configure, write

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


def saved(data):
    return json.loads((data / "config/plugins/agent_config.json").read_text("utf-8"))


def switch(tab, name):
    return tab.get_by_role("switch", name=name, exact=True)


async def flip(tab, name, toast):
    await switch(tab, name).click()
    await expect(tab.get_by_role("status")).to_contain_text(toast)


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

    assert saved(data)["function_plugin_disable"] == ["weather"]
    assert saved(data)["function_calling_disable"] == ["reply"]
    assert saved(data)["skills_disable"] == ["weather_rules", "入群须知"]
    assert saved(data)["skills_embed"] == ["口头禅"]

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


async def test_the_whole_life_of_a_skill(bot, data, tab):
    name, folder = "群规 #1&2", data / "plugins/agent/skills"

    async def press(row, button, question=None, answer="确认"):
        await tab.get_by_role("row", name=row).get_by_text(button, exact=True).click()
        if question:
            await expect(tab.get_by_role("dialog")).to_contain_text(question)
            await tab.get_by_role("dialog").get_by_role("button", name=answer).click()

    async def save(body):
        await tab.get_by_label("正文").fill(body)
        await tab.get_by_role("button", name="保存").click()

    await tab.goto(SKILLS)
    await tab.get_by_role("link", name="新建").click()
    await tab.get_by_label("名称").fill("a/b")
    await save("不许**刷屏** <i>x</i>")
    await expect(tab.locator(".invalid .error")).to_contain_text("不能含")
    await expect(tab.get_by_label("正文")).to_have_value("不许**刷屏** <i>x</i>")
    await tab.get_by_label("名称").fill(name)
    await tab.get_by_label("正文").fill("不许**发广告** <i>x</i>")
    await expect(tab.locator("#preview strong")).to_have_text("发广告")
    await expect(tab.locator("#preview")).to_contain_text("<i>x</i>")
    await tab.get_by_role("button", name="保存").click()
    await expect(tab.get_by_role("row", name=name)).to_contain_text("用户")

    await press(name, "编辑")
    await expect(tab.get_by_label("名称")).not_to_be_editable()
    await save("改过了")
    await flip(tab, f"内嵌技能 {name}", "内嵌")
    assert "改过了" in (folder / f"{name}.md").read_text("utf-8")
    await press(name, "删除", "确定删除", "取消")
    await press(name, "删除", "确定删除")
    await expect(tab.get_by_role("row", name=name)).to_have_count(0)
    assert not saved(data).get("skills_embed")

    catalog = bot.runtime.tools.catalog
    shipped = next(skill for skill in catalog.skills.values() if skill.kind == "内置")
    row = tab.locator(f'[id="skill-{shipped.name}"]')
    await expect(row).not_to_contain_text("删除")
    await press(shipped.name, "编辑", "编辑将创建同名用户配置覆盖内置")
    await save("我的版本")
    await expect(row).to_contain_text("内置（已修改）")
    assert catalog.skills[shipped.name].body == "我的版本"
    await press(shipped.name, "恢复内置", "将恢复内置内容，用户修改会丢失")
    await expect(row).not_to_contain_text("已修改")
    assert catalog.skills[shipped.name].body == shipped.body
    assert not list(folder.glob("*.md"))

    await tab.get_by_role("button", name="导入").click()
    for content, shown in ((b"", ".error"), ("上传的".encode("gbk"), "tr:has-text('上传的')")):
        file = {"name": "新的.md", "mimeType": "text/markdown", "buffer": content}
        await tab.locator("[type=file]").set_input_files(file)
        await expect(tab.locator(shown)).to_be_visible()
    await expect(tab.get_by_role("dialog")).to_have_count(0)


async def test_a_preview_that_arrives_after_saving_is_dropped(tab):
    held = asyncio.Queue()
    await tab.route("**/preview", lambda route: held.put_nowait(route))
    await tab.goto(f"{SKILLS}/new")
    await tab.get_by_label("名称").fill("群规")
    await tab.get_by_label("正文").fill("不许刷屏")
    preview = await held.get()
    await tab.get_by_role("button", name="保存").click()
    await expect(tab.get_by_role("row", name="群规")).to_be_visible()
    async with tab.expect_response("**/preview"):
        await preview.continue_()
    await flip(tab, "启用技能 群规", "已关闭")  # The fixture fails on any script error.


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


@pytest.mark.parametrize("text", ["<script>x</script>", "[a](javascript:x)", "![a](/webui/logout)"])
async def test_a_preview_holds_no_script_and_fetches_nothing(web, text):
    reply = await web.post(f"{SKILLS}/preview", text=text)
    assert reply.text
    assert {tag["tag"] for tag in reply.find()} <= {"p", "a"}
    assert not reply.find(href="javascript:x")
