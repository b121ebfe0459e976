"""The folder that `read_file` is confined to."""

import re

import pytest

from tests.harness import KEY
from tests.talk import rare, result, results
from tests.tools.support import put


@pytest.fixture
def files(data):
    return data / "plugins/agent/files"


async def tree(bot, path=""):
    return await result(bot, rare("get_dir_tree", path=path))


async def read(bot, path):
    return await result(bot, rare("read_file", path=path))


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        path.symlink_to(target)
    except OSError:
        pytest.skip("this account may not make links")


async def test_files_are_listed_and_read_in_any_encoding(bot, files):
    assert await tree(bot) == "这里还没有文件。"
    put(files / "规则/群规.txt", "不许刷屏".encode("gbk"))
    put(files / ".env", "KEY=marker")
    assert await tree(bot, "/") == await tree(bot, "规则") == "规则/群规.txt（8 字节）"
    assert await read(bot, ".\\规则\\群规.txt") == "不许刷屏"


async def test_nothing_outside_is_read_or_listed(bot, files, data):
    put(files / ".env", "KEY=marker")
    above = ("../../../config/system/provider.yml", "..\\..\\..\\config", f"{data}/config")
    for path in (*above, ".env", "a\0"):
        for operation in (read, tree):
            assert re.match(r"只能读|没有文件", await operation(bot, path)), path


async def test_a_link_leads_nowhere(bot, files, data):
    link(files / "keys.txt", data / "config/system/provider.yml")
    link(files / "all", data)
    assert await tree(bot) == "这里还没有文件。"
    for path in ("keys.txt", "all/config/system/provider.yml"):
        assert await read(bot, path) == "只能读资料文件夹里的文件"


async def test_a_folder_that_is_a_link_to_the_data_is_refused(bot, files, data):
    link(files, data)
    assert await read(bot, "config/system/provider.yml") == "只能读资料文件夹里的文件"


async def test_what_cannot_be_read_says_why(bot, files):
    for path, size, cause in [
        ("a", 9, "不是文本"),
        ("a", 2**22 + 1, "太大"),
        ("长" * 200, 0, "没有"),
    ]:
        put(files / "a", bytes(size))
        assert cause in await read(bot, path)


async def test_a_long_listing_is_cut(bot, files):
    for number in range(205):
        put(files / f"{number}.txt", "")
    assert (await tree(bot)).splitlines()[200:] == [
        "（只列出了前 200 个，用 path 指定子文件夹可以看更多）"
    ]


async def test_the_owners_files_are_read_and_the_keys_are_not(bot, data):
    put(data / "plugins/agent/files/群规.txt", "不许刷屏")
    tree, rules, keys = await results(
        bot,
        rare("get_dir_tree")
        + rare("read_file", path="群规.txt")
        + rare("read_file", path="../../../config/system/provider.yml"),
    )
    assert (tree, rules) == ("群规.txt（12 字节）", "不许刷屏")
    assert "只能读资料文件夹" in keys
    assert KEY not in bot.model.requests[-1].text
