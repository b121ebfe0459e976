"""MCP servers made with the SDK, on each transport."""

import asyncio
import contextlib
import json
import os
import socket
import sys
from pathlib import Path

import pytest

from qunyou.chat.types import UserError
from qunyou.features.mcp.server_file import read_servers
from qunyou_webui import switches
from tests.harness import OWNER, cli, until, write
from tests.talk import prompt, rare, result, results
from tests.tools.support import put

SERVER = str(Path(__file__).with_name("server.py"))
AS_OWNER = {"group": None, "user": OWNER}


def row(bot, name="tools"):
    return next(row for row in switches.plugins(bot.runtime) if row.name == name)


async def connected(bot):
    await until(lambda: not row(bot).reason, 90)


@contextlib.asynccontextmanager
async def http_server(port, transport="streamable-http"):
    process = await asyncio.create_subprocess_exec(sys.executable, SERVER, str(port), transport)
    try:
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        await process.wait()


async def test_a_stdio_server(start_bot, data, monkeypatch):
    monkeypatch.setenv("BOTS_SECRET", "marker")
    file = data / "config/system/mcp.json"
    entry = {"command": sys.executable, "args": [SERVER], "env": {"GIVEN": 7}}
    write(file, {"mcpServers": {"tools": entry}})
    written = file.read_bytes()
    bot = await start_bot()
    await connected(bot)
    assert {(tool.rare, tool.access) for tool in row(bot).functions} == {(True, "owner")}

    add = rare("tools_add", a=1, b=2)
    [weather] = [tool.name for tool in row(bot).functions if "weather" in tool.name]
    assert weather.isidentifier()
    answers = await results(
        bot,
        add
        + rare(weather, place='{"city": "北京", "within": "null"}', days="N/A")
        + rare("tools_variable", name="GIVEN")
        + rare("tools_variable", name="BOTS_SECRET")
        + rare("tools_add", a="一", b=2),
        **AS_OWNER,
    )
    assert answers[:4] == ["和是 3", "北京 晴", "7", "未设置"]
    assert "a（整数，必填）" in answers[4]

    assert "tools_add" not in (await prompt(bot)).text
    assert "当前不可用" in await result(bot, add, user=OWNER)
    switches.set_access(bot.runtime, "tools_add", "admin")
    assert "权限不足" in await result(bot, add)
    assert await result(bot, add, user=20002, role="admin") == "和是 3"
    switches.set_access(bot.runtime, "tools_add", "member")
    assert await result(bot, add) == "和是 3"
    assert "tools_variable" not in (await prompt(bot)).text
    switches.set_access(bot.runtime, "tools_add", "owner")
    assert "当前不可用" in await result(bot, add, user=20002, role="admin")

    bot.set(function_timeout=0.2)
    assert "超时" in await result(bot, rare("tools_hang"), **AS_OWNER)
    bot.set(function_timeout=None)
    assert "MCP 调用失败" in await result(bot, rare("tools_crash"), **AS_OWNER)
    await until(lambda: row(bot).reason)
    assert all("会自动重连" in tool.reason for tool in row(bot).functions)
    await connected(bot)
    assert file.read_bytes() == written

    pid = int(await result(bot, rare("tools_pid"), **AS_OWNER))
    await switches.set_plugin(bot.runtime, "tools", False)
    if os.name == "posix":
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)
    assert "tools_add" in [tool.name for tool in row(bot).functions]
    assert await bot.runtime.reload() == []
    await switches.set_plugin(bot.runtime, "tools", True)
    await connected(bot)

    write(file, "{")
    assert "不是有效的 JSON" in (await bot.runtime.reload())[-1]
    assert await result(bot, add, **AS_OWNER) == "和是 3"
    write(file, {"mcpServers": {"tools": entry | {"disabled": True}}})
    assert "移除 MCP 服务器：tools" in await bot.runtime.reload()
    assert "没有这个功能" in await result(bot, add, **AS_OWNER)


async def test_an_http_server_that_starts_late_and_dies(start_bot, data, monkeypatch):
    monkeypatch.setattr("qunyou.features.mcp.connection.RETRY_SECONDS", (0.2,))
    monkeypatch.setattr("qunyou.features.mcp.connection.CHECK_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    entry = {"url": f"http://127.0.0.1:{port}/mcp?key=marker", "headers": {"X-Key": "k1"}}
    write(data / "config/system/mcp.json", {"mcpServers": {"tools": entry}})
    bot = await start_bot()
    assert row(bot).reason
    async with http_server(port):
        await connected(bot)
        calls = rare("tools_add", a=1, b=2) + rare("tools_header", name="x-key")
        assert await results(bot, calls, **AS_OWNER) == ["和是 3", "k1"]
    assert "marker" not in await until(lambda: row(bot).reason)
    assert "tools_add" not in (await prompt(bot, **AS_OWNER)).text
    assert "当前不可用：MCP" in await result(bot, rare("tools_add", a=1, b=2), **AS_OWNER)


async def test_a_server_that_speaks_only_sse_and_answers_with_a_link(start_bot, data, monkeypatch):
    """The MCP specification's "Backwards Compatibility"; AstrBot writes `transport`."""
    monkeypatch.setattr("qunyou.features.mcp.connection.RETRY_SECONDS", (0.2,))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    entry = {"url": f"http://127.0.0.1:{port}/sse", "headers": {"X-Key": "k1"}}
    servers = {"a": entry | {"type": "sse"}, "b": entry | {"transport": "sse"}, "c": entry}
    write(data / "config/system/mcp.json", {"mcpServers": servers})
    async with http_server(port, "sse"):
        bot = await start_bot()
        await until(lambda: not any(row(bot, name).reason for name in servers), 90)
        calls = rare("a_add", a=1, b=2) + rare("b_header", name="x-key") + rare("c_report")
        answers = await results(bot, calls, **AS_OWNER)
    assert answers == ["和是 3", "k1", "周报 https://files.test/1.pdf 三页"]


def test_a_server_that_is_off_in_any_programs_word_is_left_out(tmp_path):
    """AstrBot's core/provider/func_tool_manager.py reads `active`."""
    words = [{"active": False}, {"disabled": True}, {"enabled": False}, {"isActive": False}]
    servers = {str(word): {"command": "x"} | word for word in words}
    servers["on"] = {"command": "x", "active": True}
    write(file := tmp_path / "mcp.json", {"mcpServers": servers})
    assert list(read_servers(file)) == ["on"]


async def test_bad_entries_are_shown_and_stop_nothing(start_bot, data):
    servers = {
        "lost": {"command": str(data / "no-such-program")},
        "empty": {},
        "file_ops": {"command": sys.executable},
    }
    write(data / "config/system/mcp.json", {"mcpServers": servers})
    bot = await start_bot()
    assert "启动不了" in await until(lambda: row(bot, "lost").reason.removeprefix("正在连接"))
    assert "command 或者 url" in row(bot, "empty").error
    assert any("file_ops 重复" in row.error for row in switches.plugins(bot.runtime))
    with pytest.raises(UserError, match="只有 MCP"):
        switches.set_access(bot.runtime, "read_file", "member")
    assert await bot.ask("在吗") == ["收到"]


async def test_nothing_is_started_by_a_one_off_command_or_while_it_is_off(start_bot, data):
    mark = data / "started"
    entry = {"command": sys.executable, "args": ["-c", f"open({str(mark)!r}, 'w').close()"]}
    write(data / "config/system/mcp.json", {"mcpServers": {"tools": entry}})
    assert (await cli(data, "lore", "list"))[0] == 0
    bot = await start_bot(function_plugin_disable=["tools"])
    assert not mark.exists()
    await switches.set_plugin(bot.runtime, "tools", True)
    await until(mark.exists)


def test_the_file_is_read_however_it_was_saved(tmp_path):
    entry = {"Command": "工具", "args": ["--port", 1], "env": {"DEBUG": True}, "autoApprove": []}
    file = put(tmp_path / "mcp.json", json.dumps({"MCPServers": {"a": entry}}).encode("utf-16"))
    server = read_servers(file)["a"]
    assert (server.command, server.args, server.env) == ("工具", ("--port", "1"), {"DEBUG": "true"})
    with pytest.raises(UserError, match="mcpServers"):
        read_servers(put(file, '{"a": {"command": "x"}}'))
