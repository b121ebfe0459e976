"""A QQ client that speaks OneBot v11 on loopback."""

import asyncio
import contextlib
import hashlib
import json
import time
from collections import defaultdict
from typing import Any, Literal, NamedTuple, Self

import aiohttp
from aiohttp import web

from qunyou.testing._account import Account
from qunyou.testing._clients import ClientName, RefusedError
from qunyou.testing._onebot import Json, Part, Sent, segment, segments

WAIT_SECONDS = 20
Socket = aiohttp.ClientWebSocketResponse | web.WebSocketResponse


class _Fault(NamedTuple):
    message: str | None
    retcode: int | None
    delivered: bool
    times: int | None


class FakeQQ(Account):
    """Pushes events to a bot, answers its calls and records what it sends.

    With `url` it dials the bot (reverse WebSocket); without, the bot dials `self.url`.
    `echo` is the `post_type` under which the bot's own messages are reported back.
    With `client` it has that client's ids and shapes, and refuses what that one refuses.
    """

    def __init__(
        self,
        url: str = "",
        token: str = "",
        *,
        self_id: int = 10000,
        echo: Literal["message_sent", "message", "both"] | None = None,
        client: ClientName | None = None,
    ) -> None:
        super().__init__(self_id, client)
        self.url, self.token, self.echo = url, token, echo
        self.calls: list[tuple[str, Json]] = []
        self._dials = bool(url)
        self._faults: dict[str, _Fault] = {}
        self._taken: dict[str, int] = defaultdict(int)
        self._changed = asyncio.Condition()
        self._socket: Socket | None = None
        self._reader: asyncio.Task[None] | None = None
        self._exits = contextlib.AsyncExitStack()

    async def __aenter__(self) -> Self:
        async with contextlib.AsyncExitStack() as exits:
            app = web.Application()
            app.add_routes([web.get("/", self._accept), web.get("/files/{name}", self._download)])
            runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
            await runner.setup()
            exits.push_async_callback(runner.cleanup)
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            self._host = f"127.0.0.1:{runner.addresses[0][1]}"
            self._http = await exits.enter_async_context(aiohttp.ClientSession())
            exits.push_async_callback(self.disconnect)
            if self._dials:
                await self.connect()
            else:
                self.url = f"ws://{self._host}/"
            self._exits = exits.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._exits.aclose()

    async def connect(self) -> None:
        """Dial until the bot listens, or wait for it to dial. A refused handshake raises."""
        headers = {
            "X-Self-ID": str(self.self_id),
            "X-Client-Role": "Universal",
            "Authorization": f"Bearer {self.token}",
        }
        async with asyncio.timeout(WAIT_SECONDS):
            while self._dials and self._socket is None:
                try:
                    socket = await self._http.ws_connect(self.url, headers=headers, max_msg_size=0)
                except aiohttp.ClientConnectorError:
                    await asyncio.sleep(0.05)
                else:
                    await self._greet(socket)
                    self._reader = asyncio.create_task(self._serve(socket))
            async with self._changed:
                await self._changed.wait_for(lambda: self._socket is not None)

    async def disconnect(self) -> None:
        socket, self._socket = self._socket, None
        if socket is not None:
            await socket.close()
        if self._reader:
            await self._reader

    async def group(self, group_id: int, user_id: int, *parts: Part, **fields: Any) -> int:
        """Deliver a group message and return its id.

        `name`, `card` and `role` describe the sender from now on; other fields replace the event's.
        With `missed=True` it only enters the history, as when the bot is not connected.
        """
        return await self._deliver(group_id, user_id, segments(parts), fields)

    async def private(self, user_id: int, *parts: Part, **fields: Any) -> int:
        """Deliver a private message and return its id. Fields are as for `group`."""
        return await self._deliver(None, user_id, segments(parts), fields)

    async def notice(self, kind: str, /, **fields: Any) -> None:
        await self.push(self._event("notice", notice_type=kind) | fields)

    async def request(self, kind: str, /, **fields: Any) -> None:
        event = self._event("request", request_type=kind, comment="", flag=str(next(self._ids)))
        self._requests[(event | fields)["flag"]] = event | fields
        await self.push(event | fields)

    def member(self, group_id: int, user_id: int | None = None, **fields: str) -> None:
        """Put someone, by default the bot, in a group, with a `name`, `card` or `role`."""
        renamed = {"nickname" if key == "name" else key: value for key, value in fields.items()}
        self._member(group_id, user_id or self.self_id).update(renamed)

    def refuse(self, action: str) -> None:
        """Have QQ refuse a group action from now on. Some clients report that as a success."""
        self._groups.refusing.add(action)

    async def mute(
        self, group_id: int, seconds: int, *, everyone: bool = False, missed: bool = False
    ) -> None:
        """Mute the bot or the whole group, so that sends there fail; 0 lifts it."""
        whom = 0 if everyone else self.self_id
        self._mutes[group_id, whom] = seconds and int(time.time()) + seconds
        kind, duration = ("ban", -1 if everyone else seconds) if seconds else ("lift_ban", 0)
        if not missed:
            where = {"group_id": group_id, "user_id": whom, "operator_id": 1}
            await self.notice("group_ban", sub_type=kind, duration=duration, **where)

    async def push(self, frame: Json | str) -> None:
        """Send any event, or any text, as it is."""
        if self._socket is None:
            raise ConnectionError("the fake QQ client is not connected")
        await self._socket.send_str(frame if isinstance(frame, str) else json.dumps(frame))

    def at(self, user_id: int | str | None = None) -> Json:
        """An @ of someone, by default of the bot."""
        return segment("at", qq=str(user_id or self.self_id))

    def quote(self, message_id: int) -> Json:
        return segment("reply", id=str(message_id))

    def image(self, data: bytes, *, sticker: bool = False) -> Json:
        """A picture, served from `files` under its `file` name. Delete it there to expire it."""
        name = f"{hashlib.sha256(data).hexdigest()[:32].upper()}.jpg"
        self.files[name] = data
        details = {"summary": "[动画表情]" * sticker, "sub_type": int(sticker)}
        return segment(
            "image", file=name, url=self._link(name), file_size=str(len(data)), **details
        )

    def file(self, name: str, data: bytes) -> Json:
        """A file, served from `files` under its `file_id`. Delete it there to expire it."""
        ref = f"{next(self._ids)}-{hashlib.sha256(data).hexdigest()[:16]}"
        self.files[ref] = data
        return segment(
            "file", file=name, file_id=ref, file_size=str(len(data)), url=self._link(ref)
        )

    def voice(self, words: str = "", data: bytes | None = None) -> Json:
        """A voice message, by default a tone in SILK. QQ's speech-to-text gives `words`, if any."""
        return self._voices.record(words, data, self._link)

    def forward(self, *lines: tuple[str, Part]) -> Json:
        """A forwarded chat of (name, text) lines, which `get_forward_msg` returns."""
        ref = str(7 * 10**18 + next(self._ids))
        self._forwards[ref] = [
            self._message(None, 1094950020, [self._inside(*segments([part]))], {"name": name})
            for name, part in lines
        ]
        return segment("forward", id=ref)

    async def next_sent(self, timeout: float = WAIT_SECONDS) -> Sent:
        """The oldest of the bot's messages that this method has not returned yet."""
        async with asyncio.timeout(timeout), self._changed:
            await self._changed.wait_for(lambda: len(self.sent) > self._taken[""])
        self._taken[""] += 1
        return self.sent[self._taken[""] - 1]

    async def next_call(self, action: str, timeout: float = WAIT_SECONDS) -> Json:
        """The parameters of the oldest call of `action` that has not been returned yet."""

        def waiting() -> list[Json]:
            return [params for name, params in self.calls if name == action][self._taken[action] :]

        async with asyncio.timeout(timeout), self._changed:
            params = (await self._changed.wait_for(waiting))[0]
        self._taken[action] += 1
        return params

    def answer(self, action: str, data: Any) -> None:
        """Answer `action` with `data`, or with what it returns for the parameters if callable."""
        self._answers[action] = data

    def fail(
        self,
        action: str,
        message: str | None = "failed",
        *,
        retcode: int | None = None,
        delivered: bool = False,
        times: int | None = 1,
    ) -> None:
        """Fail the next `times` calls of `action` (`None`: all); `"send"` means any send.

        With `message=None` they get no answer at all. With `delivered` they take effect anyway.
        """
        self._faults[action] = _Fault(message, retcode, delivered, times)

    async def _accept(self, request: web.Request) -> web.WebSocketResponse:
        socket = web.WebSocketResponse(max_msg_size=0)
        await socket.prepare(request)
        if self.token and request.headers.get("Authorization") != f"Bearer {self.token}":
            await socket.send_json(self._response(None, None, RefusedError("token验证失败", 1403)))
            await socket.close()
        else:
            await self._greet(socket)
            await self._serve(socket)
        return socket

    async def _download(self, request: web.Request) -> web.Response:
        if (data := self.files.get(request.match_info["name"])) is None:
            expired = {"retcode": -5503007, "retmsg": "download url has expired"}
            return web.json_response(expired, status=400)
        return web.Response(body=data, content_type="image/jpeg")

    async def _greet(self, socket: Socket) -> None:
        self._socket = socket
        await self.push(self._event("meta_event", meta_event_type="lifecycle", sub_type="connect"))
        await self._notify()

    async def _serve(self, socket: Socket) -> None:
        with contextlib.suppress(ConnectionError):
            async for frame in socket:
                if frame.type in (aiohttp.WSMsgType.TEXT, aiohttp.WSMsgType.BINARY):
                    for reply in self._respond(json.loads(frame.data)):
                        await socket.send_json(reply)
                    await self._notify()
        if self._socket is socket:
            self._socket = None

    async def _notify(self) -> None:
        async with self._changed:
            self._changed.notify_all()

    def _respond(self, call: Json) -> list[Json]:
        """Echoes come before the answer, which is the harder order for a bot."""
        action, params, echo = call["action"], call.get("params") or {}, call.get("echo")
        self.calls.append((action, params))
        fault, count = self._take_fault(action), len(self.sent)
        try:
            data = None if fault and not fault.delivered else self._perform(action, params)
            response = self._response(echo, data)
        except RefusedError as error:
            response = self._response(echo, None, error)
        except NotImplementedError:
            lacking = RefusedError(f"不支持的Api {action}", self._client.unknown_action)
            response = self._response(echo, None, lacking)
        except (LookupError, TypeError, ValueError) as error:
            response = self._response(echo, None, RefusedError(repr(error)))
        kinds = ("message_sent", "message") if self.echo == "both" else filter(None, [self.echo])
        new = [self.messages[sent.id] for sent in self.sent[count:]]
        echoes = [event | {"post_type": kind} for kind in kinds for event in new]
        echoes += [self._event("notice", **fields) for fields in self._groups.notices]
        self._groups.notices.clear()
        if not fault:
            return [*echoes, response]
        if fault.message is None:
            return echoes
        refusal = RefusedError(fault.message, fault.retcode or 0)
        return [*echoes, self._response(echo, None, None if fault.retcode == 0 else refusal)]

    def _response(self, echo: Any, data: Any, refusal: RefusedError | None = None) -> Json:
        if not refusal:
            return self._client.response(data, 0, "", "ok") | {"echo": echo}
        retcode = refusal.retcode or self._client.failed
        return self._client.response(None, retcode, refusal.message, refusal.status) | {
            "echo": echo
        }

    def _take_fault(self, action: str) -> _Fault | None:
        key = action if action in self._faults else action.split("_")[0]
        fault = self._faults.get(key)
        if not fault or fault.times == 0:
            return None
        self._faults[key] = fault._replace(times=fault.times and fault.times - 1)
        return fault

    async def _deliver(
        self, group_id: int | None, user_id: int, body: list[Json], fields: Json
    ) -> int:
        missed = fields.pop("missed", False)
        event = self._message(group_id, user_id, body, fields)
        if not missed:
            await self.push(event)
        return int(event["message_id"])
