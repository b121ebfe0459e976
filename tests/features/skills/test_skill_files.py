"""Skill files, folders and zips, as owners save them."""

import stat
import zipfile
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from qunyou.chat.types import UserError
from qunyou.features.skills.package import open_package
from qunyou.features.skills.text import parse, render, to_skill
from tests.tools.support import put, zipped

CLEAN = "---\ndescription: 接龙规则\nembed: true\npriority: 2\n---\n同音可以接。\n"


def read(data):
    return to_skill("a", parse(data, "a.md"), "用户", Path("a.md"), packaged=False)


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("gbk"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace(": ", "：").replace("true", "是").encode(),
        CLEAN.replace("description: ", "Description:").replace("true", "YES").encode(),
        f"\n{CLEAN}".replace("---", "--- ").replace("2", '"2"').replace("true", "1").encode(),
    ],
)
def test_a_file_means_the_same_however_it_was_saved(data):
    skill = read(data)
    assert (skill.description, skill.body) == ("接龙规则", "同音可以接。")
    assert (skill.wants_embedding, skill.priority) == (True, 2)


def test_without_a_description_the_first_line_serves():
    assert read(f"\n## {'长' * 99}\n正文".encode()).description == "长" * 80


@pytest.mark.parametrize(
    ("text", "warned"),
    [
        ("---\ndescription: a\n正文", True),
        ("———\ndescription: a\n———\n正文", True),
        ("---\na: [\n---\n正文", True),
        ("---\n话\n---\n文", False),
    ],
)
def test_with_bad_front_matter_the_whole_file_is_the_body(text, warned):
    skill = read(text.encode())
    assert (skill.body, bool(skill.warning)) == (text, warned)


@pytest.mark.parametrize(
    "description",
    ["Use when: someone asks about tea", '"茶" 的泡法', "[茶] 泡法", "[茶]", "@我时: 用\n  第二行"],
)
def test_a_description_is_read_as_prose(description):
    document = parse(f"---\nname: tea\ndescription: {description}\ntags: [a]\n---\n文".encode(), "")
    meant = {"name": "tea", "description": " ".join(description.split()), "tags": ["a"]}
    assert document == (meant, "文", "")


async def test_an_import_refuses_a_header_that_cannot_be_read_by_its_line(bot):
    text = "---\nname: tea\ndescription: a: b\ntags: [a]]\n---\n正文".encode()
    with pytest.raises(UserError, match="第 4 行"):
        await bot.upload("SKILL.md", text)
    assert read(text).description == "正文"


TEXT = st.lists(st.sampled_from(["---", "\n", "a", ": ", "：", "#", "'", "字", " ", "[", "null"]))


@settings(derandomize=True, max_examples=80, deadline=None)
@given(TEXT.map("".join), TEXT.map("".join).filter(str.strip))
@example("字null", "字null")
@example("", "字null")
def test_what_is_saved_is_read_back(description, body):
    document = parse(render({"tags": ["x"]}, description, body), "a.md")
    assert document.body == body.strip()
    assert document.field("description") == " ".join(description.split())
    assert document.meta["tags"] == ["x"]


def test_a_zip_is_read_from_the_folder_that_holds_the_skill():
    files = {
        "a/skill.md": "正文",
        "a\\refs\\b.md": "乙",
        "__MACOSX/a/SKILL.md": "",
        "a/.DS_Store": "",
    }
    package = open_package(zipped(files))
    contents = {path: read().decode() for path, read in package.items()}
    assert contents == {"SKILL.md": "正文", "refs/b.md": "乙"}


def test_a_zip_made_on_chinese_windows_keeps_its_names():
    archive = zipped({"SKILL.md": "正文", "XXXX.md": "乙"}).replace(b"XXXX", "地图".encode("gbk"))
    assert open_package(archive)["地图.md"]().decode() == "乙"


def link():
    entry = zipfile.ZipInfo("link.md")
    entry.external_attr = stat.S_IFLNK << 16
    return entry


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"../out.md": "x"}, "包外"),
        ({"/out.md": "x"}, "包外"),
        ({"C:/out.md": "x"}, "不能含"),
        ({"refs/nul.md": "x"}, "保留名"),
        ({link(): "marker.txt"}, "符号链接"),
        ({"zeros": bytes(2**22)}, "压缩比"),
        ({f"{n}.md": "" for n in range(1000)}, "最多 1000 个"),
    ],
)
def test_an_unsafe_zip_is_refused(files, cause):
    with pytest.raises(UserError, match=cause):
        open_package(zipped({"SKILL.md": "正文"} | files))


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (b"PK\x03\x04", "不是有效的 zip"),
        ({"a.md": b""}, "没有 SKILL.md"),
        ({"a/SKILL.md": b"", "b/SKILL.md": b""}, "分开导入"),
    ],
)
def test_what_is_not_one_skill_is_refused(source, cause):
    with pytest.raises(UserError, match=cause):
        open_package(source)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.integers(0, 10_000), st.integers(1, 255))
def test_a_damaged_zip_gives_a_message_or_its_true_content(place, flip):
    archive = bytearray(zipped({"SKILL.md": "正文" * 20}))
    archive[place % len(archive)] ^= flip
    try:
        content = open_package(bytes(archive))["SKILL.md"]()
    except UserError:
        return
    assert content.decode() == "正文" * 20


def test_links_in_a_folder_are_left_out(tmp_path):
    marker = put(tmp_path / "outside/marker.txt", "机密")
    folder = put(tmp_path / "skill/SKILL.md", "正文").parent
    try:
        (folder / "file.txt").symlink_to(marker)
        (folder / "folder").symlink_to(marker.parent)
    except OSError:
        pytest.skip("this account may not make links")
    assert list(open_package(folder)) == ["SKILL.md"]
