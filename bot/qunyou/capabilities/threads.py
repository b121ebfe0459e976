"""Running other people's blocking code."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


async def in_thread(work: Callable[[], T]) -> T:
    """Unlike `asyncio.to_thread`, work that never ends holds up neither a pool nor the exit."""
    future: Future[T] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except BaseException as error:  # noqa: BLE001
                # These would end the event loop, or cannot be passed through a future.
                fatal = not isinstance(error, Exception) or isinstance(error, StopIteration)
                future.set_exception(RuntimeError(repr(error)) if fatal else error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)
