"""What every command shares. A `UserError` ends any of them with its message and status 1."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

if TYPE_CHECKING:
    from qunyou.agent.runtime import Runtime

T = TypeVar("T")

Data = Annotated[Path, typer.Option("--data", metavar="DIR", help="数据目录")]
DATA = Path("data")


def with_runtime(data: Path, work: Callable[[Runtime], Awaitable[T]], *, mcp: bool = False) -> T:
    """Open the data folder, which a running bot may be using too, and do `work`."""
    from qunyou.app import open_runtime

    async def run() -> T:
        async with open_runtime(data, mcp=mcp) as runtime:
            return await work(runtime)

    return asyncio.run(run())
