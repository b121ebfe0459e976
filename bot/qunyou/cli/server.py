"""The standalone bot: a NoneBot of our own, with no other plugins."""

import contextlib
import logging
import os
import secrets
import signal
import socket
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial

import nonebot
import uvicorn
from nonebot.adapters.onebot.v11 import Adapter
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

from qunyou.adapters import frames
from qunyou.adapters.onebot import OneBotIntake
from qunyou.adapters.routes import Routes
from qunyou.agent.runtime import Runtime
from qunyou.chat.types import UserError


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
        # asyncio leaves Nagle's delay on for a socket made this way: 40 ms on every page.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "找不到这个地址"
        hint = "端口可能已被占用，可以用 --port 换一个"
        raise UserError(f"无法监听 {host}:{port}（{cause}）。{hint}") from error


async def serve(
    runtime: Runtime,
    listener: socket.socket,
    *,
    dial: Sequence[str],
    publish: bool,
    ready: Callable[[], None],
) -> None:
    """Serve until a signal asks us to stop. `dial` lists forward WebSocket addresses."""
    for url in dial:
        if not url.startswith(("ws://", "wss://")):
            raise UserError(f"ONEBOT_WS_URLS 里的 {url} 应该以 ws:// 或 wss:// 开头")
    _forward_logs()
    with _without_environment():
        nonebot.init(
            driver="~fastapi+~websockets" if dial else "~fastapi",
            onebot_access_token=runtime.config.onebot_token,
            # The HTTP event routes ignore the token, and are shut by a secret that nobody has.
            onebot_secret=secrets.token_hex(32),
            onebot_ws_urls=set(dial),
        )
        nonebot.get_driver().register_adapter(Adapter)
    Routes(nonebot.get_app(), publish=publish, alone=True).runtime = runtime
    adapter = nonebot.get_adapter(Adapter)
    if dial:
        from qunyou.adapters import onebot_dialing

        vars(adapter)["websocket"] = partial(onebot_dialing.dial, runtime.accounts, runtime.alerts)
    intake = OneBotIntake(runtime, adapter, shared=False)

    class Filtered(WebSocketsSansIOProtocol):
        @cached_property
        def sizes(self) -> frames.SizeFilter:
            return frames.SizeFilter(partial(frames.report, runtime.alerts))

        def data_received(self, data: bytes) -> None:
            super().data_received(self.sizes.feed(data))

    class Draining(uvicorn.Server):
        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            await intake.drain()
            await super().shutdown(sockets)

    settings = uvicorn.Config(
        nonebot.get_asgi(),
        log_config=None,
        access_log=False,
        ws=Filtered,
        ws_max_size=frames.MAX_ANSWER_BYTES,
        ws_per_message_deflate=False,
        timeout_graceful_shutdown=2,
    )
    server = Draining(settings)
    # Uvicorn raises the signal again when it has stopped, which must not cut our own closing short.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, server.handle_exit)
    ready()
    # A reply gives up the GIL dozens of times, and waits this long each time for a busy thread.
    sys.setswitchinterval(0.001)
    await server.serve([listener])


def _forward_logs() -> None:
    """NoneBot's own sink formats every event, and at debug level prints the token."""
    log = logging.getLogger("nonebot")
    nonebot.logger.remove()
    nonebot.logger.add(
        lambda text: log.error("%s", text.rstrip()),
        level="ERROR",
        format="{message}",
        diagnose=False,
        backtrace=False,
    )


@contextlib.contextmanager
def _without_environment() -> Iterator[None]:
    """NoneBot would read `.env` and the variables again, and dies of what we forgive."""
    names = {*nonebot.config.Config.model_fields, "environment"}
    hidden = {
        name: os.environ.pop(name)
        for name in list(os.environ)
        if name.lower() in names or name.lower().startswith(("onebot_", "fastapi_"))
    }
    try:
        with tempfile.TemporaryDirectory() as empty, contextlib.chdir(empty):
            yield
    finally:
        os.environ.update(hidden)
