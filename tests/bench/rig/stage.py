"""A bot's folder, QQ and model, as a load in `loads.py` drives them."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import json
import math
import os
import re
import sqlite3
import subprocess
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable, Iterable
from pathlib import Path

import aiohttp
from aiohttp import web

import launch
from llm import MARKER, Call, FakeLLM, Json, marker, render
from meter import Meter
from onebot import FakeQQ, Sent, at, text

PATIENCE_S = 20


class Model(FakeLLM):
    """Keeps no prompts and computes no vectors, so that it takes little of the two cores."""

    def __init__(self) -> None:
        super().__init__()
        self.delay_s: Callable[[Json], float] = lambda _: 0
        self.sizes: list[tuple[str, int]] = []
        self.billed: list[int] = []

    def _record(self, body: Json) -> Call:
        size = len(render(body))
        self.sizes.append((body["model"], size))
        return Call(0, body["model"], "", size, size, 0)

    async def _chat(self, request: web.Request) -> web.StreamResponse:
        delay = self.delay_s(await request.json())
        answer = await super()._chat(request)
        self.billed.append(json.loads(answer.text)["usage"]["total_tokens"])
        await asyncio.sleep(delay)
        return answer

    async def _embeddings(self, request: web.Request) -> web.Response:
        self.embedding_calls += 1
        texts = (await request.json())["input"]
        vector = json.dumps([0.03125] * 1024)
        rows = (f'{{"index":{n},"embedding":{vector}}}' for n in range(len(texts)))
        return web.json_response(text=f'{{"data":[{",".join(rows)}],"usage":{{}}}}')


class Stage:
    meter: Meter
    """Of the bot, once it is up."""

    def __init__(self, folder: Path, scale: float) -> None:
        self.folder, self.data, self.scale = folder, folder / "data", scale
        self.qq, self.llm, self.model_url = FakeQQ(), Model(), ""
        self.said: Counter[int | None] = Counter()
        self._numbers = itertools.count(1)
        self._open: defaultdict[int | None, dict[int, asyncio.Future[float]]] = defaultdict(dict)
        self.qq.on_sent = self._match

    def configure(self, **settings: object) -> None:
        launch.configure(self.data, self.model_url, **settings)

    def write(self, name: str, content: object) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
        return path

    async def command(self, *arguments: object) -> None:
        process = await asyncio.create_subprocess_exec(
            *launch.product(self.data, *arguments),
            env=os.environ | launch.ENVIRONMENT,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        output, _ = await process.communicate()
        if process.returncode:
            raise RuntimeError(output.decode())

    def sql(self, statement: str, rows: Iterable[tuple] = ((),)) -> list[tuple]:
        with contextlib.closing(sqlite3.connect(self.data / "qunyou.db")) as database, database:
            return [found for row in rows for found in database.execute(statement, row)]

    @contextlib.asynccontextmanager
    async def connected(self, port: int) -> AsyncIterator[None]:
        jar, limit = aiohttp.CookieJar(unsafe=True), aiohttp.ClientTimeout(total=None)
        async with (
            self.qq.connect(f"ws://127.0.0.1:{port}/onebot/v11/ws", launch.TOKEN),
            aiohttp.ClientSession(
                f"http://127.0.0.1:{port}", cookie_jar=jar, timeout=limit
            ) as http,
        ):
            self.http = http
            yield

    async def log_in(self) -> str:
        """Returns the forms' token."""
        await self.http.post("/webui/login", data={"password": launch.PASSWORD})
        page = await (await self.http.get("/webui/settings")).text()
        return re.search(r'name="_csrf" value="(\w+)"', page)[1]

    async def ask(
        self, group: int, user: int = 20001, words: str = "你觉得呢？", patience: float = PATIENCE_S
    ) -> float:
        """Seconds until this mention, or a later one that piled up behind it, is answered."""
        number, start = next(self._numbers), time.perf_counter()
        answered = self._open[group][number] = asyncio.get_running_loop().create_future()
        segments = at(self.qq.self_id), text(f" {words}{marker(number)}")
        await self.qq.group_message(group, user, *segments)
        await asyncio.wait([answered], timeout=patience)
        return answered.result() - start if answered.done() else math.inf

    def _match(self, sent: Sent) -> None:
        self.said[sent.group_id] += 1
        if found := MARKER.search(sent.text):
            waiting = self._open[sent.group_id]
            for number in [number for number in waiting if number <= int(found[1])]:
                waiting.pop(number).set_result(sent.time)
