"""Opening the bot for a command. A `UserError` ends any command with its message and status 1."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypeVar

from qunyou.agent.feature import Feature
from qunyou.agent.runtime import Runtime
from qunyou.app import open_runtime

T = TypeVar("T")


def with_runtime(data: Path, work: Callable[[Runtime], Awaitable[T]], *, one_off: bool = True) -> T:
    """Open the data folder, which a running bot may be using too, and do `work`."""

    async def run() -> T:
        async with open_runtime(data, one_off=one_off) as runtime:
            return await work(runtime)

    return asyncio.run(run())


def with_service(feature: Feature[T], data: Path, work: Callable[[T], Awaitable[None]]) -> None:
    with_runtime(data, lambda runtime: work(runtime.service(feature)))
