"""The bot's side of the JavaScript worker. Chats are served in turn."""

import asyncio
import contextlib
import itertools
import json
import subprocess
import sys
import time
from collections.abc import Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal

from qunyou.chat.types import UserError

WORKER = Path(__file__).with_name("js_worker.py")
START_SECONDS = 20
KILL_SECONDS = 0.75
IDLE_SECONDS = 600
REST_SECONDS = 60
STOPPED = "interrupted"
TOO_SLOW = "运行时间太长，已被停止"

Pattern = tuple[str, str]
"""Source and flags."""
Verdict = Literal["hit", "miss", "invalid", "slow"]


class JavaScript:
    """Whatever ran out of time is refused for a while, so that it cannot hold up others again."""

    def __init__(self) -> None:
        self.process: subprocess.Popen[bytes] | None = None
        self._thread = ThreadPoolExecutor(1, "javascript")
        self._turn = asyncio.Lock()
        self._idle: asyncio.TimerHandle | None = None
        self._resting: dict[Hashable, float] = {}

    async def search(self, patterns: Sequence[Pattern], text: str) -> dict[Pattern, Verdict]:
        """Raises `UserError` if the worker fails."""
        verdicts: dict[Pattern, Verdict] = {p: "slow" for p in patterns if self._rests(p)}
        while waiting := [pattern for pattern in patterns if pattern not in verdicts]:
            answer = await self._ask({"patterns": waiting, "text": text}, waiting[0])
            for pattern, verdict in zip(waiting, answer["verdicts"] or ["slow"], strict=False):
                verdicts[pattern] = verdict
                if verdict == "slow":
                    self._rest(pattern)
        return verdicts

    async def run(self, codes: Sequence[str], state: str) -> list[dict[str, Any]]:
        """Answers for the first of these compiled templates, and for as many more as go quickly.

        One that threw or passed a limit has an `error`. Raises `UserError` if the first cannot run.
        """
        batch = (codes[0], *itertools.takewhile(lambda code: not self._rests(code), codes[1:]))
        request = {"codes": batch, "state": state}
        try:
            answers = (await self._ask(request, batch if batch[1:] else batch[0]))["answers"]
        except UserError:
            if not batch[1:]:
                raise
            return await self.run(batch[:1], state)  # Any of them may have been at fault.
        for code, answer in zip(batch, answers, strict=False):
            if "error" in answer:
                answer["error"] = self._explain(answer["error"], code)
        return list(answers)

    def close(self) -> None:
        if self._idle:
            self._idle.cancel()
        self._stop()
        self._thread.shutdown()

    async def _ask(self, request: dict[str, Any], subject: Hashable) -> dict[str, Any]:
        async with self._turn:
            if self._rests(subject):
                raise UserError(TOO_SLOW)
            if not self.process or self.process.poll() is not None:
                await self._start()
            answer = await self._exchange(json.dumps(request).encode() + b"\n", KILL_SECONDS)
            if answer is None or "error" in answer:
                raise UserError(self._explain(answer["error"] if answer else STOPPED, subject))
        return answer

    def _explain(self, error: object, subject: Hashable) -> str:
        if STOPPED in (cause := str(error)[:200]):
            self._rest(subject)
            return TOO_SLOW
        return "占用内存太多，已被停止" if "out of memory" in cause else cause

    async def _start(self) -> None:
        self._stop()
        pipe, command = subprocess.PIPE, [sys.executable, "-P", str(WORKER)]
        try:
            self.process = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
            )
        except OSError as error:
            raise UserError(f"JavaScript 引擎启动失败：{error.strerror}") from error
        if await self._exchange(b"", START_SECONDS) is None:
            raise UserError("JavaScript 引擎启动失败，请检查 quickjs-ng 是否装好")

    async def _exchange(self, request: bytes, seconds: float) -> dict[str, Any] | None:
        """None if the worker died or was too slow. Then, or on cancellation, it is killed."""
        loop, line = asyncio.get_running_loop(), b""
        if self._idle:
            self._idle.cancel()
        try:
            talking = loop.run_in_executor(self._thread, _talk, self.process, request)
            if (await asyncio.wait([talking], timeout=seconds))[0]:
                line = talking.result()
        finally:
            if not line:
                self._stop()
        self._idle = loop.call_later(IDLE_SECONDS, self._stop)
        return json.loads(line) if line else None

    def _stop(self) -> None:
        if process := self.process:
            self.process = None
            process.kill()
            self._thread.submit(_reap, process)

    def _rest(self, subject: Hashable) -> None:
        self._resting = {key: end for key, end in self._resting.items() if self._rests(key)}
        self._resting[subject] = time.monotonic() + REST_SECONDS

    def _rests(self, subject: Hashable) -> bool:
        return self._resting.get(subject, 0) > time.monotonic()


def _talk(process: subprocess.Popen[bytes] | None, request: bytes) -> bytes:
    if process and process.stdin and process.stdout:
        with contextlib.suppress(OSError):
            process.stdin.write(request)
            process.stdin.flush()
            line: bytes = process.stdout.readline()
            return line if line.endswith(b"\n") else b""
    return b""


def _reap(process: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(OSError), process:
        process.wait()
