"""Getting one model to answer: its keys in turn, back-off, and learning from its refusals."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar

from qunyou.chat.alerts import Alerts
from qunyou.config.current import Config
from qunyou.config.providers import Model, is_local
from qunyou.llm.answers import read_answer, read_usage, read_vectors
from qunyou.llm.dialect import CAP_TOKENS, CAPS, LONG_TOKENS, Dialect
from qunyou.llm.failures import TryError, failure
from qunyou.llm.http import Http
from qunyou.llm.media import Post
from qunyou.llm.meter import Meter
from qunyou.llm.parsing import count
from qunyou.llm.protocols import translator
from qunyou.llm.types import Answer, ModelError, Request, Usage
from qunyou.llm.wire import Json, bearer, exchange, first_choice

T = TypeVar("T")
BACKOFF_SECONDS = (0.2, 0.4, 0.8, 1.6)
"""Five tries leave 3% unanswered when half of all calls fail."""
MAX_WAIT_SECONDS = 20
PATIENCE_SECONDS = 30
"""A try is never given up sooner than this in favour of another on the same model.

On the owner's own machine it is not given up at all: silence there means slowness.
"""
KEY_REST_SECONDS = 600
LESSON_SECONDS = 3600
"""What errors taught is forgotten after this long: a relay may have changed its upstream."""
BATCH = 8


class Client:
    def __init__(
        self, model: Model, config: Config, http: Http, meter: Meter, alerts: Alerts
    ) -> None:
        self.model = model
        self.failed = float("-inf")
        """When it last failed for good, on the monotonic clock."""
        self._config, self._http, self._meter, self._alerts = config, http, meter, alerts
        self.dialect = self._new_dialect()
        self._resting: dict[str, float] = {}
        self._relearn = time.monotonic() + LESSON_SECONDS
        self._batch, self._multimodal = BATCH, False
        self._local = is_local(model.url)

    async def ask(self, request: Request, seconds: float, retry: bool = True) -> Answer:
        """Raises `TryError`, or `ModelError` at a cap."""
        thinking = request.role in map(str.lower, self._config.settings.model_thinking)
        hurried = not (thinking or request.background or self._local)
        patience = max(seconds / 2, PATIENCE_SECONDS) if hurried else seconds
        cut: list[Answer] = []
        attempt = partial(self._complete, request, thinking, cut)
        try:
            return await self._persist(attempt, request, seconds, patience, retry)
        except (TryError, ModelError):
            if not cut:
                raise
            return cut[0]

    async def embed(self, request: Request, texts: list[str], seconds: float) -> list[list[float]]:
        """Raises `TryError`. Each batch has `seconds`; the batch is halved if a host refuses it."""
        vectors: list[list[float]] = []
        while batch := texts[len(vectors) :][: 1 if self._multimodal else self._batch]:
            multimodal = self._multimodal
            attempt = partial(self._embed, request, batch, multimodal)
            try:
                vectors += await self._persist(attempt, request, seconds, seconds, retry=True)
            except TryError as error:
                if not multimodal and self._is_multimodal(error):
                    self._multimodal = True
                    continue
                if len(batch) == 1 or error.status not in (400, 413, 422):
                    self._batch, self._multimodal = BATCH, False
                    raise
                self._batch = len(batch) // 2
        if len(set(map(len, vectors))) > 1:
            raise TryError("返回的向量长短不一")
        return vectors

    async def post(self, request: Request, post: Post, seconds: float) -> Json:
        """Raises `TryError`, or `ModelError` at a cap."""

        async def attempt(key: str) -> Json:
            send = partial(post.send, self._http, self.model.url, bearer(key) | _agent(request))
            usage_of = partial(post.usage, self.model)
            return (await self._meter.spend(request, post.fields, send, usage_of))[0]

        return await self._persist(attempt, request, seconds, seconds, post.retry)

    def _is_multimodal(self, error: TryError) -> bool:
        """Ark has another endpoint for such models; its relays and coding plan do not."""
        said = f"{error.detail} {self.model.entry.model}"
        named = "does not support this api" in said or "embedding-vision" in said
        return named and error.status in (400, 404)

    def _new_dialect(self) -> Dialect:
        return translator(self.model.protocol)(
            self.model, lambda tools: self._config.prompt("tool_protocol", tools=tools)
        )

    async def _persist(
        self,
        attempt: Callable[[str], Awaitable[T]],
        request: Request,
        seconds: float,
        patience: float,
        retry: bool,
    ) -> T:
        end = time.monotonic() + seconds
        pauses = list(BACKOFF_SECONDS) if retry else []
        keys, tried = self._keys(), set()
        while True:
            end += await self._meter.wait(request)  # Not the model's time.
            key, limit = keys[0], min(patience, end - time.monotonic())
            try:
                async with asyncio.timeout(limit):
                    result = await attempt(key)
            except TimeoutError:
                error = TryError(f"等了 {round(limit, 1):g} 秒还没有答完")
            except TryError as raised:
                error = raised
            else:
                self._resting.pop(key, None)
                self._alerts.clear(self._alert(key))
                return result
            self._meter.failed(request)
            tried.add(key)
            if self._blame(key, error):
                keys = keys[1:] + ([key] if error.passing else [])
                if keys and not (error.passing and keys[0] in tried):
                    continue
            if not error.passing or not pauses:
                raise error
            if error.status == 429:
                del pauses[:-2]
            pause = max(pauses.pop(0) * random.uniform(0.7, 1.3), error.wait)
            if pause > min(MAX_WAIT_SECONDS, end - time.monotonic()):
                raise error
            await asyncio.sleep(pause)

    def _keys(self) -> list[str]:
        """In the owner's order, except that those which failed lately come last."""
        now = time.monotonic()
        return sorted(self.model.keys or ("",), key=lambda key: max(self._resting.get(key, 0), now))

    def _blame(self, key: str, error: TryError) -> bool:
        """Whether another key might do better."""
        if error.kind in ("auth", "balance"):
            self._resting[key] = time.monotonic() + KEY_REST_SECONDS
            keys = self.model.keys
            which = f"的第 {keys.index(key) + 1} 个密钥" if len(keys) > 1 else ""
            text = f"服务商 {self.model.provider} {which}用不了：{error.explain(keys)}"
            self._alerts.report(self._alert(key), text)
            return True
        if error.status == 429:
            self._resting[key] = time.monotonic() + min(error.wait or 10, KEY_REST_SECONDS)
        return error.status == 429

    def _alert(self, key: str) -> str:
        return f"key {self.model.provider} {self.model.keys.index(key) if key else 0}"

    async def _complete(
        self, request: Request, thinking: bool, cut: list[Answer], key: str
    ) -> Answer:
        """`cut` receives an answer that will do if no whole one comes."""
        if time.monotonic() > self._relearn:
            self.dialect, self._relearn = self._new_dialect(), time.monotonic() + LESSON_SECONDS
        answer, capped = await self._answer(request, thinking, key)
        if not (answer.truncated and capped):
            return answer
        if answer.message:  # Otherwise its thinking used up the room, whoever set the cap.
            filled = answer.usage.output >= CAP_TOKENS * 0.9
            if not (filled and self.dialect.is_capped(request, thinking)):
                return answer
            if not answer.calls:
                if request.tools:
                    return answer  # An analysis this long would not end in a call.
                cut.append(answer)
        sampling = {name: value for name, value in request.sampling.items() if name not in CAPS}
        roomy = replace(request, sampling=sampling | {"max_tokens": LONG_TOKENS})
        longer, _ = await self._answer(roomy, thinking, key)
        endless = longer.truncated and longer.usage.output >= LONG_TOKENS * 0.9
        return answer if endless else longer

    async def _answer(self, request: Request, thinking: bool, key: str) -> tuple[Answer, bool]:
        """The answer, and whether it had a cap that is ours to raise."""
        model, dialect = self.model, self.dialect

        async def post(sent: Json) -> Json:
            headers = dialect.headers(model.url, key) | _agent(request)
            response = await exchange(self._http, model.endpoint, sent, headers, dialect.joined)
            return dialect.completion(response)

        sent, (body, usage) = await dialect.send(
            request, thinking, partial(self._pay, request, post)
        )
        if request.tools:
            if advice := dialect.advice(thinking):
                self._alerts.report(
                    f"protocol {model.name}", f"模型 {model.name} {advice}", tell=False
                )
            else:
                self._alerts.clear(f"protocol {model.name}")
        ours = CAPS & sent.keys() - model.entry.data.keys()
        capped = any(count(sent[name]) < LONG_TOKENS for name in ours)
        return read_answer(body, request, model, usage), capped

    async def _pay(
        self, request: Request, post: Callable[[Json], Awaitable[Json]], sent: Json
    ) -> tuple[Json, Usage]:
        def usage_of(body: Json) -> Usage | None:
            served = body.get("usage") or body.get("data") or first_choice(body).get("message")
            return read_usage(body, sent, self.model) if served else None

        body, usage = await self._meter.spend(request, sent, partial(post, sent), usage_of)
        return body, usage or Usage()

    async def _embed(
        self, request: Request, texts: list[str], multimodal: bool, key: str
    ) -> list[list[float]]:
        model, url = self.model, f"{self.model.url}/embeddings"
        sent: Json = {"model": model.entry.model.strip(), "input": texts}
        if multimodal:  # All of its inputs would make one vector.
            url, sent["input"] = f"{url}/multimodal", [{"type": "text", "text": texts[0]}]
        post = partial(exchange, self._http, url, headers=bearer(key) | _agent(request))
        body, _ = await self._pay(request, post, sent | model.entry.data)
        if not body.get("data"):
            raise failure(200, body)
        return read_vectors(body["data"], len(texts))


def _agent(request: Request) -> dict[str, str]:
    return {"User-Agent": f"qunyou ({request.role})"}
