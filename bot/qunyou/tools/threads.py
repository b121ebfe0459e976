"""Running other people's blocking code."""

import asyncio
import ctypes
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


def interrupt(thread: threading.Thread, error: type[BaseException]) -> None:
    """Raise `error` in that thread, as soon as it runs Python code."""
    target = ctypes.c_ulong(thread.ident or 0)
    ctypes.pythonapi.PyThreadState_SetAsyncExc(target, ctypes.py_object(error))


async def in_thread(work: Callable[[], T], patience: float) -> T:
    """Unlike `asyncio.to_thread`, work that never ends holds up neither a pool nor the exit.

    After `patience` seconds it is interrupted, since a busy loop would slow every other thread.
    """
    future: Future[T] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except BaseException as error:  # noqa: BLE001
                # These would end the event loop, or cannot be passed through a future.
                fatal = not isinstance(error, Exception) or isinstance(error, StopIteration)
                future.set_exception(RuntimeError(repr(error)) if fatal else error)

    def stop() -> None:
        if future.running():
            interrupt(thread, SystemExit)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    timer = asyncio.get_running_loop().call_later(patience, stop)
    try:
        return await asyncio.wrap_future(future)
    finally:
        if future.done():
            timer.cancel()
