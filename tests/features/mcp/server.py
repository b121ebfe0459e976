"""An MCP server made with the SDK: on stdio, or given a port and a transport, on those."""

import asyncio
import os
import sys

from mcp.server.mcpserver import Context, MCPServer
from mcp.types import ResourceLink, ToolAnnotations
from pydantic import BaseModel

server = MCPServer("test", log_level="CRITICAL")


class Place(BaseModel):
    city: str
    within: "Place | None" = None


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def add(a: int, b: int) -> str:
    """两数相加"""
    return f"和是 {a + b}"


@server.tool(name="3d.weather")
def weather(place: Place, days: int | None = None) -> str:
    """查天气"""
    return f"{place.city} 晴"


@server.tool()
def variable(name: str) -> str:
    return os.environ.get(name, "未设置")


@server.tool()
def header(name: str, ctx: Context) -> str:
    return ctx.request_context.request.headers.get(name, "未设置")


@server.tool(structured_output=False)
def report() -> ResourceLink:
    return ResourceLink(name="周报", uri="https://files.test/1.pdf", description="三页")


@server.tool()
async def hang() -> str:
    await asyncio.Event().wait()


@server.tool()
def pid() -> int:
    return os.getpid()


@server.tool()
def crash() -> str:
    os._exit(1)


if __name__ == "__main__":
    if sys.argv[1:]:
        server.run(sys.argv[2], host="127.0.0.1", port=int(sys.argv[1]))
    else:
        server.run()
