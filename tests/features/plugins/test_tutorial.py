"""An author's first hour: `qunyou plugin new`, and the code of both tutorials."""

import asyncio
import re
import runpy

import pytest

import qunyou
from qunyou.chat.types import UserError
from qunyou.features.plugins.cli import write_plugin
from qunyou.testing import PluginBot
from tests.features.plugins.support import PAGE, say
from tests.harness import OWNER, ROOT, cli, environment, until, write
from tests.pictures import picture
from tests.talk import rare, result


def code_in(page):
    return re.findall(r"(?s)```python\n(.*?)```", (ROOT / page).read_text("utf-8"))


PLUGIN, ITS_TEST, MORE = code_in("docs/plugins.md")


@pytest.fixture
def folder(data, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", environment()["PYTHONPATH"])
    return data / "plugins/agent/plugins"


def test_both_tutorials_have_the_same_short_plugin_and_the_public_names_are_few():
    assert code_in("docs/guide/plugins.md") == [PLUGIN, ITS_TEST, MORE]
    assert len(PLUGIN.splitlines()) < 60
    assert "qunyou." not in PLUGIN + MORE
    assert qunyou.__all__ == ["At", "Context", "FunctionPlugin", "Image"]
    offered = {name for name in vars(qunyou.FunctionPlugin) if not name.startswith("_")}
    assert offered == {"function", "skill", "command", "on", "schedule", "settings"}


def test_the_tutorials_own_test_passes(folder):
    write(folder / "raid.py", PLUGIN)
    write(test := folder / "tests/test_raid.py", ITS_TEST)
    runpy.run_path(test)["test_raid"]()


async def test_the_rest_works_as_described(bot, web, folder):
    write(folder / "raid.py", PLUGIN + MORE)
    (folder / "raid.png").write_bytes(picture())
    await bot.runtime.reload()
    await web.submit((await web.get(PAGE)).form(f"{PAGE}/settings"), {"raid.limit": "2"})
    assert await say(bot, "/agent.schedule raid", user=OWNER) == []
    for user in (3, 2, 1):
        await bot.qq.group(1, user, "/报名 奶妈", name=f"玩家{user}")
    await bot.idle()
    assert bot.qq.sent[-1].text == "人满了"
    assert await say(bot, "/报名 坦克", user=3, name="玩家3") == ["玩家3 报名成功，2/2"]
    assert await say(bot, "名单") == ["玩家3（坦克）\n玩家2（奶妈）"]
    assert await say(bot, "名单", group=2) == ["还没有人报名"]
    await say(bot, "/agent.schedule raid", user=OWNER)
    assert bot.qq.sent[-1].data("at") == [{"qq": "3"}, {"qq": "2"}]
    assert await say(bot, "/退出", user=3) == ["已退出"]
    assert await say(bot, "/取消报名", user=3) == ["你没有报名"]
    assert not bot.model.requests

    assert await result(bot, rare("raid_team")) == '["玩家2（奶妈）"]'
    assert await say(bot, "/散团", user=20002, role="admin") == ["名单清空了"]
    await bot.qq.notice("group_increase", group_id=1, user_id=4)
    assert await until(lambda: bot.qq.sent[-1].images) == [picture()]


async def test_a_new_plugin_passes_its_test(data, folder):
    status, told, _ = await cli(data, "plugin", "new", "问好")
    assert status == 0 and "/问好" in told
    test = runpy.run_path(folder / "tests/test_问好.py")["test_it_counts_greetings"]
    await asyncio.to_thread(test)


async def test_a_new_plugin_overwrites_and_shadows_nothing(bot, folder):
    write(folder / "问好.py", "mine")
    for name, cause in {"问好": "已经存在", "签到": "已经有", "../x": "不能含"}.items():
        with pytest.raises(UserError, match=cause):
            await write_plugin(bot.services.plugins, name)
    assert (folder / "问好.py").read_text("utf-8") == "mine"


async def test_a_test_that_cannot_start_says_why(folder):
    for code, settings, cause in (
        ("import nowhere", {}, "第 1 行 ModuleNotFoundError"),
        (PLUGIN, {"limits": 1}, "no setting limits"),
        (PLUGIN, {"limit": 0}, "limit"),
    ):
        write(folder / "raid.py", code)
        with pytest.raises((RuntimeError, ValueError), match=cause):
            async with PluginBot(folder / "raid.py", settings=settings):
                pass
