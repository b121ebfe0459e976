"""The code in docs/plugins.md."""

import re

import qunyou
from tests.harness import ROOT, environment
from tests.talk import rare, result
from tests.tools.support import put

TUTORIAL = (ROOT / "docs/plugins.md").read_text("utf-8")
PLUGIN, ITS_TEST = re.findall(r"```python\n(.*?)```", TUTORIAL, re.DOTALL)


def test_the_tutorials_own_test_passes(tmp_path, monkeypatch):
    put(tmp_path / "wishes.py", PLUGIN)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", environment()["PYTHONPATH"])
    exec(ITS_TEST, module := {})
    module["test_making_a_wish"](tmp_path / "data")


async def test_the_rest_of_the_plugin_works_as_described(start_bot, data):
    put(data / "plugins/agent/plugins/wishes.py", PLUGIN)
    bot = await start_bot()
    assert "最多 50 字" in await result(bot, rare("make_wish", wish="长" * 51))
    assert await result(bot, rare("make_wish", wish="放假")) == "记下了"
    assert await result(bot, rare("list_wishes"), group=2) == "[]"
    assert "权限不足" in await result(bot, rare("clear_wishes"))
    bot.model.queue(rare("clear_wishes"))
    assert await bot.ask("清空", user=20002, role="admin") == ["许愿墙清空了。"]
    assert await result(bot, rare("list_wishes")) == "[]"


def test_the_root_package_exports_the_plugin_api_alone():
    assert qunyou.__all__ == ["At", "Context", "FunctionPlugin", "Image"]
