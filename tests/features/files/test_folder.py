"""The folder that `read_file` is confined to."""

import pytest

from qunyou.chat.errors import UserError
from qunyou.config.paths import Paths
from qunyou.features.files.folder import ReadableFolder
from tests.harness import KEY
from tests.talk import rare, results
from tests.tools.support import put


@pytest.fixture
def files(tmp_path):
    put(tmp_path / "config/system/provider.yml", "api_key: marker")
    return tmp_path / "plugins/agent/files"


@pytest.fixture
def folder(tmp_path):
    return ReadableFolder(Paths(tmp_path))


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        path.symlink_to(target)
    except OSError:
        pytest.skip("this account may not make links")


def test_files_are_listed_and_read_in_any_encoding(folder, files):
    assert folder.tree("") == "这里还没有文件。"
    put(files / "规则/群规.txt", "不许刷屏".encode("gbk"))
    put(files / ".env", "KEY=marker")
    assert folder.tree("/") == folder.tree("规则") == "规则/群规.txt（8 字节）"
    assert folder.read(".\\规则\\群规.txt") == "不许刷屏"


@pytest.mark.parametrize(
    "path",
    ["../../../config/system/provider.yml", "..\\..\\..\\config", "{data}/config", ".env", "a\0"],
)
def test_nothing_outside_is_read_or_listed(folder, files, tmp_path, path):
    put(files / ".env", "KEY=marker")
    for operation in (folder.read, folder.tree):
        with pytest.raises(UserError, match=r"只能读|没有文件"):
            operation(path.format(data=tmp_path))


def test_a_link_leads_nowhere(folder, files, tmp_path):
    link(files / "keys.txt", tmp_path / "config/system/provider.yml")
    link(files / "all", tmp_path)
    assert folder.tree("") == "这里还没有文件。"
    for path in ("keys.txt", "all/config/system/provider.yml"):
        with pytest.raises(UserError, match="只能读资料文件夹"):
            folder.read(path)


def test_a_folder_that_is_a_link_to_the_data_is_refused(folder, files, tmp_path):
    link(files, tmp_path)
    with pytest.raises(UserError, match="只能读资料文件夹"):
        folder.read("config/system/provider.yml")


@pytest.mark.parametrize(
    ("path", "size", "cause"),
    [("a", 9, "不是文本"), ("a", 2**22 + 1, "太大"), ("长" * 200, 0, "没有")],
)
def test_what_cannot_be_read_says_why(folder, files, path, size, cause):
    put(files / "a", bytes(size))
    with pytest.raises(UserError, match=cause):
        folder.read(path)


def test_a_long_listing_is_cut(folder, files):
    for number in range(205):
        put(files / f"{number}.txt", "")
    assert folder.tree("").splitlines()[200:] == [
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
