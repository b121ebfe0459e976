"""Forward WebSocket connections. NoneBot's own stop at 1 MiB a frame, and fail without a word."""

import contextlib
from collections.abc import AsyncIterator
from functools import cached_property, partial

from nonebot.drivers import Request
from nonebot.drivers.websockets import WebSocket
from websockets import ClientConnection, InvalidHandshake, InvalidStatus, connect

from qunyou.adapters import frames
from qunyou.agent.accounts import Accounts
from qunyou.chat.alerts import Alerts

OPEN_SECONDS = 30
WRONG_TOKEN = "{} 说 token 不对。请把这一页的 Token 填到那边的 WebSocket 服务器里"


class Dialed(WebSocket):
    """NapCat takes the connection whatever the token, and objects in its first frame."""

    first: str | bytes = ""

    async def receive(self) -> str | bytes:  # type: ignore[override]
        frame: str | bytes = await super().receive()
        self.first = self.first or frame[:1000]
        return frame

    @property
    def turned_away(self) -> bool:
        try:
            return frames.parse(self.first).get("retcode") == 1403
        except frames.FrameError:
            return False


@contextlib.asynccontextmanager
async def dial(accounts: Accounts, alerts: Alerts, request: Request) -> AsyncIterator[WebSocket]:
    class Filtered(ClientConnection):
        @cached_property
        def sizes(self) -> frames.SizeFilter:
            return frames.SizeFilter(partial(frames.report, alerts))

        def data_received(self, data: bytes) -> None:
            super().data_received(self.sizes.feed(data))

    where = f"{request.url.host}:{request.url.port}"
    try:
        connection = await connect(
            str(request.url),
            additional_headers={**request.headers},
            open_timeout=OPEN_SECONDS,
            max_size=None,
            compression=None,
            create_connection=Filtered,
        )
    except (OSError, InvalidHandshake) as error:
        cause = f"连不上 {where}。请检查 ONEBOT_WS_URLS，以及那边是否开了 WebSocket 服务器"
        denied = isinstance(error, InvalidStatus) and error.response.status_code in (401, 403)
        accounts.refused(WRONG_TOKEN.format(where) if denied else cause)
        raise
    async with connection:
        yield (socket := Dialed(request=request, websocket=connection))
    if socket.turned_away:
        accounts.refused(WRONG_TOKEN.format(where))
