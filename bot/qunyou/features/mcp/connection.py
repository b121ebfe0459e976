"""One MCP server as a function plugin. Importing this imports the SDK."""

import asyncio
import json
import logging
import re
import sys
import zlib
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import httpx2
from mcp import Client, StdioServerParameters, stdio_client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import CallToolResult, ContentBlock, ResourceLink, Tool

from qunyou.chat.types import Access, UserError
from qunyou.config.providers import is_local
from qunyou.features.mcp.server_file import Server
from qunyou.tools.catalog import Catalog, Source
from qunyou.tools.plugin import FUNCTION_NAME, AccessChoice, Bundle, Function
from qunyou.tools.signature import Schema, explain, safe_schema

log = logging.getLogger(__name__)
ANSWER_SECONDS = 120.0
"""For connecting and listing. A first `npx` or `uvx` start downloads the server."""
CHECK_SECONDS = 15.0
RETRY_SECONDS = (1.0, 2.0, 5.0, 10.0, 30.0)
MAX_TOOLS = 200


@dataclass(frozen=True)
class RemoteSignature:
    description: str
    schema: Schema
    takes_context: bool = False

    def parse(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """The server checks the rest, against its own fuller schema."""
        if missing := [name for name in self.schema.get("required", ()) if name not in arguments]:
            raise UserError(f"参数不对：{'、'.join(missing)} 不能缺少")
        return arguments


class Connection:
    def __init__(self, name: str, server: Server, catalog: Catalog, access: AccessChoice) -> None:
        self.name = name
        self.server = server
        self.problem = "正在连接"
        self._catalog, self._access = catalog, access
        self._client: Client | None = None
        self._tools: list[Tool] = []
        self._functions: tuple[Function, ...] = ()
        self._tried = asyncio.Event()
        self._doubt = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    @property
    def bundle(self) -> Bundle:
        """Its tools stay listed while it is down."""
        return Bundle(self.name, self.server.description, self._functions, problem=self.problem)

    async def start(self, wait: float) -> None:
        self._publish()
        self._task = asyncio.create_task(self._keep_connected())
        await _until(self._tried, wait)

    async def close(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])
        self._client, self.problem = None, "已停止"

    def _publish(self) -> None:
        source = Source("MCP", self.name)
        try:
            self._catalog.put(source, [self.bundle])
        except UserError as error:
            self._catalog.fail(source, str(error))

    async def _keep_connected(self) -> None:
        failures = 0
        while True:
            try:
                async with asyncio.timeout(ANSWER_SECONDS) as limit, self._connect() as client:
                    while True:
                        await self._refresh(client)
                        failures = 0
                        limit.reschedule(None)
                        await _until(self._doubt, CHECK_SECONDS)
                        self._doubt.clear()
                        limit.reschedule(asyncio.get_running_loop().time() + ANSWER_SECONDS)
            except Exception as error:  # noqa: BLE001
                if self._task and self._task.cancelling():
                    return
                self._client, self.problem = None, f"{self._cause(error)}，会自动重连"
                if not failures:
                    log.warning("MCP 服务器 %s：%s", self.name, self.problem)
            self._publish()
            self._tried.set()
            await asyncio.sleep(RETRY_SECONDS[min(failures, len(RETRY_SECONDS) - 1)])
            failures += 1

    @asynccontextmanager
    async def _connect(self) -> AsyncIterator[Client]:
        """If no transport works, the first one's error is the one to tell."""
        errors: list[Exception] = []
        async with AsyncExitStack() as stack:
            for transport in self.server.transports:
                try:
                    client = await stack.enter_async_context(self._open(transport))
                except Exception as error:
                    if self._task and self._task.cancelling():
                        raise
                    errors.append(error)
                else:
                    yield client
                    return
        raise errors[0]

    @asynccontextmanager
    async def _open(self, kind: str) -> AsyncIterator[Client]:
        """A command gets no shell, and of our environment only the SDK's few basic variables."""
        server, url = self.server, self.server.url.strip()
        # Its INFO lines quote the URL, which may hold a key.
        logging.getLogger("httpx2").setLevel(logging.WARNING)

        def new_http(*_: object, **__: object) -> httpx2.AsyncClient:
            proxied = not is_local(url)
            return httpx2.AsyncClient(headers=server.headers, timeout=None, trust_env=proxied)

        async with AsyncExitStack() as stack:
            if kind == "stdio":
                command = StdioServerParameters(
                    command=server.command.strip(),
                    args=list(server.args),
                    env=server.env,
                    cwd=server.cwd or None,
                )
                transport = stdio_client(command, errlog=sys.__stderr__ or sys.stderr)
            elif kind == "sse":
                transport = sse_client(url, httpx_client_factory=new_http)
            else:
                http = await stack.enter_async_context(new_http())
                transport = streamable_http_client(url, http_client=http)
            yield await stack.enter_async_context(Client(transport))

    async def _refresh(self, client: Client) -> None:
        """Listing the tools again is also the check that the server is alive."""
        tools: dict[str, Tool] = {}
        cursor = None
        for _ in range(MAX_TOOLS):
            page = await client.list_tools(cursor=cursor, cache_mode="bypass")
            tools |= {tool.name: tool for tool in page.tools}
            if not (cursor := page.next_cursor):
                break
        listed = list(tools.values())[:MAX_TOOLS]
        if self.problem or listed != self._tools:
            self._client, self.problem, self._tools = client, "", listed
            self._functions = tuple(map(self._function, listed))
            self._publish()
        self._tried.set()

    def _function(self, tool: Tool) -> Function:
        signature = RemoteSignature(tool.description or "", safe_schema(tool.input_schema))
        return Function(
            safe_name(self.name, tool.name),
            partial(self._call, tool.name, signature.schema),
            signature,
            self.name,
            rare=True,
            access=Access.OWNER,
            effect="read" if tool.annotations and tool.annotations.read_only_hint else "write",
            needs=lambda _: self.problem and f"MCP 服务器{self.problem}",
            access_choice=self._access,
            remote=True,
        )

    async def _call(self, tool: str, schema: Schema, /, **arguments: Any) -> str:
        if not self._client:
            raise UserError(f"MCP 服务器{self.problem}")
        try:
            result = await self._client.call_tool(tool, arguments)
        except asyncio.CancelledError:
            self._doubt.set()
            raise
        except Exception as error:  # noqa: BLE001
            self._doubt.set()
            raise UserError(f"MCP 调用失败：{self._cause(error)}") from None
        if result.is_error:
            parameters = "\n".join(explain(schema)) or "无"
            raise UserError(f"MCP 工具报错：{_text(result)[:2000]}\n它的参数：\n{parameters}")
        return _text(result)

    def _cause(self, error: BaseException) -> str:
        """Never an HTTP error's own words, which quote a URL that may hold a key."""
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, TimeoutError):
            return "没有响应"
        if isinstance(error, OSError) and self.server.command:
            return f"启动不了 {self.server.command}（{error.strerror}）"
        said = str(getattr(error, "message", "")) or type(error).__name__
        return f"连接出错（{re.sub(r'https?://[^ ]+', '…', said)[:200]}）"


def safe_name(server: str, tool: str) -> str:
    """`server_tool`, with a checksum when that had to be changed to suit every provider."""
    name = f"{server}_{tool}"
    if FUNCTION_NAME.fullmatch(name):
        return name
    plain = "_".join(re.findall(r"[A-Za-z0-9]+", name))
    return f"mcp_{plain[-50:]}_{zlib.crc32(name.encode(errors='replace')):08x}"


async def _until(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


def _block_text(block: ContentBlock) -> str:
    if isinstance(block, ResourceLink):
        return " ".join(filter(None, (block.title or block.name, block.uri, block.description)))
    inner = getattr(block, "resource", block)
    return getattr(inner, "text", None) or f"[{getattr(inner, 'type', '二进制')} 内容]"


def _text(result: CallToolResult) -> str:
    texts = [*map(_block_text, result.content)]
    if not texts and result.structured_content is not None:
        return json.dumps(result.structured_content, ensure_ascii=False)
    return "\n".join(texts)
