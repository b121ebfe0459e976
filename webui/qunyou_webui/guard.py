"""What every request passes before a route sees it."""

from urllib.parse import urlencode

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse, RedirectResponse
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from qunyou_webui.password import Sessions

COOKIE = "qunyou_session"
LOGIN = "/webui/login"
PUBLIC = (LOGIN, "/webui/static/style.css", "/webui/static/app.js", "/webui/static/icon.svg")
MAX_LOGIN_BYTES = 16 << 10
MAX_BODY_BYTES = 320 << 20
HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; media-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "x-frame-options": "DENY",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}


class Guard:
    def __init__(self, app: ASGIApp, sessions: Sessions) -> None:
        self._app = app
        self._sessions = sessions

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        if scope["type"] == "http":
            await (self._refusal(Request(scope)) or self._app)(scope, receive, send_with_headers)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})

    def _refusal(self, request: Request) -> Response | None:
        path, reading = request.scope["path"], request.method in ("GET", "HEAD")
        if not reading and _is_foreign(request):
            return PlainTextResponse("这个请求来自别的网站，已拒绝", 403)
        if path not in PUBLIC and not self._sessions.is_open(request.cookies.get(COOKIE, "")):
            if "x-scripted" in request.headers:
                return PlainTextResponse("登录已过期。请在新标签页里登录，再回来重试", 401)
            wanted = f"{path}?{request.url.query}".rstrip("?")
            back = reading and path.rstrip("/") != "/webui"
            return RedirectResponse(
                f"{LOGIN}?{urlencode({'next': wanted})}" if back else LOGIN, 303
            )
        if "transfer-encoding" in request.headers:
            return PlainTextResponse("请求没有写明长度", 411)
        limit = MAX_LOGIN_BYTES if path in PUBLIC else MAX_BODY_BYTES
        if int(request.headers.get("content-length", 0)) > limit:
            most = f"{limit >> 20} MB" if limit >> 20 else f"{limit >> 10} KB"
            return PlainTextResponse(f"提交的内容太大，最多 {most}", 413)
        return None


def _is_foreign(request: Request) -> bool:
    """Browsers say where a request comes from; a client that says nothing is not a browser."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    return bool(origin) and str(origin).partition("://")[2] != request.headers.get("host")
