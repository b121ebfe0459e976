"""A model provider on loopback that answers what a test tells it to."""

import asyncio
import inspect
import zlib
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from aiohttp import web

from qunyou.testing._media import PATHS, MediaEndpoints
from qunyou.testing._script import Asked, Fault, Json, Said, call, dump, fail, say
from qunyou.testing._vendors import VENDORS
from qunyou.testing._vendors.chat import Lenient, RefusedError

__all__ = ["Asked", "Fault", "Said", "ScriptedModel", "call", "fail", "say"]

SPEAKING = ("think", "chat", "")


@dataclass
class _Rule:
    answer: Any
    role: str | None
    when: str | Callable[[Asked], object]

    def fits(self, asked: Asked) -> bool:
        if asked.role != self.role and (self.role or not (self.when or asked.role in SPEAKING)):
            return False
        return self.when in asked.text if isinstance(self.when, str) else bool(self.when(asked))


class ScriptedModel:
    """Use it with `async with`. With a `vendor`, it refuses what that vendor refuses.

    An answer is `say(…)`, `call(…)`, `fail(…)`, a `Fault`, a string, a dict (said as JSON), or a
    function of the request, plain or async, that returns one of these, or None for the default.
    """

    url: str

    def __init__(self, vendor: str = "") -> None:
        if vendor and vendor not in VENDORS:
            raise ValueError(f"no vendor {vendor!r}; there are {', '.join(VENDORS)}")
        self._vendor = VENDORS.get(vendor, Lenient)()
        self._media = MediaEndpoints(vendor, self._vendor)
        self.requests: list[Asked] = []
        self.refused: list[str] = []
        """What the vendor said to each request that broke its rules. Those take no answer."""
        self.embedded: list[list[str]] = []
        self.embed: Callable[[str], list[float] | Fault] = hashed
        self.usage: Counter[str] = Counter()
        """Totals of `input`, `cached` and `output` tokens."""
        self.names = [self._vendor.model, "scripted-embedding"]
        self._queued: list[_Rule] = []
        self._standing: list[_Rule] = []
        self._arrived = asyncio.Event()

    @property
    def environment(self) -> dict[str, str]:
        """The variables that point a bot at this server."""
        key, path = "sk-scripted-0123456789", self._vendor.path
        url = self.url if path == Lenient.path else self.url + path
        return {"QUNYOU_BASE_URL": url, "QUNYOU_API_KEY": key, "QUNYOU_MODEL": self.names[0]}

    @property
    def failures(self) -> dict[str, Fault]:
        """The vendor's own answers for auth, balance, limit, refused, overflow and outage."""
        vendor = self._vendor
        return {kind: vendor.error(*parts) for kind, parts in vendor.failures.items()}

    def queue(
        self, *answers: Any, role: str | None = None, when: str | Callable[[Asked], object] = ""
    ) -> None:
        """Give each answer once, in order, to requests of `role` whose text holds `when`.

        With neither, only the planner and the replyer take them, never a judge or background call.
        """
        self._queued += [_Rule(answer, role, when) for answer in answers]

    def always(
        self, answer: Any, *, role: str | None = None, when: str | Callable[[Asked], object] = ""
    ) -> None:
        """Give this answer whenever nothing queued fits. The latest rule wins."""
        self._standing.insert(0, _Rule(answer, role, when))

    def asked(self, role: str) -> list[Asked]:
        return [asked for asked in self.requests if asked.role == role]

    async def wait(self, count: int = 1, role: str | None = None, seconds: float = 20) -> Asked:
        """The `count`th request, of `role` if given, as soon as it has arrived."""
        async with asyncio.timeout(seconds):
            while len(found := self.asked(role) if role else self.requests) < count:
                self._arrived.clear()
                await self._arrived.wait()
        return found[count - 1]

    def reset(self) -> None:
        """Forget requests and answers, so that several tests can share one server."""
        for held in (self.requests, self.refused, self.embedded, self._queued, self._standing):
            held.clear()
        self.usage.clear()

    async def __aenter__(self) -> Self:
        app = web.Application(client_max_size=64 << 20)
        app.router.add_post(f"/v1{self._vendor.path}", self._chat)
        for path in self._vendor.embedding_paths:
            app.router.add_post(f"/v1{path}", self._embeddings)
        for path in PATHS:
            app.router.add_post(path, self._make)
        app.router.add_get("/v1/pictures/{number}", self._media.download)
        app.router.add_get("/v1/models", self._models)
        self._runner = web.AppRunner(
            app, access_log=None, shutdown_timeout=0.1, handler_cancellation=True
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._runner.cleanup()

    async def _answer(self, asked: Asked) -> Said | Fault:
        rule = next((rule for rule in self._queued + self._standing if rule.fits(asked)), None)
        self._queued = [queued for queued in self._queued if queued is not rule]
        answer = rule.answer if rule else None
        if callable(answer):
            answer = answer(asked)
        if inspect.isawaitable(answer):
            answer = await answer
        if answer is None:
            answer = _default(asked)
        if isinstance(answer, Said | Fault):
            return answer
        if isinstance(answer, bytes):
            return say(None, bytes=answer)
        return say(answer if isinstance(answer, str) else dump(answer))

    async def _chat(self, request: web.Request) -> web.StreamResponse:
        vendor, body = self._vendor, await request.json()
        try:
            key = vendor.key(request.headers)
            vendor.check(body)
        except RefusedError as refusal:
            return await self._refuse(request, refusal)
        role = request.headers.get("User-Agent", "").partition("qunyou (")[2].rstrip(")")
        asked = Asked(body, role, key, vendor.as_chat(body))
        self.requests.append(asked)
        number = len(self.requests)
        self._arrived.set()
        answer = await self._answer(asked)
        if isinstance(answer, Fault):
            return await _misbehave(request, answer)
        message: Json = {"role": "assistant", "content": answer.text}
        for place, (name, arguments) in enumerate(answer.calls):
            function = {"name": name, "arguments": dump(arguments)}
            made = {"id": f"call-{number}-{place}", "type": "function", "function": function}
            message.setdefault("tool_calls", []).append(made)
        message |= answer.fields
        finish = message.pop("finish_reason", "tool_calls" if answer.calls else "stop")
        whole, tokens = vendor.answer(asked, message, finish)
        self.usage.update(tokens)
        if body.get("stream"):
            return web.Response(text=vendor.stream(whole), content_type="text/event-stream")
        return web.json_response(whole)

    async def _make(self, request: web.Request) -> web.StreamResponse:
        try:
            self.requests.append(asked := await self._media.read(request))
        except RefusedError as refusal:
            return await self._refuse(request, refusal)
        self._arrived.set()
        if isinstance(answer := await self._answer(asked), Fault):
            return await _misbehave(request, answer)
        return self._media.response(asked, answer, self.url)

    async def _embeddings(self, request: web.Request) -> web.StreamResponse:
        try:
            texts = self._vendor.texts(request.path, await request.json())
        except RefusedError as refusal:
            return await self._refuse(request, refusal)
        self.embedded.append(texts)
        vectors = []
        for text in texts:
            if isinstance(vector := self.embed(text), Fault):
                return await _misbehave(request, vector)
            vectors.append(vector)
        self.usage.update(input=(tokens := sum(map(len, texts))))
        data = self._vendor.vectors(request.path, vectors)
        usage = {"prompt_tokens": tokens, "total_tokens": tokens}
        return web.json_response({"object": "list", "model": "", "data": data, "usage": usage})

    async def _models(self, request: web.Request) -> web.StreamResponse:
        try:
            self._vendor.key(request.headers)
        except RefusedError as refusal:
            return await self._refuse(request, refusal)
        return web.json_response(self._vendor.listing(self.names, request.query))

    async def _refuse(self, request: web.Request, refusal: RefusedError) -> web.StreamResponse:
        self.refused.append(refusal.message)
        fault = self._vendor.error(refusal.status, refusal.code, refusal.message)
        return await _misbehave(request, fault)


def hashed(text: str, width: int = 64) -> list[float]:
    """A unit vector that is near those of texts with the same pairs of characters."""
    counts = Counter(zlib.crc32(text[at : at + 2].encode()) % width for at in range(len(text)))
    length = sum(count * count for count in counts.values()) ** 0.5 or 1
    return [counts[place] / length for place in range(width)]


def _default(asked: Asked) -> Said:
    if "send_message" in asked.tools:
        return call("send_message", content="收到")
    usual = {"judge": '{"action": "no_reply"}', "image": "一张图片", "transcribe": "一段语音"}
    return say("收到" if asked.role in SPEAKING else usual.get(asked.role, "{}"))


async def _misbehave(request: web.Request, fault: Fault) -> web.StreamResponse:
    body = fault.body if isinstance(fault.body, str | bytes) else dump(fault.body)
    response = web.StreamResponse(status=fault.status, headers=fault.headers)
    if body is not fault.body:
        response.headers.setdefault("Content-Type", "application/json")
    await response.prepare(request)
    await response.write(body.encode() if isinstance(body, str) else body)
    while fault.drip:
        await asyncio.sleep(0.05)
        await response.write(b"\n")
    return response
