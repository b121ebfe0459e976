import asyncio

import pytest
from playwright.async_api import expect

from tests.browser import flip
from tests.harness import saved_settings

SKILLS = "/webui/agent/skills"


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
    assert not saved_settings(data).get("skills_embed")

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


@pytest.mark.parametrize("text", ["<script>x</script>", "[a](javascript:x)", "![a](/webui/logout)"])
async def test_a_preview_holds_no_script_and_fetches_nothing(web, text):
    reply = await web.post(f"{SKILLS}/preview", text=text)
    assert reply.text
    assert {tag["tag"] for tag in reply.find()} <= {"p", "a"}
    assert not reply.find(href="javascript:x")
