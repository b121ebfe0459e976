"""A QQ client that speaks OneBot v11 on loopback."""

import asyncio
import contextlib
import hashlib
import itertools
import json
import time
from collections import defaultdict
from functools import partial
from typing import Any, Literal, NamedTuple, Self

import aiohttp
from aiohttp import web

from qunyou.testing._clients import CLIENTS, ClientName, RefusedError
from qunyou.testing._groups import ACTIONS, Groups
from qunyou.testing._onebot import Json, Part, Sent, cq_string, segment, segments
from qunyou.testing._voice import ACTIONS as VOICE_ACTIONS
from qunyou.testing._voice import Voices

WAIT_SECONDS = 20
Socket = aiohttp.ClientWebSocketResponse | web.WebSocketResponse


class _Fault(NamedTuple):
    message: str | None
    retcode: int | None
    delivered: bool
    times: int | None


class FakeQQ:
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
        self._client = CLIENTS[client]()
        self.url, self.token, self.self_id, self.echo = url, token, self_id, echo
        self.sent: list[Sent] = []
        self.calls: list[tuple[str, Json]] = []
        self.messages: dict[int, Json] = {}
        self.files: dict[str, bytes] = {}
        self._voices = Voices(self._client, self.files)
        self._dials = bool(url)
        self._ids = itertools.count(1000)
        self._members: dict[tuple[int, int], Json] = {}
        self._forwards: dict[str, list[Json]] = {}
        self._requests: dict[str, Json] = {}
        self._mutes: dict[tuple[int, int], int] = {}
        """Until when someone, or with user 0 everyone, is muted in a group."""
        self._groups = Groups(self._client, self_id, self._member, self._members, self._mutes)
        self._answers: dict[str, Any] = {}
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

    def _perform(self, action: str, params: Json) -> Any:
        if action in self._answers:
            data = self._answers[action]
            return data(params) if callable(data) else data
        if self._client.lacks(action):
            raise NotImplementedError
        if action.endswith("_add_request"):
            if (
                not (request := self._requests.pop(params.get("flag", ""), {}))
                and self._client.strict
            ):
                raise self._client.no_request()
            if request.get("sub_type") == "add":
                return self._groups.admit(request, params)
        if action in ACTIONS:
            return self._groups.perform(action, params, self.messages)
        if action in VOICE_ACTIONS:
            return self._voices.answer(action, params, self.messages, self._record)
        if action.startswith("send_") and action.endswith("_msg"):
            return self._record(action, params)
        if action == "set_group_leave":
            left = int(params["group_id"])
            for key in [key for key in self._members if key[0] == left]:
                del self._members[key]
        if action.startswith("set_"):
            return None
        if action in ("get_group_msg_history", "get_friend_msg_history"):
            ids = (params["group_id"], 0) if "group" in action else (0, params["user_id"])
            return self._history(int(ids[0]), int(ids[1]), params)
        if action in ("get_group_file_url", "get_private_file_url"):
            self._client.check_file_query(action, params, self.files)
            return {"url": self._link(params["file_id"])}
        return self._query(action, params)

    def _query(self, action: str, params: Json) -> Any:
        group_id, user_id = int(params.get("group_id", 0)), int(params.get("user_id", 0))
        match action:
            case "get_msg":
                gone = self._groups.recalled.get(number := int(params["message_id"]))
                return self._client.stored(gone or self.messages[number], bool(gone))
            case "get_forward_msg":
                ref = str(params.get("id") or params["message_id"])
                return self._client.forward(self._forwards[ref])
            case "get_image":
                name = params["file"]
                size = str(len(self.files[name]))
                return {"file": f"/app/qq/{name}", "url": self._link(name), "file_size": size}
            case "get_login_info" | "get_stranger_info":
                return self._member(0, user_id or self.self_id)
            case "get_group_member_info":
                if self._client.strict and user_id != self.self_id:
                    member = self._members[group_id, user_id]
                else:
                    member = self._member(group_id, user_id)
                return member | self._client.member_mute(self._mutes.get((group_id, user_id), 0))
            case "get_group_member_list":
                return [member for key, member in self._members.items() if key[0] == group_id]
            case "get_group_info":
                return _group(group_id) | self._client.group_mute(self._mutes.get((group_id, 0), 0))
            case "get_group_list":
                return [_group(known) for known in {key[0] for key in self._members} if known]
            case "get_friend_list":
                return [member for key, member in self._members.items() if not key[0]]
            case "get_status":
                return {"online": True, "good": True}
            case "get_version_info":
                return {
                    "app_name": self._client.name,
                    "app_version": "1",
                    "protocol_version": "v11",
                }
        raise NotImplementedError

    def _record(self, action: str, params: Json) -> Json:
        private = "private" in action or params.get("message_type") == "private"
        group_id = None if private or not params.get("group_id") else int(params["group_id"])
        user_id = None if group_id else int(params["user_id"])
        mutes = (self._mutes.get((group_id or 0, whom), 0) for whom in (0, self.self_id))
        if max(mutes) > time.time():
            raise self._client.muted()
        body = segments(params.get("messages") or params["message"])
        body = self._client.sendable(body, not group_id, self.messages)
        event = self._message(group_id, self.self_id, body, {"target_id": group_id or user_id})
        self.sent.append(Sent(event["message_id"], group_id, user_id, body))
        return {"message_id": event["message_id"]}

    def _history(self, group_id: int, user_id: int, params: Json) -> Json:
        events = [
            event
            for event in self.messages.values()
            if event.get("group_id", 0) == group_id
            and (group_id or user_id in (event["user_id"], event.get("target_id")))
        ]
        anchor = int(params.get(self._client.anchor) or 0)
        place = events.index(self.messages[anchor]) if anchor else None
        if not events:
            raise LookupError("消息不存在")
        return {"messages": self._client.history(events, place, params)}

    async def _deliver(
        self, group_id: int | None, user_id: int, body: list[Json], fields: Json
    ) -> int:
        missed = fields.pop("missed", False)
        event = self._message(group_id, user_id, body, fields)
        if not missed:
            await self.push(event)
        return int(event["message_id"])

    def _message(self, group_id: int | None, user_id: int, body: list[Json], fields: Json) -> Json:
        member = self._member(group_id or 0, user_id)
        for field, key in (("name", "nickname"), ("card", "card"), ("role", "role")):
            member[key] = fields.pop(field, member[key])
        number = fields.get("message_id", self._client.message_id(next(self._ids)))
        body = [self._client.received(part, partial(self._name, group_id or 0)) for part in body]
        event = self._event("message", message_type="private", sub_type="friend", font=14)
        event |= {"message_id": number, "message_seq": number, "real_id": number}
        event |= {"message": body, "message_format": "array", "raw_message": cq_string(body)}
        sender = {key: member[key] for key in ("user_id", "nickname", "card")}
        if group_id:
            sender["role"] = member["role"]
            event |= {"message_type": "group", "sub_type": "normal", "group_id": group_id}
            event["group_name"] = _group(group_id)["group_name"]
        event |= {"user_id": user_id, "sender": sender} | fields
        self.messages[number] = self._client.event(event)
        return self.messages[number]

    def _inside(self, part: Json) -> Json:
        ref = part["data"].get("id") if part["type"] == "forward" else None
        return self._client.nested(ref, self._forwards[ref]) if ref in self._forwards else part

    def _name(self, group_id: int, user_id: str) -> str:
        member = self._members.get((group_id, int(user_id))) if str(user_id).isdecimal() else None
        return str(member["card"] or member["nickname"]) if member else f"用户{user_id}"

    def _member(self, group_id: int, user_id: int) -> Json:
        nickname = "机器人" if user_id == self.self_id else f"用户{user_id}"
        new = {"group_id": group_id, "user_id": user_id, "nickname": nickname}
        return self._members.setdefault((group_id, user_id), new | {"card": "", "role": "member"})

    def _event(self, post_type: str, **fields: Any) -> Json:
        return {"time": int(time.time()), "self_id": self.self_id, "post_type": post_type, **fields}

    def _link(self, name: str) -> str:
        return f"http://{self._host}/files/{name}?rkey={next(self._ids)}"


def _group(group_id: int) -> Json:
    name = f"测试群{group_id}"
    return {"group_id": group_id, "group_name": name, "member_count": 50, "max_member_count": 200}
