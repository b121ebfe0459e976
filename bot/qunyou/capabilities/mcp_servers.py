"""Keeping the running MCP connections in step with mcp.json."""

from __future__ import annotations

import asyncio
import importlib
from pathlib import Path
from typing import TYPE_CHECKING

from qunyou.capabilities.catalog import Catalog, Source
from qunyou.capabilities.mcp_file import Server, read_servers
from qunyou.chat.errors import UserError

if TYPE_CHECKING:
    from qunyou.capabilities.mcp_connection import Connection

WAIT_SECONDS = 5.0
"""How long a reload waits for new servers. A slower one appears when it is ready."""


class Servers:
    def __init__(self, path: Path, catalog: Catalog) -> None:
        self._path = path
        self._catalog = catalog
        self._running: dict[str, Connection] = {}
        self._names: set[str] = set()
        self._lock = asyncio.Lock()

    async def reload(self) -> list[str]:
        """Unchanged servers stay connected, and so does one whose entry has gone bad."""
        whole = Source("MCP 配置", self._path.name)
        try:
            wanted = read_servers(self._path)
        except UserError as error:
            self._catalog.fail(whole, str(error))
            return [f"MCP 配置没有加载：{error}"]
        self._catalog.drop(whole)
        async with self._lock:
            told = []
            for name in sorted(self._names - wanted.keys()):
                await self._stop(name)
                self._catalog.drop(Source("MCP", name))
                told.append(f"移除 MCP 服务器：{name}")
            self._names = set(wanted)
            reports = await asyncio.gather(*(self._apply(*item) for item in wanted.items()))
        return [*told, *filter(None, reports)]

    async def close(self) -> None:
        await asyncio.gather(*map(self._stop, list(self._running)))

    async def _apply(self, name: str, server: Server | str) -> str:
        if isinstance(server, str):
            self._catalog.fail(Source("MCP", name), server)
            return f"MCP 服务器 {name} 没有加载：{server}"
        running = self._running.get(name)
        if running and running.server == server and not running.problem:
            return running.publish()
        await self._stop(name)
        # The SDK takes about a second to import, which no chat should wait for.
        module = await asyncio.to_thread(importlib.import_module, f"{__package__}.mcp_connection")
        connection: Connection = module.Connection(name, server, self._catalog)
        if clash := connection.publish():
            return clash
        self._running[name] = connection
        await connection.start(WAIT_SECONDS)
        if connection.problem:
            return f"MCP 服务器 {name} 不可用：{connection.problem}"
        return connection.publish() or f"MCP 服务器 {name} 已连接"

    async def _stop(self, name: str) -> None:
        if connection := self._running.pop(name, None):
            await connection.close()
