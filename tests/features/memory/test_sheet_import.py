import pytest

from tests.features.memory.history import GROUP, add, digest
from tests.harness import stored_text
from tests.trash import bring_back, in_trash

CHAT, IMPORT = "group:1", "/webui/jargon/import"
ROWS = [
    ("007", "全年无休"),
    ("🐶", "开玩笑"),
    ("狗头", "保命🐶"),
    ("下班", "18:00"),
    ("666", "厉害"),
]


@pytest.fixture
async def glossary(bot, web):
    add(bot, "阿青: 上山", "老周: 上山", "小满: 上山")
    await digest(bot, {"jargon": [{"word": "上山", "meaning": "去图书馆"}]})
    await bot.services.memory.glossary.put(GROUP, ROWS)
    await web.get("/webui/jargon", chat=CHAT)
    return bot.services.memory.glossary


async def meanings(glossary):
    return {term.word: term.meaning for term in await glossary.terms(GROUP)}


async def answer(web, preview, way):
    return await web.post(IMPORT, chat=CHAT, held=preview.find(name="held")[0]["value"], way=way)


@pytest.mark.parametrize("chat", [CHAT, ""])
async def test_exporting_and_importing_changes_nothing(bot, web, glossary, chat):
    await web.get("/webui/jargon", chat=chat)
    sheet = (await web.get("/webui/jargon/export", chat=chat)).body
    await bot.idle()
    before = stored_text(bot.data)
    await web.get("/webui/jargon", chat=chat)
    assert "没有改动" in (await web.post(IMPORT, chat=chat, file=("a.csv", sheet))).text
    assert stored_text(bot.data) == before
    assert not chat or {"'007,全年无休", "下班,'18:00", "666,厉害"} < {*sheet.decode().split()}


async def test_what_a_spreadsheet_spoiled_is_named_and_left_out(web, glossary):
    before = await meanings(glossary)
    sheet = "词,意思\n7,全年无休\n??,开玩笑\n狗头,保命??\n下班,18:00\n摸鱼,偷懒?\n".encode("gbk")
    preview = await web.post(IMPORT, chat=CHAT, file=("a.csv", sheet))
    for warning in ("“007”变成了“7”", "“🐶”变成了“??”", "变成了“保命??”", "摸鱼：偷懒?", "GBK"):
        assert warning in preview.text
    assert await meanings(glossary) == before
    await answer(web, preview, "update")
    assert await meanings(glossary) == before | {"摸鱼": "偷懒?"}


@pytest.mark.parametrize(
    ("way", "changes"),
    [
        ("cancel", {}),
        ("both", {"上山": "去图书馆；去健身", "狗头": "保命🐶；反话", "过河": "去食堂"}),
        ("update", {"上山": "去健身", "狗头": "反话", "过河": "去食堂", "666": "厉害"}),
    ],
)
async def test_changes_are_previewed_and_can_be_undone(bot, web, glossary, way, changes):
    await web.post("/webui/jargon/delete", chat=CHAT, word="666")
    before = await meanings(glossary)
    sheet = "上山,去健身\n狗头,反话\n过河,去食堂\n666,厉害\n007,全年无休".encode()
    preview = await web.post(IMPORT, chat=CHAT, file=("a.csv", sheet))
    assert "1 个新词，3 个和现在的不同，1 个相同" in preview.text
    assert await meanings(glossary) == before
    await answer(web, preview, way)
    assert await meanings(glossary) == before | changes
    if changes:
        await bring_back(web, "2 个词")
        assert (await meanings(glossary)).items() > before.items()
        assert glossary.define(GROUP, "上山").status == "learned"


async def test_a_forgotten_line_takes_its_meaning_out_of_the_copy(bot, web, glossary):
    await glossary.put(GROUP, [("上山", "去健身"), ("狗头", "反话")])
    await bot.qq.group(1, 21, "/agent.forget")
    await bot.idle()
    assert "图书馆" not in stored_text(bot.data)
    await bring_back(web, "2 个词")
    assert {"上山": "去健身", "狗头": "保命🐶"}.items() < (await meanings(glossary)).items()


async def test_buttons_on_an_old_page_destroy_nothing(web, glossary):
    page, before = await web.get("/webui/jargon", chat=CHAT), await glossary.terms(GROUP)
    assert "没有改动" in (await web.submit(page.form("/webui/jargon/save", word="上山"))).text
    adding = page.form("/webui/jargon/save", adding=1)
    assert "已经有了" in (await web.submit(adding, word="007", meaning="特工")).text
    assert (await glossary.terms(GROUP), await in_trash(web)) == (before, [])

    await glossary.put(GROUP, [("上山", "去健身"), ("666", "很厉害")])
    for action, word in (("reject", "上山"), ("approve", "上山"), ("delete", "666")):
        assert (
            "别处改过" in (await web.submit(page.form(f"/webui/jargon/{action}", word=word))).text
        )
    clash = await web.submit(page.form("/webui/jargon/save", word="666"), meaning="顺")
    assert clash.status == 409
    assert {"上山": "去健身", "666": "很厉害"}.items() < (await meanings(glossary)).items()
