"""Kill the bot at random moments under load, and check what is left each time."""

from __future__ import annotations

import argparse
import asyncio
import contextlib
import itertools
import json
import random
import sqlite3
import tempfile
import time
from collections import Counter
from pathlib import Path

import yaml

import launch
from llm import FakeLLM, marker
from onebot import FakeQQ, at, text

GRACE_S = 1.0


class Trial:
    """One data folder, through many lives of the bot."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.data = folder, folder / "data"
        self.numbers = itertools.count(1)
        self.qq = FakeQQ()
        self.replies: Counter[str] = Counter()
        self.qq.on_sent = lambda sent: self.replies.update([sent.text] * ("#m" in sent.text))
        self.must_survive: set[str] = set()
        self.oldest_lost_s = 0.0

    async def life(self, seconds: float, *, gently: bool) -> None:
        port, said = launch.free_port(), {}
        command = launch.product(self.data, "run", "--port", port)
        with launch.running(command, self.folder) as process:
            async with self.qq.connect(f"ws://127.0.0.1:{port}/onebot/v11/ws", launch.TOKEN):
                await self._load(seconds, said)
                (process.terminate if gently else process.kill)()
                died = time.monotonic()
                await asyncio.to_thread(process.wait)
        stored = self._check_files()
        lost = [died - when for line, when in said.items() if line not in stored]
        assert not (gently and lost), f"SIGTERM lost {len(lost)} lines"
        assert self.must_survive <= stored, "a line from an earlier life is gone"
        self.must_survive |= said.keys() & stored
        self.oldest_lost_s = max([self.oldest_lost_s, *lost])

    async def _load(self, seconds: float, said: dict[str, float]) -> None:
        """About 300 lines a second; a tenth ask for a reply, and some rewrite the settings."""
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            number = next(self.numbers)
            if number % 10 == 0:
                group = 1000 + number // 10 % 200
                await self.qq.group_message(group, 20001, at(self.qq.self_id), text(marker(number)))
            elif number % 25 == 1:
                switch = ("/agent.on", "/agent.off")[number % 2]
                await self.qq.group_message(999, launch.OWNER, text(switch))
            else:
                await self.qq.group_message(number % 50 + 1, 20002, text(f"闲聊 {number}"))
                said[f"闲聊 {number}"] = time.monotonic()
            await asyncio.sleep(0.003)

    def _check_files(self) -> set[str]:
        for path in (self.data / "config").rglob("*"):
            if parse := {".json": json.loads, ".yml": yaml.safe_load}.get(path.suffix):
                assert parse(path.read_text("utf-8")), path
        with contextlib.closing(sqlite3.connect(self.data / "qunyou.db")) as database:
            assert database.execute("pragma integrity_check").fetchall() == [("ok",)]
            return {line for (line,) in database.execute("select text from lines")}


async def run(kills: int, terms: int, seed: int) -> None:
    dice = random.Random(seed)
    with tempfile.TemporaryDirectory() as name:
        async with FakeLLM(latency_s=0.05).serve() as base_url:
            trial = Trial(Path(name))
            launch.configure(trial.data, base_url)
            for life in range(kills + terms):
                await trial.life(dice.uniform(0.1, 3), gently=life >= kills)
    twice = [reply for reply, count in trial.replies.items() if count > 1]
    print(f"{kills} kills, {terms} SIGTERMs, {len(trial.must_survive)} lines kept")
    print(f"oldest line lost: {trial.oldest_lost_s:.2f} s before a kill")
    print(f"{len(trial.replies)} replies, {len(twice)} sent twice")
    raise SystemExit(bool(twice) or trial.oldest_lost_s > GRACE_S)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--terms", type=int, default=5)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    asyncio.run(run(options.kills, options.terms, options.seed))


if __name__ == "__main__":
    main()
