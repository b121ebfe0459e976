"""Keeping the running MCP connections in step with mcp.json and the plugin switches."""

from __future__ import annotations

import asyncio
import importlib
from dataclasses import dataclass
from typing import TYPE_CHECKING

from qunyou.chat.types import Access, UserError
from qunyou.config.current import Config
from qunyou.config.section import Words
from qunyou.config.settings import Settings, on_tabs
from qunyou.features.mcp.server_file import Server, read_servers
from qunyou.tools.availability import listed
from qunyou.tools.catalog import Catalog, Source
from qunyou.tools.plugin import Bundle

if TYPE_CHECKING:
    from qunyou.features.mcp.connection import Connection

WAIT_SECONDS = 5.0
"""How long a reload waits for new servers. A slower one appears when it is ready."""


class McpSettings(Settings):
    mcp_admin_tools: Words = on_tabs("开放给群管理员的 MCP 功能")
    mcp_member_tools: Words = on_tabs("开放给所有人的 MCP 功能")


@dataclass(frozen=True)
class OpenedTools:
    config: Config[McpSettings]

    def of(self, name: str) -> Access:
        if listed(name, self.config.settings.mcp_member_tools):
            return Access.MEMBER
        return Access.ADMIN if listed(name, self.config.settings.mcp_admin_tools) else Access.OWNER

    def set(self, name: str, access: Access) -> None:
        add = {} if access is Access.OWNER else {f"mcp_{access.name.lower()}_tools": [name]}
        self.config.amend(add=add, remove={"mcp_admin_tools": [name], "mcp_member_tools": [name]})


class Servers:
    def __init__(self, config: Config[McpSettings], catalog: Catalog) -> None:
        self._config = config
        self._catalog = catalog
        self._wanted: dict[str, Server | str] = {}
        self._connections: dict[str, Connection] = {}
        self._lock = asyncio.Lock()

    async def reload(self) -> list[str]:
        """Unchanged servers stay connected, and so does one whose entry has gone bad."""
        path = self._config.paths.servers
        whole = Source("MCP 配置", path.name)
        try:
            wanted = read_servers(path)
        except UserError as error:
            self._catalog.fail(whole, str(error))
            wanted, told = self._wanted, [f"MCP 配置没有加载：{error}"]
        else:
            self._catalog.drop(whole)
            told = []
        async with self._lock:
            for name in sorted(self._wanted.keys() - wanted.keys()):
                await self._stop(name)
                self._catalog.drop(Source("MCP", name))
                told.append(f"移除 MCP 服务器：{name}")
            self._wanted = wanted
            reports = await asyncio.gather(*map(self._apply, wanted))
        return [*told, *filter(None, reports)]

    async def follow_switch(self, name: str) -> None:
        """Stop or start the plugin of that name, if it is a server."""
        if name in self._wanted:
            async with self._lock:
                if name in self._wanted:  # A reload may have held the lock.
                    await self._apply(name)

    async def close(self) -> None:
        await asyncio.gather(*map(self._stop, list(self._connections)))

    async def _apply(self, name: str) -> str:
        source, known = Source("MCP", name), self._connections.get(name)
        on = not listed(name, self._config.settings.function_plugin_disable)
        if known and not on:
            await known.close()
        try:
            if isinstance(server := self._wanted[name], str):
                raise UserError(server)
            if known and known.server == server and not (on and known.problem):
                self._catalog.put(source, [known.bundle])
                return ""
            await self._stop(name)
            self._catalog.put(source, [Bundle(name, server.description)])
        except UserError as error:
            self._catalog.fail(source, str(error))
            return f"MCP 服务器 {name} 没有加载：{error}"
        return await self._start(name, server) if on else ""

    async def _start(self, name: str, server: Server) -> str:
        # The SDK takes about a second to import, which no chat should wait for.
        module = await asyncio.to_thread(importlib.import_module, f"{__package__}.connection")
        connection = module.Connection(name, server, self._catalog, OpenedTools(self._config))
        self._connections[name] = connection
        await connection.start(WAIT_SECONDS)
        if problem := connection.problem or self._catalog.entries[Source("MCP", name)].error:
            return f"MCP 服务器 {name} 不可用：{problem}"
        return f"MCP 服务器 {name} 已连接"

    async def _stop(self, name: str) -> None:
        if connection := self._connections.pop(name, None):
            await connection.close()
