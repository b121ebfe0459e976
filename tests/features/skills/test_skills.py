"""A skill's whole life, and what the model sees of it."""

import json
import re

import pytest

from qunyou.chat.types import UserError
from qunyou.testing import call
from qunyou_webui import switches
from tests.browser import Markup
from tests.prompt.tavern import as_bytes, profile
from tests.talk import prompt, result, results
from tests.tools.support import put, zipped
from tests.trash import bring_back

BUILT_IN = "怎么和我聊天"
PACKAGE = {
    "pack/SKILL.md": "---\nname: maps\ndescription: 地图\nlicense: MIT\n---\n见 refs/north.md",
    "pack/refs/north.md": "北边有山",
}


@pytest.fixture
def files(bot):
    return bot.services.skills


@pytest.fixture
def folder(data):
    return data / "plugins/agent/skills"


def row(files, name):
    return next(row for row in switches.skills(files.tools) if row.name == name)


async def warnings(web):
    page = await web.get("/webui/agent/skills")
    shown = page.html.partition('id="warnings"')[2].partition("<nav")[0]
    return [
        " ".join(Markup(notice.partition(">")[2]).words)
        for notice in shown.split('<div class="notice')[1:]
    ]


def read(name, **more):
    return call("get_skill_content", name=name, **more)


async def seen(bot, name, body):
    """Whether the body is in the prompt, the name is listed, and the body can be read."""
    listing, content = await results(bot, call("list_skills") + read(name))
    first = bot.model.asked("think")[-2]
    return body in first.text, f"{name}: [" in listing, body in content


async def test_the_two_switches_are_independent(bot, files):
    files.create("接龙", "接龙规则", "同音可以接")
    assert (row(files, "接龙").kind, row(files, "接龙").chars) == ("用户", 5)
    assert "接龙: [用户] 接龙规则" in await result(bot, call("list_skills"))
    assert await seen(bot, "接龙", "同音可以接") == (False, True, True)
    switches.set_embedded(files.tools, "接龙", True)
    assert await seen(bot, "接龙", "同音可以接") == (True, False, False)
    switches.set_skill(files.tools, "接龙", False)
    assert await seen(bot, "接龙", "同音可以接") == (False, False, False)
    switches.set_skill(files.tools, "接龙", True)
    await bot.restart()
    assert await seen(bot, "接龙", "同音可以接") == (True, False, False)


async def test_without_list_skills_the_page_warns_and_embedded_skills_stay(bot, web, files):
    files.create("格式", "", "句尾加喵")
    switches.set_embedded(files.tools, "格式", True)
    assert await warnings(web) == []
    switches.set_function(bot.runtime, "list_skills", False)
    assert "list_skills" in (await warnings(web))[0]
    asked = await prompt(bot)
    assert "list_skills" not in asked.tools
    assert "句尾加喵" in asked.text


async def test_a_built_in_is_overridden_and_restored_but_never_deleted(bot, files, folder):
    shipped = files.get(BUILT_IN)
    original = shipped.file.read_bytes()
    for refused in (files.delete, files.restore):
        with pytest.raises(UserError, match="内置技能"):
            refused(BUILT_IN)
    files.override(BUILT_IN)
    assert row(files, BUILT_IN).kind == "内置（已修改）"
    files.edit(BUILT_IN, "", "# 新的说法\n先喊老大")
    assert row(files, BUILT_IN).description == "新的说法"
    assert "先喊老大" in await result(bot, read(BUILT_IN))
    assert shipped.file.read_bytes() == original

    switches.set_embedded(files.tools, BUILT_IN, True)
    files.restore(BUILT_IN)
    assert files.get(BUILT_IN) == shipped
    assert not list(folder.iterdir())
    assert row(files, BUILT_IN).embedded


async def test_deleting_a_users_skill_clears_its_switches(bot, files, folder):
    files.create("接龙", "", "同音可以接")
    switches.set_embedded(files.tools, "接龙", True)
    switches.set_skill(files.tools, "接龙", False)
    files.delete("接龙")
    assert not list(folder.iterdir())
    assert "接龙" not in json.dumps(bot.runtime.config.settings.model_dump(), ensure_ascii=False)


async def test_a_plugins_skill_can_only_be_switched(bot, files, folder):
    name = "每日签到"
    for change in (files.delete, files.override, lambda name: files.edit(name, "", "改")):
        with pytest.raises(UserError, match="只能开关"):
            change(name)
    with pytest.raises(UserError, match="只能开关"):
        switches.set_embedded(files.tools, name, True)
    assert not list(folder.iterdir())

    bot.set(skills_embed=[name])
    assert f"{name}: [插件提供]" in await result(bot, call("list_skills"))
    assert await seen(bot, name, "漏一天") == (False, True, True)
    switches.set_skill(files.tools, name, False)
    assert await seen(bot, name, "漏一天") == (False, False, False)


async def test_a_plugins_skill_gives_way_to_the_owners(bot, web, files, folder):
    put(folder / "每日签到.md", "本群签到要喊口号")
    await bot.runtime.reload()
    assert await result(bot, read("每日签到")) == "本群签到要喊口号"
    assert "现在用的是你自己的" in (await warnings(web))[0]
    assert "你有一个同名的技能" in (await web.get("/webui/agent/plugins")).text
    await web.post("/webui/agent/skills/delete", name="每日签到")
    assert "漏一天" in await result(bot, read("每日签到"))
    await bring_back(web, "每日签到")
    assert await result(bot, read("每日签到")) == "本群签到要喊口号"


async def test_the_name_rules(files, folder):
    put(folder / "ByHand.MD", "手放的")
    causes = {f"a{mark}b": "不能含" for mark in '\\/:*?"<>|\n'} | {
        "": "不能为空",
        ".a": "开头",
        "a.": "结尾",
        " a": "空格",
        "a\u3000": "空格",
        "长" * 65: "64",
        "con": "保留名",
        "LPT1.txt": "保留名",
        "byhand": "同名",
        BUILT_IN: "同名",
        "每日签到": "同名",
    }
    for name, cause in causes.items():
        with pytest.raises(UserError, match=cause):
            files.create(name, "", "正文")
    for body, cause in ((" \n", "正文不能为空"), ("长" * 2**19, "1 MiB")):
        with pytest.raises(UserError, match=cause):
            files.create("好名字", "", body)
    assert [file.name for file in folder.iterdir()] == ["ByHand.MD"]


async def test_embed_in_a_file_counts_once_and_other_keys_survive_editing(bot, files, folder):
    file = put(folder / "格式.md", "---\nembed: 是\ntags: [a]\nwhen_to_use: 总是\n---\n句尾加喵")
    assert await bot.runtime.reload() == ["新增技能：格式"]
    assert row(files, "格式").embedded
    switches.set_embedded(files.tools, "格式", False)
    files.edit("格式", "口癖", "句尾加汪")
    assert await bot.runtime.reload() == []
    assert not row(files, "格式").embedded
    assert re.search(r"tags:\s+- a\s+when_to_use: 总是", file.read_text("utf-8"))


async def test_a_file_that_goes_bad_is_reported_and_keeps_its_content(bot, web, files, folder):
    files.create("接龙", "", "同音可以接")
    put(folder / "接龙.md", b"\xff\0\xff")
    [problem] = await bot.runtime.reload()
    assert "接龙.md" in problem
    assert await warnings(web) == [problem]
    assert files.get("接龙").body == "同音可以接"


async def test_a_packaged_skills_files_are_read_on_demand(bot, files, folder):
    assert (await bot.upload("download.zip", zipped(PACKAGE))).lines == ["技能 maps：已导入"]
    main, north, outside = await results(
        bot,
        read("maps")
        + read("Maps", path="./refs/north.md")
        + read("maps", path="../../../../config/system/provider.yml"),
    )
    assert "参考文件（用 path 读）：refs/north.md" in main
    assert north == "北边有山"
    assert "没有文件" in outside
    files.edit("maps", "地图", "新正文")
    assert (await result(bot, read("maps"))).endswith("（用 path 读）：refs/north.md")
    files.delete("maps")
    assert not list(folder.iterdir())


async def test_a_zip_left_in_the_folder_works_and_is_unpacked_when_edited(bot, files, folder):
    put(folder / "maps.zip", zipped(PACKAGE))
    await bot.runtime.reload()
    assert await result(bot, read("maps", path="refs/north.md")) == "北边有山"
    files.edit("maps", "", "新正文")
    assert [file.name for file in folder.iterdir()] == ["maps"]
    assert await result(bot, read("maps", path="refs/north.md")) == "北边有山"


async def test_importing_never_silently_replaces_and_export_comes_back(bot, files, tmp_path):
    for path, text in PACKAGE.items():
        put(tmp_path / path, text)
    assert (await bot.upload(tmp_path / "pack")).lines == ["技能 maps：已导入"]
    assert "内容相同" in (await bot.upload("again.ttskill", zipped(PACKAGE))).lines[0]
    with pytest.raises(UserError, match="内容不同"):
        await bot.upload("maps.md", "别的".encode())
    files.delete("maps")
    await bot.upload("maps.md", "别的".encode())
    exported = files.files_of("maps")
    files.delete("maps")
    await bot.upload("a.zip", zipped(exported))
    assert files.get("maps").body == "别的"
    with pytest.raises(UserError, match="不能含"):
        await bot.upload("SKILL.md", b"---\nname: ../x\n---\nbody")


async def test_a_long_skill_is_read_in_parts_within_the_profiles_allowance(bot, files):
    limits = {"deny": [BUILT_IN], "maxReadCharsPerCall": 4, "maxReadCharsPerRun": 6}
    await bot.upload("p.json", as_bytes(profile(skills=limits)), use=True)
    files.create("数字", "", "一二三四五六七八九十")
    denied, first, second, third = await results(
        bot, read(BUILT_IN), read("数字"), read("数字", start=4), read("数字", start=6)
    )
    assert "不可查询" in denied
    assert first == "一二三四\n（未完，全文共 10 字，用 start=4 接着读）"
    assert second.startswith("五六\n")
    assert "用完了" in third


async def test_built_in_skills_name_only_real_commands_and_functions(bot, files):
    catalog = files.tools.catalog
    text = "\n".join(skill.body for skill in catalog.skills.values())
    commands = set(re.findall(r"/agent\.(\w+)", text))
    functions = set(re.findall(r'function="(\w+)"', text))
    assert {"help", "reset"} <= commands <= set(bot.runtime.router.commands)
    assert {"check_in", "roll_dice"} <= functions <= set(catalog.functions)
