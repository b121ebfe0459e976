"""The owner's work on books and stories survives imports and other tabs, or can be brought back."""

import json

import pytest
from playwright.async_api import expect

from qunyou.testing import call
from tests.features.lore.books import entry
from tests.harness import cli, group, stored_text, until, write
from tests.trash import bring_back, in_trash
from tests.uploads import BOOKS, answer, material, upload

LORE = "/webui/lore"
FIRST = {"entries": [entry(name, f"{name}的旧文") for name in "甲乙丙丁戊"]}
SECOND = {
    "entries": [
        entry("新", "作者加的"),
        entry("戊", "戊的新文"),
        entry("甲", "甲的旧文", order=5),
        entry("乙", "乙的新文"),
        entry("丙", "丙的新文"),
    ]
}


def contents(bot, name="书"):
    return {entry.title: entry.content for entry in bot.services.lore.files.get(name).entries}


@pytest.fixture
async def edited(bot, web):
    """甲 and 乙 are rewritten, 丙 is deleted, 戊 has metadata, and 我 is added."""
    await upload(web, BOOKS, "书.json", FIRST)
    await web.post(f"{LORE}/bind", name="书", to="chat/group:1", on="true")
    for uid in (0, 1):
        await web.post(f"{LORE}/entry", name="书", uid=uid, content="我改的")
    await web.post(f"{LORE}/entry/delete?uid=2", name="书")
    await web.post(f"{LORE}/entry/skill?uid=4", name="书", description="手写", link="一伙")
    await web.post(f"{LORE}/entry", name="书", comment="我", content="我加的")
    return contents(bot)


async def test_an_update_is_previewed_and_keeps_the_owners_edits(bot, web, edited):
    before = material(bot)
    same = await upload(web, BOOKS, "书.json", FIRST)
    assert "没有改动，你的修改都还在" in same.text
    await answer(web, same, "cancel")
    page = await upload(web, BOOKS, "书 (1).json", SECOND)
    for said in ("正在用它的：群 1", "新增 新", "删除 丁", "两边都改了，保留你的 乙 · 正文"):
        assert said in page.text
    assert material(bot) == before

    await answer(web, page, "update")
    merged = {"新": "作者加的", "戊": "戊的新文", "甲": "我改的", "乙": "我改的", "我": "我加的"}
    book = bot.services.lore.files.get("书")
    assert (contents(bot), list(bot.services.lore.files.books)) == (merged, ["书"])
    assert (book.entry(2).order, book.skills[book.entry(1)].description) == (5, "手写")
    assert "已经处理过" in (await answer(web, page, "update")).text
    assert "没有改动" in (await upload(web, BOOKS, "书.json", SECOND)).text

    await bring_back(web, "书")
    assert material(bot) == before
    await bring_back(web, "书")
    assert contents(bot) == merged


async def test_keeping_both_and_a_preview_that_went_stale(bot, web, edited):
    page = await upload(web, BOOKS, "书.json", SECOND)
    await web.post(f"{LORE}/entry", name="书", uid=3, content="刚改的")
    page = await answer(web, page, "replace")
    assert "预览之后这里又有了改动" in page.text
    await answer(web, page, "both")
    assert contents(bot) == edited | {"丁": "刚改的"}
    assert contents(bot, "书-2")["乙"] == "乙的新文"
    exported = (await web.get(f"{LORE}/export", name="书")).body
    assert "内容相同" in (await upload(web, BOOKS, "书.json", exported)).text


async def test_an_export_is_no_newer_for_its_rounded_time(bot, edited):
    book = bot.services.lore.files.get("书")
    skill = book.skills[one := book.entry(4)]
    ours, exported = (skill.model_copy(update={"updated": at}) for at in (1.0009, 1.001))
    assert ours.outranks(exported, one)


async def test_a_difference_is_shown_where_it_lies_and_a_blank_is_none(web):
    for ending in ("旧的结尾", "新的结尾"):
        page = await upload(web, BOOKS, "长.json", {"entries": [entry("甲", "长" * 5000 + ending)]})
    assert "旧的结尾" in page.text and "新的结尾" in page.text

    inside = {"entries": [{"keys": ["甲"], "content": "文", "extensions": {"automation_id": ""}}]}
    await upload(web, BOOKS, "书.json", inside)
    exported = (await web.get(f"{LORE}/export", name="书")).body
    assert "内容相同" in (await upload(web, BOOKS, "书.json", exported)).text


async def test_a_file_that_the_bot_has_not_read_is_not_overwritten_unseen(bot, web, data):
    write(file := data / "plugins/agent/books/书.json", '{"entries": [写了一半')
    assert "已经有同名的" in (await web.post(f"{LORE}/new", name="书")).text
    await upload(web, BOOKS, "书.json", FIRST, "update")
    assert len(contents(bot)) == 5
    await bring_back(web, "书")
    assert file.read_text("utf-8").endswith("写了一半")


async def test_the_command_line_replaces_and_says_where_the_copy_is(bot, web, edited, data):
    write(new := data.parent / "书.json", SECOND)
    write(bad := data.parent / "坏.json", "{")
    status, out, err = await cli(data, "import", bad, new)
    assert (status, "回收站" in out, "坏.json" in err) == (1, True, True)
    await bot.runtime.reload()
    assert contents(bot)["乙"] == "乙的新文"
    await bring_back(web, "书")
    assert contents(bot) == edited


async def test_what_was_deleted_comes_back_with_its_bindings(bot, web, edited):
    lore = bot.services.lore
    await web.post(f"{LORE}/bind", name="书", to="card/qunyou", on="true")
    await web.post(f"{LORE}/tuning", name="书", lore_decide_prompt="我的提示词")
    await web.post(f"{LORE}/tuning", name="书", restore="lore_decide_prompt")
    await web.post(f"{LORE}/clear", name="书")
    await web.post(f"{LORE}/delete", name="书")
    settings = lore.config.settings
    assert (lore.bound(group(1)), settings.lore_card_books, lore.files.books) == ((), {}, {})
    assert "请先找回那本书" in (await bring_back(web, "书·丙")).text

    for name in ("书", "书", "书", "书·丙"):
        await bring_back(web, name)
    assert await in_trash(web) == []
    book = lore.files.get("书")
    assert contents(bot) == edited | {"丙": "丙的旧文"}
    assert (lore.bound(group(1)), lore.config.settings.lore_card_books["qunyou"]) == (("书",),) * 2
    assert book.takeover.tuning.lore_decide_prompt == "我的提示词"
    assert book.skills[book.entry(4)].link == "一伙"


async def test_an_alias_alone_is_kept_and_outlives_skillify(bot, web, model):
    lore = bot.services.lore
    await upload(web, BOOKS, "书.json", {"entries": [entry("toshima")]})
    page = await web.post(f"{LORE}/entry/skill?uid=0", name="书", aliases="t一串")
    assert page.form(f"{LORE}/entry/skill").fields["aliases"] == ["t一串"]
    for alias in ("剑客", "刀客"):
        model.always(
            {"description": "人", "triggerWhen": "提到", "aliases": [alias]}, role="skillify"
        )
        await web.post(f"{LORE}/entry", name="书", uid=0, content=alias)
        await web.post(f"{LORE}/skillify", name="书")
        await until(lambda: not lore.skillifier.progress["书"].running)
        assert [s.aliases for s in lore.files.get("书").managed.values()] == [("t一串", alias)]


async def test_a_page_of_an_entry_that_was_renumbered_changes_no_other(bot, web):
    await upload(web, BOOKS, "书.json", FIRST)
    page = await web.get(f"{LORE}/entry", name="书", uid=0)
    await upload(web, BOOKS, "书.json", SECOND, "update")
    before = material(bot)
    assert "不在原处" in (await web.submit(page.form(f"{LORE}/entry", uid=0), disable="true")).text
    assert "不在原处" in (await web.submit(page.form(f"{LORE}/entry/delete"))).text
    assert material(bot) == before


@pytest.fixture
async def story(bot, web):
    seeds = entry([], "金币: 10\n住址: 码头", comment="[InitVar]", disable=True)
    await bot.upload("书.json", json.dumps({"entries": [seeds]}).encode(), use=True)
    await web.post(f"{LORE}/table", chat="group:1", table="名册", cells="名字,住址\n阿青,码头")
    await bot.ask("在吗")

    async def moves_on():
        row = {"table": "名册", "values": {"名字": "小满", "住址": "幸福路八号"}}
        bot.model.queue(
            call("call", function="update_table", args=row)
            + call("call", function="set_variable", args={"path": "住址", "value": "幸福路八号"})
        )
        await bot.ask("我家在幸福路八号", message_id=7)

    return moves_on


def state(bot):
    lore = bot.services.lore
    return lore.variables(group(1), [])["stat_data"], lore.tables.read(group(1), "名册").rows


@pytest.mark.parametrize("recalled", ["in the trash", "after it is back"])
async def test_a_storys_copies_hold_nothing_that_was_recalled(bot, web, story, recalled):
    async def recall():
        await bot.qq.notice("group_recall", group_id=1, user_id=20001, message_id=7)
        await bot.idle()
        assert "幸福路" not in stored_text(bot.data)

    await story()
    await bot.ask("/agent.reset", role="admin")
    await web.post(f"{LORE}/table/delete", chat="group:1", table="名册")
    await bot.ask("重新开始")
    if recalled == "in the trash":
        await recall()
    for name in ("变量", "名册"):
        await bring_back(web, name)
    if recalled == "after it is back":
        assert state(bot)[0]["住址"] == "幸福路八号"
        await recall()
    assert state(bot) == ({"金币": 10, "住址": ""}, [["阿青", "码头"], ["", ""]])


async def test_in_a_browser_from_a_stale_story_to_an_update_and_back(bot, tab, story):
    await tab.goto(f"{LORE}/state")
    variables = tab.get_by_label("当前的值")
    await variables.fill((await variables.input_value()).replace("10", "99"))
    other = await tab.context.new_page()
    await other.goto(f"{LORE}/state")
    await other.get_by_role("button", name="编辑").click()
    await other.get_by_role("dialog").get_by_label("内容").fill("名字,住址\n阿青,灯塔")
    await story()
    for page, button in ((tab, "保存变量"), (other, "保存表格")):
        await page.get_by_role("button", name=button).click()
        await expect(page.get_by_text(f"{button[2:]}已保存")).to_be_visible()
    moved = {"金币": 99, "住址": "幸福路八号"}, [["阿青", "灯塔"], ["小满", "幸福路八号"]]
    assert state(bot) == moved

    await tab.goto(LORE)
    batch = {"坏.json": "{", "书 (1).json": json.dumps(SECOND), "别的.json": json.dumps(FIRST)}
    batch["大.json"] = " " * 2000
    await tab.locator("[type=file]").evaluate("input => input.dataset.limit = 1999")
    files = [{"name": n, "mimeType": "", "buffer": text.encode()} for n, text in batch.items()]
    await tab.locator("[type=file]").set_input_files(files)
    await expect(tab.locator("#outcomes li")).to_contain_text(["坏.json", "别的：5 个条目"])
    await expect(tab.get_by_text("大.json 太大，没有上传")).to_be_visible()
    await tab.get_by_role("button", name="更新", exact=True).click()
    await expect(tab.locator("#outcomes")).to_contain_text("已更新")
    await tab.get_by_role("link", name="回收站").click()
    await tab.get_by_role("button", name="找回 书").click()
    await expect(tab.get_by_role("status")).to_contain_text("已找回世界书 书")
    assert list(contents(bot)) == ["[InitVar]"]
