"""Adding, updating, removing and bringing back, on the pages and on the command line."""

import asyncio
import json

import pytest
from playwright.async_api import expect

from qunyou.chat.types import UserError
from qunyou.features.backup.archive import write_backup
from qunyou.features.backup.restore import restore_backup
from tests.features.documents.samples import RULES, found, saved
from tests.harness import cli, group, until
from tests.trash import bring_back, in_trash
from tests.uploads import answer, upload

IMPORT = "/webui/documents/import"


async def settled(bot):
    await until(lambda: not bot.services.documents.library.all("waiting", "gone"))


async def test_an_update_is_previewed_and_can_be_undone(bot, web):
    await bot.services.documents.add("群规.md", "班费 80 元".encode(), [group(1)])
    page = await upload(web, IMPORT, "群规 (1).md", "班费 90 元")
    assert "现在 班费 80 元 文件里 班费 90 元" in page.text
    assert await found(bot, "班费") == [("群规", "班费 80 元")]

    await answer(web, page, "update")
    await settled(bot)
    assert await found(bot, "班费", group(1)) == [("群规", "班费 90 元")]
    assert await found(bot, "班费", group(2)) == []

    with pytest.raises(UserError, match="损坏"):
        await bot.services.documents.add("群规.pdf", b"%PDF-1.4 cut", [group(1)])
    assert await in_trash(web) == ["群规"]
    await bring_back(web, "群规")
    await settled(bot)
    assert await found(bot, "班费") == [("群规", "班费 80 元")]


async def test_what_was_typed_is_not_replaced_unasked_and_a_deletion_is_undone(bot, web):
    documents = bot.services.documents
    await web.post("/webui/documents/new", name="群规", text="禁止刷屏", chat="group:1")
    await settled(bot)
    with pytest.raises(UserError, match="在网页上改过"):
        await documents.add("群规.txt", "随便刷屏".encode(), [group(1)])

    await web.submit((await web.get("/webui/documents")).form("/webui/documents/delete"))
    assert await found(bot, "刷屏") == []
    await bring_back(web, "群规")
    await settled(bot)
    assert await found(bot, "刷屏", group(1)) == [("群规", "禁止刷屏")]
    assert await found(bot, "刷屏", group(2)) == []


async def test_work_goes_on_after_a_restart_and_a_backup_mends_damage(bot, tmp_path):
    documents, paths = bot.services.documents, bot.runtime.config.paths
    adding = asyncio.create_task(documents.add("班规.md", RULES))
    await until(lambda: documents.library.all("waiting"))
    adding.cancel()
    await bot.restart()
    await bot.services.documents.indexer.tick()
    await settled(bot)
    await asyncio.to_thread(write_backup, paths, backup := tmp_path / "b.zip", secrets=False)

    await bot.stop()
    documents.library.path.write_bytes(b"damaged" * 1000)
    await bot.start()
    assert await bot.ask("班费多少钱") == ["收到"]
    assert "damaged documents.db" in bot.runtime.alerts.active
    await bot.stop()
    restore_backup(paths, backup, only_damaged=True)
    await bot.start()
    assert "80 元" in (await found(bot, "班费"))[0][1]


async def test_the_commands_work_beside_a_running_bot(bot, data, tmp_path):
    files = {"旧.doc": saved("old.doc"), "班规.md": RULES}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    status, out, err = await cli(data, "docs", "add", *files, "--chat", "group:1")
    assert status == 1
    assert "资料 班规：已添加" in out
    assert "旧.doc：它是旧的 .doc 格式" in err
    assert await found(bot, "班费", group(1))

    asked = [{"chat": f"group:{n}", "query": "班费", "limit": 1} for n in (1, 2)]
    (tmp_path / "q.jsonl").write_text("\n".join(map(json.dumps, asked)), "utf-8")
    _, out, _ = await cli(data, "docs", "search", "--batch", "q.jsonl")
    (hit,), none = (json.loads(line)["hits"] for line in out.splitlines())
    assert (hit["document"], "80 元" in hit["text"], none) == ("班规", True, [])

    assert (await cli(data, "docs", "remove", "班规"))[0] == 0
    assert await found(bot, "班费") == []


async def test_the_page_adds_the_good_file_and_finds_its_passage(tab):
    await tab.get_by_text("还没用上的").click()
    await tab.get_by_role("link", name="资料", exact=True).click()
    files = [("<b>手册.pdf", saved("handbook.pdf")), ("锁.pdf", saved("locked.pdf"))]
    await tab.locator("input[type=file]").set_input_files(
        [{"name": name, "mimeType": "application/pdf", "buffer": data} for name, data in files]
    )
    await expect(tab.locator("#main")).to_contain_text("有密码保护")
    await expect(tab.get_by_role("link", name="<b>手册")).to_be_visible()

    await tab.get_by_role("link", name="试着查").click()
    await tab.get_by_label("像群友那样问一句").fill("受伤的鸟")
    await tab.get_by_role("button", name="查找").click()
    await tab.get_by_role("link", name="野外守则 第 2 页").click()
    await expect(tab.locator("#passage-3")).to_contain_text("透气的纸箱")
