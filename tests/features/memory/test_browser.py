from playwright.async_api import expect

from tests.features.memory.history import GROUP, add, digest, fact, found, jsonl, rows


def upload(name, data):
    return {"name": name, "mimeType": "text/plain", "buffer": data}


async def test_an_owner_corrects_imports_and_has_second_thoughts(bot, tab):
    async def correct(page, text):
        await page.get_by_role("button", name="更正").click()
        await page.get_by_role("textbox", name="内容").fill(text)
        await page.get_by_role("button", name="保存").click()

    add(bot, "阿青: 我住杭州")
    await digest(bot, fact("阿青", "住址", "住在杭州", 1))
    other = await tab.context.new_page()
    for page in (tab, other):
        await page.goto("/webui/memory/facts?chat=group:1")
    await correct(other, "住在余杭")
    await expect(other.get_by_role("status")).to_contain_text("已更正")
    await correct(tab, "住在德清")
    await expect(tab.get_by_role("dialog")).to_contain_text("住在余杭")
    await expect(tab.get_by_role("textbox", name="内容")).to_have_value("住在德清")
    assert await found(bot, "住址") == ["住在余杭"]

    await other.get_by_role("button", name="删除").click()
    await other.locator("#confirm [value=yes]").click()
    await expect(other.locator("#main")).to_contain_text("还没有整理出事实")
    await other.goto("/webui/trash")
    await other.get_by_role("button", name="找回 住在余杭").click()
    await expect(other.get_by_role("status").last).to_contain_text("已找回")
    assert await found(bot, "杭州") == ["住在余杭", "我住杭州"]

    glossary = bot.services.memory.glossary
    await glossary.put(GROUP, [("007", "全年无休"), ("上山", "去图书馆")])
    await tab.goto("/webui/jargon?chat=group:1")
    await tab.get_by_role("button", name="导入 CSV").click()
    sheet = upload("词表.csv", "词,意思\n7,全年无休\n上山,去健身房\n".encode("gbk"))
    await tab.locator("[type=file]").set_input_files(sheet)
    await expect(tab.locator("#main")).to_contain_text("“007”变成了“7”")
    await tab.get_by_role("button", name="两个意思都保留").click()
    await expect(tab.get_by_role("table")).to_contain_text("去图书馆；去健身房")
    assert len(await glossary.terms(GROUP)) == 2

    await tab.goto("/webui/memory/import")
    await tab.get_by_label("聊天记录").set_input_files(upload("旧.jsonl", jsonl(rows()).encode()))
    await tab.get_by_role("button", name="导入").click()
    await expect(tab.locator("#outcome")).to_contain_text("导入了 18 条")
    export = "2024-05-01 8:03:07 阿青(21)\n周六去爬山吧\n"
    await tab.get_by_label("聊天记录").set_input_files(upload("爬山群.txt", export.encode()))
    await tab.get_by_role("button", name="导入").click()
    await tab.get_by_label("群号").fill("77")
    await tab.get_by_role("button", name="导入", exact=True).click()
    await expect(tab.locator("#outcome")).to_contain_text("导入了 1 条")
    await expect(tab.locator("#digest")).to_contain_text("群 77")
