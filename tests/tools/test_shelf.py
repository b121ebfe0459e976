"""The folder that `read_file` is confined to."""

import pytest

from qunyou.chat.errors import UserError
from qunyou.config.paths import Paths
from qunyou.tools.shelf import Shelf
from tests.tools.support import put


@pytest.fixture
def files(tmp_path):
    put(tmp_path / "config/system/provider.yml", "api_key: marker")
    return tmp_path / "plugins/agent/files"


@pytest.fixture
def shelf(tmp_path):
    return Shelf(Paths(tmp_path))


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        path.symlink_to(target)
    except OSError:
        pytest.skip("this account may not make links")


def test_files_are_listed_and_read_in_any_encoding(shelf, files):
    assert shelf.tree("") == "这里还没有文件。"
    put(files / "规则/群规.txt", "不许刷屏".encode("gbk"))
    put(files / ".env", "KEY=marker")
    assert shelf.tree("/") == shelf.tree("规则") == "规则/群规.txt（8 字节）"
    assert shelf.read(".\\规则\\群规.txt") == "不许刷屏"


@pytest.mark.parametrize(
    "path",
    ["../../../config/system/provider.yml", "..\\..\\..\\config", "{data}/config", ".env", "a\0"],
)
def test_nothing_outside_is_read_or_listed(shelf, files, tmp_path, path):
    put(files / ".env", "KEY=marker")
    for operation in (shelf.read, shelf.tree):
        with pytest.raises(UserError, match=r"只能读|没有文件"):
            operation(path.format(data=tmp_path))


def test_a_link_leads_nowhere(shelf, files, tmp_path):
    link(files / "keys.txt", tmp_path / "config/system/provider.yml")
    link(files / "all", tmp_path)
    assert shelf.tree("") == "这里还没有文件。"
    for path in ("keys.txt", "all/config/system/provider.yml"):
        with pytest.raises(UserError, match="只能读资料文件夹"):
            shelf.read(path)


def test_a_folder_that_is_a_link_to_the_data_is_refused(shelf, files, tmp_path):
    link(files, tmp_path)
    with pytest.raises(UserError, match="只能读资料文件夹"):
        shelf.read("config/system/provider.yml")


@pytest.mark.parametrize(
    ("path", "size", "cause"),
    [("a", 9, "不是文本"), ("a", 2**22 + 1, "太大"), ("长" * 200, 0, "没有")],
)
def test_what_cannot_be_read_says_why(shelf, files, path, size, cause):
    put(files / "a", bytes(size))
    with pytest.raises(UserError, match=cause):
        shelf.read(path)


def test_a_long_listing_is_cut(shelf, files):
    for number in range(205):
        put(files / f"{number}.txt", "")
    assert shelf.tree("").splitlines()[200:] == [
        "（只列出了前 200 个，用 path 指定子文件夹可以看更多）"
    ]
