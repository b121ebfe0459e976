"""The owner's switches, seen from the model's side."""

import json
import re

import pytest

from qunyou import FunctionPlugin
from qunyou.chat.types import UserError
from qunyou.testing import call
from qunyou.tools.availability import Scope
from qunyou_webui import switches
from tests.harness import OWNER, group, write
from tests.prompt.tavern import as_bytes, profile
from tests.talk import prompt, rare, result, results
from tests.tools.support import bare, put, told

PLUGIN = """
from qunyou import Context, FunctionPlugin

plugin = FunctionPlugin("garden", "种花")
plugin.skill("养花", "三天浇一次。", description="怎么养花")

@plugin.function()
async def water(): return "浇好了"

@plugin.function(rare=True)
async def prune(branches: int):
    "修剪"
    return f"剪了 {branches} 枝"

@plugin.function(rare=True, access="admin")
async def uproot(): return "拔了"

@plugin.function(access="owner")
async def sell(): return "卖了"
"""
IN_PRIVATE = {"group": None, "user": OWNER}


@pytest.fixture
async def bot(start_bot, data):
    put(data / "plugins/agent/plugins/garden.py", PLUGIN)
    return await start_bot()


def saved(bot):
    return json.loads(bot.runtime.config.paths.settings.read_text("utf-8"))


def named(rows, name):
    return next(row for row in rows if row.name == name)


async def hand_edit(bot, **values):
    write(bot.runtime.config.paths.settings, saved(bot) | values)
    await bot.qq.private(OWNER, "/agent.reload")
    await bot.idle()
    return bot.qq.sent[-1].text


async def test_standing_functions_come_in_a_fixed_order_and_never_change(bot):
    bot.set(search={"enable": True, "api_key": "k"})
    first, second = await prompt(bot), await prompt(bot, user=20002, role="admin")
    assert first.tools == [
        *("send_message", "stop_thinking", "reply", "query_memory", "query_jargon", "list_skills"),
        *("get_skill_content", "send_face", "send_md_message", "search", "call", "water"),
    ]
    assert json.dumps(first.body["tools"]) == json.dumps(second.body["tools"])
    assert first.messages[0] == second.messages[0]
    assert not re.search(r'"(title|anyOf|\$ref|null)"', json.dumps(first.body["tools"]))


async def test_each_switch_appears_on_one_tab_only(bot):
    garden = named(switches.plugins(bot.runtime), "garden")
    members = {row.name for row in [*garden.functions, *garden.skills]}
    others = [*switches.functions(bot.runtime), *switches.skills(bot.runtime.tools)]
    assert members == {"water", "prune", "uproot", "sell", "养花"}
    assert not members & {row.name for row in others}


async def test_a_plugins_switch_outranks_its_members_and_never_clears_them(bot):
    runtime = bot.runtime
    switches.set_function(runtime, "prune", False)
    await switches.set_plugin(runtime, "garden", False)
    water, listing, skill = await results(
        bot, call("water") + call("list_skills") + call("get_skill_content", name="养花")
    )
    assert water == "功能 water 当前不可用：所属的功能插件 garden 已关闭"
    assert "养花" not in listing
    assert "三天" not in skill
    garden = named(switches.plugins(runtime), "garden")
    assert {row.locked for row in [*garden.functions, *garden.skills]} == {
        "插件已关闭，成员开关不生效"
    }
    assert [row.name for row in garden.functions if not row.on] == ["prune"]
    with pytest.raises(UserError, match="插件已关闭"):
        switches.set_skill(runtime.tools, "养花", False)

    await switches.set_plugin(runtime, "garden", True)
    water, prune, skill = await results(
        bot, call("water") + rare("prune", branches=1) + call("get_skill_content", name="养花")
    )
    assert (water, skill) == ("浇好了", "三天浇一次。")
    assert prune == "功能 prune 当前不可用：已被主人关闭"


async def test_a_function_that_is_off_is_neither_shown_nor_callable_even_after_a_restart(bot):
    switches.set_function(bot.runtime, "water", False)
    switches.set_function(bot.runtime, "prune", False)
    await bot.restart()
    answers = await results(bot, call("water") + rare("water") + call("prune", branches=1))
    assert all(re.fullmatch(r"功能 \w+ 当前不可用：已被主人关闭", text) for text in answers)
    asked = await prompt(bot)
    assert "water" not in asked.tools
    assert "prune" not in asked.text


async def test_a_switch_reaches_a_run_that_is_under_way(bot):
    def flip_then_call(asked):
        assert "water" in asked.tools
        switches.set_function(bot.runtime, "water", False)
        return call("water")

    assert await result(bot, flip_then_call) == "功能 water 当前不可用：已被主人关闭"


async def test_core_functions_cannot_be_turned_off(bot):
    for name in ("send_message", "stop_thinking"):
        row = named(switches.functions(bot.runtime), name)
        assert (row.core, row.on, bool(row.locked)) == (True, True, True)
        with pytest.raises(UserError, match="核心功能"):
            switches.set_function(bot.runtime, name, False)
    off = ["stop_thinking", "say", "send_face", "not_installed"]
    assert "剔除" in await hand_edit(bot, function_calling_disable=off)
    assert saved(bot)["function_calling_disable"] == ["send_face", "not_installed"]
    assert (await prompt(bot)).tools[:2] == ["send_message", "stop_thinking"]


async def test_a_core_function_outlives_a_plugin_that_declares_it(tmp_path):
    tools, config = bare(tmp_path)
    plugin = FunctionPlugin("voice")

    @plugin.function()
    async def send_message():
        return "说了"

    tools.add(plugin)
    config.update({"function_plugin_disable": ["voice"]})
    assert await told(tools, "send_message") == "说了"
    put(tmp_path / "plugins/agent/plugins/b.py", PLUGIN.replace("water", "send_message"))
    assert "send_message 重复" in "".join(await tools.reload())


async def test_former_names_and_hand_typed_lists_are_understood(bot):
    await hand_edit(bot, function_calling_disable="recall，Face、WATER", their_key=1)
    assert not {"query_memory", "send_face", "water"} & set((await prompt(bot)).tools)
    switches.set_function(bot.runtime, "query_memory", True)
    assert (saved(bot)["function_calling_disable"], saved(bot)["their_key"]) == (
        ["Face", "WATER"],
        1,
    )


async def test_a_click_keeps_a_hand_edit_that_was_not_yet_reloaded(bot):
    write(bot.runtime.config.paths.settings, saved(bot) | {"function_calling_disable": ["prune"]})
    switches.set_function(bot.runtime, "water", False)
    assert saved(bot)["function_calling_disable"] == ["prune", "water"]


async def test_when_the_file_cannot_be_written_the_switch_stays(bot):
    file = bot.runtime.config.paths.settings
    file.chmod(0o400)
    with pytest.raises(UserError, match="只读"):
        await switches.set_plugin(bot.runtime, "garden", False)
    file.chmod(0o600)
    assert named(switches.plugins(bot.runtime), "garden").on


async def test_rare_functions_are_listed_behind_call(bot):
    done, wrong, unknown, empty = await results(
        bot, rare("prune", branches="2") + rare("prune") + rare("fly") + call("call", args={})
    )
    assert done == "剪了 2 枝"
    assert "branches（整数，必填）" in wrong
    assert unknown == "功能 fly 当前不可用：没有这个功能"
    assert 'call(function="功能名"' in empty
    as_text = call("call", function="prune", args='{"branches": 3}')
    assert await results(bot, as_text + call("call", function="prune", branches=4)) == [
        "剪了 3 枝",
        "剪了 4 枝",
    ]
    asked = await prompt(bot)
    assert "prune" not in asked.tools
    assert "prune(branches) 修剪" in asked.text


async def test_call_disappears_with_the_last_rare_function(bot):
    known = bot.runtime.tools.catalog.functions.values()
    bot.set(function_calling_disable=[f.name for f in known if f.rare and f.name != "prune"])
    assert "call" in (await prompt(bot)).tools
    switches.set_function(bot.runtime, "prune", False)
    asked = await prompt(bot)
    assert "call" not in asked.tools
    assert "可用 call" not in asked.text
    assert named(switches.functions(bot.runtime), "call").reason == "当前没有可用的不常用功能"


async def test_turning_call_off_takes_the_rare_functions_with_it(bot):
    switches.set_function(bot.runtime, "call", False)
    answers = await results(bot, call("prune", branches=1) + rare("water"))
    assert all("当前不可用" in text for text in answers)
    assert "prune" not in (await prompt(bot)).text


async def test_access_comes_from_ids_and_roles_not_names(bot):
    assert "权限不足" in await result(bot, rare("uproot"), card="管理员 主人")
    assert await result(bot, rare("uproot"), user=20002, role="admin") == "拔了"
    assert "主人的私聊" in await result(bot, call("sell"), user=OWNER)
    assert "sell" not in (await prompt(bot, user=OWNER)).tools
    assert "当前不可用" in await result(bot, call("sell"), group=None, user=20002)
    assert await result(bot, call("sell"), **IN_PRIVATE) == "卖了"


async def test_one_chat_can_have_more_turned_off(bot):
    bot.set(group(2), chat_functions_disable=["garden", "send_face", "send_message"])
    tools = (await prompt(bot, group=2)).tools
    assert "send_message" in tools
    assert not {"water", "send_face"} & set(tools)
    water, listing = await results(bot, call("water") + call("list_skills"), group=2)
    assert water == "功能 water 当前不可用：已在这个会话里关闭"
    assert "养花" not in listing
    assert await result(bot, call("water"), group=1) == "浇好了"


async def test_a_profile_narrows_but_never_widens_or_touches_the_core(bot):
    switches.set_function(bot.runtime, "water", False)
    tools = {"allow": ["water", "prune", "reply"], "deny": ["reply", "send_message"]}
    await bot.upload("p.json", as_bytes(profile(tools=tools)), use=True)
    asked = await prompt(bot)
    assert asked.tools == ["send_message", "stop_thinking", "call"]
    assert re.findall(r"(?m)^\w+\(.*", asked.messages[0]["content"]) == ["prune(branches) 修剪"]


async def test_the_environment_decides_too_and_gives_its_reason(bot):
    def reason():
        row = named(switches.functions(bot.runtime), "search")
        assert row.on
        assert row.effective == (not row.reason)
        return row.reason

    assert reason() == "未启用联网搜索"
    assert await result(bot, call("search", query="x")) == "功能 search 当前不可用：未启用联网搜索"
    bot.set(search={"enable": True})
    assert reason() == "未配置搜索 API 密钥"
    bot.set(search={"enable": True, "provider": "SearXNG"})
    assert reason() == "未配置 SearXNG 的搜索地址"
    bot.set(search={"enable": True, "api_key": "k"})
    assert reason() == ""

    memory = named(switches.functions(bot.runtime), "query_memory")
    assert memory.effective
    assert "向量模型" in memory.note
    tables = named(switches.functions(bot.runtime), "query_table")
    assert (tables.tokens, tables.note) == (0, "只在用得上的会话里提供")
    elsewhere = Scope(group(1), onebot=False)
    assert "OneBot" in await told(bot.runtime.tools, "send_face", {}, elsewhere)


async def test_with_no_chat_model_at_all_the_reason_says_so(start_bot):
    bot = await start_bot(configured=False)
    assert "未配置 TOOL 类型模型" in named(switches.functions(bot.runtime), "search").reason


async def test_a_broken_plugin_is_shown_with_its_error(bot, data):
    put(data / "plugins/agent/plugins/garden.py", "1 / 0")
    put(data / "plugins/agent/plugins/new.py", "def (")
    assert "ZeroDivisionError" in await hand_edit(bot)
    garden, new = (named(switches.plugins(bot.runtime), name) for name in ("garden", "new.py"))
    assert (garden.loaded, new.loaded) == (True, False)
    assert "ZeroDivisionError" in garden.error
    assert "SyntaxError" in new.error
    assert await result(bot, call("water")) == "浇好了"
