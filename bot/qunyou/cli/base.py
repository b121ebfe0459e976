"""Opening the bot for a command. A `UserError` ends any command with its message and status 1."""

import asyncio
import contextlib
import gc
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout

from qunyou.agent.feature import Feature
from qunyou.agent.runtime import Runtime
from qunyou.app import open_runtime
from qunyou.chat.types import UserError
from qunyou.config.paths import Paths

T = TypeVar("T")


def with_runtime(data: Path, work: Callable[[Runtime], Awaitable[T]], *, one_off: bool = True) -> T:
    """Open the data folder, which a running bot may be using too, and do `work`."""

    async def run() -> T:
        async with open_runtime(data, one_off=one_off) as runtime:
            # What was loaded so far lives for ever, and need not be searched for garbage.
            gc.freeze()
            gc.enable()
            return await work(runtime)

    return asyncio.run(run())


def with_service(feature: Feature[T], data: Path, work: Callable[[T], Awaitable[None]]) -> None:
    with_runtime(data, lambda runtime: work(runtime.service(feature)))


@contextlib.contextmanager
def instance_lock(data: Path) -> Iterator[None]:
    lock = FileLock(Paths(data).lock, blocking=False)
    try:
        data.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise UserError(f"已经有一个群友在使用数据目录 {data}，请先停掉它") from None
    except OSError as error:
        raise UserError(f"无法使用数据目录 {data}：{error.strerror}") from error
    try:
        yield
    finally:
        lock.release()
