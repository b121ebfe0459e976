"""Plugins from files, entry points and NoneBot plugins."""

import importlib

import pytest

from qunyou.tools import loader
from tests.tools.support import bare, put, told


def source(plugin="greeter", function="greet", answer="你好"):
    return f"""
from __future__ import annotations
from dataclasses import dataclass
from qunyou import FunctionPlugin

plugin = FunctionPlugin("{plugin}")

@dataclass
class Count:
    calls: int = 0

count = Count()

@plugin.function()
def {function}(ctx: NotImported, times: int = 1):
    count.calls += times
    return f"{answer}{{count.calls}}"
"""


@pytest.fixture
def tools(tmp_path):
    return bare(tmp_path)[0]


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "plugins/agent/plugins"


async def test_a_file_is_loaded_updated_and_removed(tools, folder):
    put(folder / "a.py", source())
    put(folder / "_draft.py", "raise RuntimeError")
    assert await tools.reload() == ["加载插件：a.py"]
    assert await told(tools, "greet") == "你好1"
    assert await tools.reload() == []
    assert await told(tools, "greet") == "你好2"

    put(folder / "a.py", source(answer="再见"))
    assert await tools.reload() == ["更新插件：a.py"]
    assert await told(tools, "greet") == "再见1"

    (folder / "a.py").unlink()
    assert await tools.reload() == ["移除插件：a.py"]
    assert await told(tools, "greet") == "功能 greet 当前不可用：没有这个功能"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "gbk", "utf-16"])
async def test_a_file_saved_on_windows_loads(tools, folder, encoding):
    put(folder / "a.PY", source().replace("\n", "\r\n").encode(encoding))
    await tools.reload()
    assert await told(tools, "greet") == "你好1"


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        ("\ndef (", "第 2 行 SyntaxError"),
        ("\n\nimport missing_library", "第 3 行 ModuleNotFoundError"),
        ("raise SystemExit(3)", "SystemExit"),
        ("x = 1", "没有 FunctionPlugin"),
        (source().replace("times: int", "times: Unknown"), "Unknown"),
        (source(function="other"), "功能名 other 重复"),
        (source(plugin="Second"), "插件名 Second 重复"),
    ],
)
async def test_a_broken_file_keeps_its_last_version_and_stops_nothing(tools, folder, broken, cause):
    put(folder / "a.py", source())
    put(folder / "b.py", source("second", "other"))
    await tools.reload()
    put(folder / "a.py", broken)
    put(folder / "b.py", source("second", "other", "新"))
    failure, update = await tools.reload()
    assert "a.py 加载失败，仍在用上一个版本" in failure
    assert cause in failure
    assert update == "更新插件：b.py"
    assert [await told(tools, name) for name in ("greet", "other")] == ["你好1", "新1"]


async def test_a_hanging_file_is_given_up_on(tools, folder, monkeypatch):
    monkeypatch.setattr(loader, "LOAD_SECONDS", 1)
    put(folder / "a.py", "import time\nwhile True: time.sleep(0.01)")
    put(folder / "b.py", source())
    assert await tools.reload() == [
        "插件 a.py 加载失败：超时，1 秒内没有加载完",
        "加载插件：b.py",
    ]


async def test_a_clash_rejects_the_later_file_and_a_moved_name_does_not(tools, folder):
    put(folder / "b.py", source("second", answer="乙"))
    put(folder / "c.py", source("third", answer="丙"))
    assert "c.py 加载失败：功能名 greet 重复" in (await tools.reload())[1]
    assert await told(tools, "greet") == "乙1"

    (folder / "c.py").unlink()
    put(folder / "a.py", source(answer="甲"))
    put(folder / "b.py", source("second", "other"))
    assert "失败" not in "".join(await tools.reload())
    assert await told(tools, "greet") == "甲1"


async def test_entry_points_and_nonebot_plugins(tools, tmp_path, monkeypatch):
    site = tmp_path / "site"
    put(site / "installed_greeter.py", source())
    put(site / "greeter-1.dist-info/METADATA", "Name: greeter\nVersion: 1\n")
    points = "[qunyou.plugins]\ngood = installed_greeter:plugin\nlost = not_installed\n"
    put(site / "greeter-1.dist-info/entry_points.txt", points)
    put(site / "nonebot_plugin_wave/__init__.py", "from . import inner")
    put(site / "nonebot_plugin_wave/inner.py", source("waver", "wave", "挥手"))
    monkeypatch.syspath_prepend(site)
    names = ("nonebot_plugin_wave", "installed_greeter", "json")
    tools.modules = lambda: map(importlib.import_module, names)

    [failure] = [line for line in await tools.reload() if "失败" in line]
    assert "lost" in failure
    assert [await told(tools, name) for name in ("greet", "wave")] == ["你好1", "挥手1"]
