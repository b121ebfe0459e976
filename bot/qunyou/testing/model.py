"""An OpenAI-compatible server on loopback that answers what a test tells it to."""

import asyncio
import inspect
import json
import os
import zlib
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from aiohttp import web

Json = dict[str, Any]
EVENTS = "text/event-stream"
SPEAKING = ("think", "chat", "")


@dataclass(frozen=True)
class Asked:
    """One chat request. `role` is think, chat, judge, memory, lore, skillify or image."""

    body: Json
    role: str
    key: str

    @property
    def messages(self) -> list[Json]:
        return list(self.body["messages"])

    @property
    def tools(self) -> list[str]:
        return [tool["function"]["name"] for tool in self.body.get("tools", ())]

    @property
    def results(self) -> list[str]:
        return [message["content"] for message in self.messages if message["role"] == "tool"]

    @property
    def text(self) -> str:
        """The content of all its messages."""
        contents = (message.get("content") or "" for message in self.messages)
        return "\n".join(item if isinstance(item, str) else _dump(item) for item in contents)


@dataclass(frozen=True)
class Said:
    """An answer. Add answers to make one: `say("查一下") + call("search", query="…")`."""

    text: str | None = None
    calls: tuple[tuple[str, Json], ...] = ()
    fields: Json = field(default_factory=dict)

    def __add__(self, other: "Said") -> "Said":
        return Said(self.text or other.text, self.calls + other.calls, self.fields | other.fields)


@dataclass(frozen=True)
class Fault:
    """A response as it is, whatever its faults. With `drip`, blank lines follow for ever."""

    body: Any = ""
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    drip: bool = False


def say(text: str | None, **fields: Any) -> Said:
    """`fields` join the message, such as `reasoning_content`; `finish_reason` joins the choice."""
    return Said(text, fields=fields)


def call(function: str, /, **arguments: Any) -> Said:
    return Said(calls=((function, arguments),))


def fail(status: int = 500, message: str = "scripted failure") -> Fault:
    return Fault({"error": {"message": message}}, status)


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
    """Use it with `async with`. One character counts as one token.

    An answer is `say(…)`, `call(…)`, `fail(…)`, a `Fault`, a string, a dict (said as JSON), or a
    function of the request, plain or async, that returns one of these, or None for the default.
    """

    url: str

    def __init__(self) -> None:
        self.requests: list[Asked] = []
        self.embedded: list[list[str]] = []
        self.embed: Callable[[str], list[float] | Fault] = hashed
        self.usage: Counter[str] = Counter()
        """Totals of `input`, `cached` and `output` tokens."""
        self.names = ["scripted", "scripted-embedding"]
        self._queued: list[_Rule] = []
        self._standing: list[_Rule] = []
        self._prompts: dict[str, str] = {}
        self._arrived = asyncio.Event()

    @property
    def environment(self) -> dict[str, str]:
        """The variables that point a bot at this server."""
        key = "sk-scripted-0123456789"
        return {"QUNYOU_BASE_URL": self.url, "QUNYOU_API_KEY": key, "QUNYOU_MODEL": self.names[0]}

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
        for held in (self.requests, self.embedded, self.usage, self._queued, self._standing):
            held.clear()

    async def __aenter__(self) -> Self:
        app = web.Application(client_max_size=64 << 20)
        app.router.add_post("/v1/chat/completions", self._chat)
        app.router.add_post("/v1/embeddings", self._embeddings)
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
        return say(answer if isinstance(answer, str) else _dump(answer))

    async def _chat(self, request: web.Request) -> web.StreamResponse:
        role = request.headers.get("User-Agent", "").partition("qunyou (")[2].rstrip(")")
        key = request.headers.get("Authorization", "").removeprefix("Bearer ")
        asked = Asked(await request.json(), role, key)
        self.requests.append(asked)
        number = len(self.requests)
        self._arrived.set()
        answer = await self._answer(asked)
        if isinstance(answer, Fault):
            return await _misbehave(request, answer)
        message: Json = {"role": "assistant", "content": answer.text}
        for place, (name, arguments) in enumerate(answer.calls):
            function = {"name": name, "arguments": _dump(arguments)}
            made = {"id": f"call-{number}-{place}", "type": "function", "function": function}
            message.setdefault("tool_calls", []).append(made)
        message |= answer.fields
        finish = message.pop("finish_reason", "tool_calls" if answer.calls else "stop")
        usage = self._bill(asked, message)
        if asked.body.get("stream"):
            return web.Response(text=_events(message, finish, usage), content_type=EVENTS)
        choice = {"index": 0, "message": message, "finish_reason": finish}
        return web.json_response({"choices": [choice], "usage": usage})

    def _bill(self, asked: Asked, message: Json) -> Json:
        prompt = _dump(asked.body.get("tools", [])) + asked.text
        cached = len(os.path.commonprefix([prompt, self._prompts.get(asked.role, "")]))  # noqa: RUF071
        self._prompts[asked.role] = prompt
        output = len(_dump(message))
        self.usage.update(input=len(prompt), cached=cached, output=output)
        return {
            "prompt_tokens": len(prompt),
            "completion_tokens": output,
            "prompt_tokens_details": {"cached_tokens": cached},
        }

    async def _embeddings(self, request: web.Request) -> web.StreamResponse:
        texts = (await request.json())["input"]
        self.embedded.append(texts)
        vectors = [self.embed(text) for text in texts]
        if fault := next((item for item in vectors if isinstance(item, Fault)), None):
            return await _misbehave(request, fault)
        self.usage.update(input=(tokens := sum(map(len, texts))))
        data = [{"index": place, "embedding": vector} for place, vector in enumerate(vectors)]
        return web.json_response({"data": data, "usage": {"prompt_tokens": tokens}})

    async def _models(self, _: web.Request) -> web.Response:
        return web.json_response({"data": [{"id": name} for name in self.names]})


def hashed(text: str, width: int = 64) -> list[float]:
    """A unit vector that is near those of texts with the same pairs of characters."""
    counts = Counter(zlib.crc32(text[at : at + 2].encode()) % width for at in range(len(text)))
    length = sum(count * count for count in counts.values()) ** 0.5 or 1
    return [counts[place] / length for place in range(width)]


def _default(asked: Asked) -> Said:
    if "send_message" in asked.tools:
        return call("send_message", content="收到")
    usual = {"judge": '{"action": "no_reply"}', "image": "一张图片"}
    return say("收到" if asked.role in SPEAKING else usual.get(asked.role, "{}"))


def _events(message: Json, finish: str, usage: Json) -> str:
    """The message in small pieces, as providers stream it."""
    text, calls = message.get("content") or "", message.get("tool_calls", ())
    deltas = [message | {"content": "", "tool_calls": None}]
    deltas += [{"content": text[at : at + 3]} for at in range(0, len(text), 3)]
    for index, made in enumerate(calls):
        arguments = made["function"]["arguments"]
        first = made | {"index": index, "function": made["function"] | {"arguments": arguments[:5]}}
        rest = {"index": index, "function": {"arguments": arguments[5:]}}
        deltas += [{"tool_calls": [first]}, {"tool_calls": [rest]}]
    chunks: list[Json] = [{"choices": [{"delta": delta}]} for delta in deltas]
    chunks += [{"choices": [{"delta": {}, "finish_reason": finish}]}, {"usage": usage}]
    return "".join(f"data: {data}\n\n" for data in [*map(_dump, chunks), "[DONE]"])


async def _misbehave(request: web.Request, fault: Fault) -> web.StreamResponse:
    body = fault.body if isinstance(fault.body, str | bytes) else _dump(fault.body)
    response = web.StreamResponse(status=fault.status, headers=fault.headers)
    await response.prepare(request)
    await response.write(body.encode() if isinstance(body, str) else body)
    while fault.drip:
        await asyncio.sleep(0.05)
        await response.write(b"\n")
    return response


def _dump(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
