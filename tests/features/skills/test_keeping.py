"""The owner's skills survive imports and stale pages, or can be brought back."""

from qunyou.app import open_runtime
from tests.harness import saved_settings, write
from tests.tools.support import zipped
from tests.trash import bring_back
from tests.uploads import SKILLS, answer, material, upload

HOME = "/webui/agent/skills"


def package(body, **files):
    return zipped({"SKILL.md": f"---\nname: maps\ndescription: 地图\n---\n{body}", **files})


async def test_an_update_keeps_the_owners_description_and_files(bot, web, data):
    skills = bot.services.skills
    await upload(web, SKILLS, "maps.zip", package("旧", north="山", south="海"))
    await web.post(f"{HOME}/edit", name="maps", description="我的描述", body="旧")
    write(data / "plugins/agent/skills/maps/mine", "我放的")
    before = material(bot)
    page = await upload(web, SKILLS, "maps (1).zip", package("新", north="雪山"))
    assert "删除 参考文件 · south" in page.text and material(bot) == before
    await answer(web, page, "update")
    files = skills.files_of("maps")
    assert (skills.get("maps").body, skills.get("maps").description) == ("新", "我的描述")
    assert (files["north"].decode(), sorted(files)) == ("雪山", ["SKILL.md", "mine", "north"])
    await bring_back(web, "maps")
    assert material(bot) == before


async def test_a_batch_goes_on_and_a_second_download_is_recognised(bot, web):
    batch = [("空.md", b""), ("群规.md", "不许刷屏".encode()), ("群规 (1).md", "不许广告".encode())]
    page = await web.post(SKILLS, file=batch)
    assert "空.md：技能 空 的正文是空的" in page.text and "技能 群规：已导入" in page.text
    await answer(web, page, "both")
    assert [bot.services.skills.get(n).body for n in ("群规", "群规 (1)")] == [
        "不许刷屏",
        "不许广告",
    ]


async def test_a_deleted_skill_comes_back_with_its_switches(bot, web, data):
    await upload(web, SKILLS, "口癖.md", "---\nembed: true\n---\n句尾加喵")
    await web.post(f"{HOME}/embed", name="口癖", on="false")
    await web.post(f"{HOME}/switch", name="口癖", on="false")
    await web.post(f"{HOME}/delete", name="口癖")
    await web.post(f"{HOME}/new", name="口癖", body="句尾加汪")
    assert "换下来的" in (await bring_back(web, "口癖")).text
    saved = saved_settings(data)
    assert (saved["skills_disable"], saved["skills_embed"]) == (["口癖"], [])
    assert bot.services.skills.get("口癖").body == "句尾加喵"
    await bring_back(web, "口癖")
    assert bot.services.skills.get("口癖").body == "句尾加汪"


async def test_the_editor_meets_a_file_that_was_edited_meanwhile(bot, web, data):
    await web.post(f"{HOME}/new", name="群规", body="旧")
    form = (await web.get(f"{HOME}/edit", name="群规")).form(f"{HOME}/edit")
    write(data / "plugins/agent/skills/群规.md", "手改的")
    clash = await web.submit(form, body="页面上的")
    assert (clash.status, "手改的" in clash.text) == (409, True)
    await web.submit(form, description="规矩")
    skill = bot.services.skills.get("群规")
    assert (skill.description, skill.body) == ("规矩", "手改的")


async def test_the_folders_that_the_owner_is_sent_to_exist(data):
    async with open_runtime(data):
        pass
    named = [f"plugins/agent/{name}" for name in ("plugins", "skills", "files", "fonts")]
    assert all((data / folder).is_dir() for folder in (*named, "prompts"))
