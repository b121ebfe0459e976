"""Running other people's coroutines, which may block."""

import asyncio
import contextlib
import threading
import time
import weakref
from collections.abc import Awaitable, Callable, Generator
from functools import cached_property
from typing import Any

from qunyou.tools.threads import interrupt


class Timed:
    """Awaits other people's code, and notes how long it kept its event loop from all else."""

    def __init__(self) -> None:
        self.longest = 0.0
        self.thread: threading.Thread | None = None
        """Where it is running just now, if it is not waiting."""

    async def run(self, work: Awaitable[Any]) -> Any:
        self._steps = work.__await__()
        return await self

    def __await__(self) -> Generator[Any, None, Any]:
        resume: Callable[[Any], Any] = self._steps.send
        given: BaseException | None = None
        while True:
            start, self.thread = time.monotonic(), threading.current_thread()
            try:
                awaited = resume(given)
            except StopIteration as end:
                return end.value
            finally:
                self.longest, self.thread = max(self.longest, time.monotonic() - start), None
            try:
                yield awaited
                resume, given = self._steps.send, None
            except BaseException as error:  # noqa: BLE001
                resume, given = self._steps.throw, error


class PluginLoop:
    """One plugin file's own event loop. It starts when first used, and ends with the plugin."""

    async def run(self, work: Awaitable[Any], patience: float) -> Any:
        """After `patience` seconds it is interrupted, unless it let itself be cancelled."""
        timed = Timed()

        async def contained() -> Any:
            try:
                return await timed.run(work)
            except (SystemExit, KeyboardInterrupt) as error:
                raise RuntimeError(repr(error)) from error  # These would end the event loop.

        def stop() -> None:
            if thread := timed.thread:
                interrupt(thread, asyncio.CancelledError)

        future = asyncio.run_coroutine_threadsafe(contained(), self._loop)
        timer = asyncio.get_running_loop().call_later(patience, stop)
        try:
            return await asyncio.wrap_future(future)
        finally:
            if not future.cancelled():
                timer.cancel()

    @cached_property
    def _loop(self) -> asyncio.AbstractEventLoop:
        loop, ended = asyncio.new_event_loop(), asyncio.Event()

        def serve() -> None:
            with asyncio.Runner(loop_factory=lambda: loop) as runner:
                while not ended.is_set():
                    # An interruption that comes a moment late hits the loop itself.
                    with contextlib.suppress(asyncio.CancelledError, SystemExit):
                        runner.run(ended.wait())

        threading.Thread(target=serve, name="plugin", daemon=True).start()
        weakref.finalize(self, loop.call_soon_threadsafe, ended.set).atexit = False
        return loop


class OnBotsLoop:
    """A `Context` or its `Storage` for a plugin's loop: what is awaited runs on the bot's."""

    def __init__(self, target: object, loop: asyncio.AbstractEventLoop) -> None:
        self._target, self._loop = target, loop

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._target, name)
        if name == "storage":
            return OnBotsLoop(found, self._loop)
        if not asyncio.iscoroutinefunction(found):
            return found

        async def call(*arguments: Any, **keywords: Any) -> Any:
            await asyncio.sleep(0)  # A call that was cancelled while it blocked ends here.
            future = asyncio.run_coroutine_threadsafe(found(*arguments, **keywords), self._loop)
            return await asyncio.wrap_future(future)

        return call
