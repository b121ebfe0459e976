"""What the port shows besides OneBot: the WebUI, a health check, and why a client was refused."""

import asyncio
import contextlib
import hmac
import importlib
import ipaddress
from collections.abc import Callable

from fastapi import FastAPI
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from qunyou.adapters import frames
from qunyou.agent.runtime import Runtime

WS_PATH = "/onebot/v11/ws"
WS_PATHS = ("/onebot/v11/", WS_PATH, f"{WS_PATH}/")
HTTP_PATHS = ("/onebot/v11/", "/onebot/v11/http", "/onebot/v11/http/")
NO_HTTP = (
    f"请改用反向 WebSocket（{WS_PATH}）。HTTP 上报只能用在你自己的 NoneBot 项目里，而且要带签名。"
)
LOCAL_ONLY = "WebUI 只对本机开放。请用 ssh -L 转发端口，或者启动时加上 --publish-webui。"


class Routes:
    """Made before the runtime is, because a running app takes no more middleware."""

    def __init__(self, app: FastAPI, *, publish: bool, alone: bool) -> None:
        self.runtime: Runtime | None = None
        self._publish = publish
        self._alone = alone
        self._console: ASGIApp | None = None
        self._loading = asyncio.Lock()
        app.add_middleware(self._watching)
        app.mount("/webui", self._serve_console)
        for path in ("/", "/webui") if alone else ("/webui",):
            app.router.add_route(path, _to_console)
        app.router.add_route("/healthz", self._health)

    async def _health(self, _: Request) -> Response:
        if not (runtime := self.runtime):
            return JSONResponse({"status": "starting"}, 503)
        online = any(map(runtime.accounts.is_up, runtime.accounts.connected))
        return JSONResponse({"status": "ok", "online": online})

    async def _serve_console(self, scope: Scope, receive: Receive, send: Send) -> None:
        """The WebUI is loaded when it is first asked for, which keeps the start quick."""
        if not self.runtime or not (self._publish or _is_local(scope)):
            await PlainTextResponse(LOCAL_ONLY, 403)(scope, receive, send)
            return
        async with self._loading:
            if not self._console:
                webui = await asyncio.to_thread(importlib.import_module, "qunyou_webui.app")
                create: Callable[[Runtime], ASGIApp] = webui.create_app
                self._console = await asyncio.to_thread(create, self.runtime)
        await self._console(scope, receive, send)

    def _watching(self, app: ASGIApp) -> ASGIApp:
        async def watch(scope: Scope, receive: Receive, send: Send) -> None:
            runtime = self.runtime
            if scope["type"] == "websocket" and runtime and (cause := self._fault(runtime, scope)):
                runtime.accounts.refused(cause)
            posted = scope["type"] == "http" and scope["method"] == "POST"
            if runtime and posted and scope["path"] in HTTP_PATHS:
                await self._take_event(runtime, app, Request(scope, receive), send)
            else:
                await app(scope, receive, send)

        return watch

    async def _take_event(
        self, runtime: Runtime, app: ASGIApp, request: Request, send: Send
    ) -> None:
        """NoneBot would read and parse all of it before it looked at the signature."""
        body = bytearray()

        async def replay() -> Message:
            return {"type": "http.request", "body": bytes(body)}

        if self._alone or "x-signature" not in request.headers:
            await PlainTextResponse(NO_HTTP, 401)(request.scope, request.receive, send)
            return
        size = 0
        try:
            async for chunk in request.stream():
                size += len(chunk)
                body += chunk if size <= frames.MAX_EVENT_BYTES else b""
            if size > frames.MAX_EVENT_BYTES:
                raise frames.TooLargeError(size)
            frames.parse(bytes(body))
        except ClientDisconnect:
            return
        except frames.FrameError as error:
            if request.headers.get("x-self-id") in runtime.accounts.connected:
                frames.report(runtime.alerts, error)
            status = 413 if isinstance(error, frames.TooLargeError) else 400
            await PlainTextResponse(str(error), status)(request.scope, request.receive, send)
        else:
            await app(request.scope, replay, send)

    def _fault(self, runtime: Runtime, scope: Scope) -> str:
        """To the client these all look alike: 403."""
        headers = Headers(scope=scope)
        account = headers.get("x-self-id")
        if scope["path"] not in WS_PATHS:
            return f"路径不对，应该是 {WS_PATH}" if self._alone else ""
        if not (token := headers.get("authorization", "").partition(" ")[2].strip()):
            return "没有带 token。请把它填在客户端的 Token 一栏，写在网址里是无效的"
        if not hmac.compare_digest(token.encode(), runtime.config.onebot_token.encode()):
            return "token 不对，请重新复制"
        if not account:
            return "没有 X-Self-ID，请在客户端里选“反向 WebSocket”（WebSocket 客户端）"
        return (
            "这个 QQ 已经连着了，可能添加了两个连接"
            if account in runtime.accounts.connected
            else ""
        )


async def _to_console(_: Request) -> Response:
    return RedirectResponse("/webui/")


def _is_local(scope: Scope) -> bool:
    with contextlib.suppress(ValueError):
        peer = ipaddress.ip_address((scope.get("client") or ("",))[0])
        return (getattr(peer, "ipv4_mapped", None) or peer).is_loopback
    return False
