"""What a quiet group waits, and what memory the bot takes, while each of `loads.py` runs.

The quiet group mentions the bot every 100 ms, and its model answers at once. Memory is the RSS of
the bot, its children and an import beside it. They are killed if it passes the cap. `cpu_p99_ms`
is the processor time that the bot used during a wait: on a busy machine, trust it over the clock.
The status is 1 if a target is missed, or a load did not do what it says.
"""

from __future__ import annotations

import argparse
import asyncio
import contextlib
import itertools
import json
import math
import tempfile
import time
import traceback
from collections.abc import Sequence
from pathlib import Path

import psutil

import launch
from llm import Json
from loads import LOADS
from meter import Meter
from stage import Stage

QUIET_GROUP = 1
EVERY_S = 0.1
CAP_MIB = 512
TARGETS = {"lost": 0, "p99_ms": 250, "rss_mib": 250}
EJS_REPLIES = 100

Wait = tuple[float, float]
"""Seconds on the clock, and of the bot's processor time."""


async def ask_quietly(stage: Stage, bot: psutil.Process, asked: list[asyncio.Task[Wait]]) -> None:
    async def ask(user: int) -> Wait:
        before = sum(bot.cpu_times()[:2])
        return await stage.ask(QUIET_GROUP, user), sum(bot.cpu_times()[:2]) - before

    for user in itertools.cycle(range(30001, 30051)):
        asked.append(asyncio.create_task(ask(user)))
        await asyncio.sleep(EVERY_S)


def percentile_ms(seconds: Sequence[float], share: float) -> float:
    return round(sorted(seconds)[math.ceil(len(seconds) * share) - 1] * 1000, 0)


async def watch_memory(peaks: list[float]) -> None:
    while True:
        children, total = psutil.Process().children(recursive=True), 0.0
        for child in children:
            with contextlib.suppress(psutil.NoSuchProcess):
                total += child.memory_info().rss / 2**20
        peaks.append(total)
        if total > CAP_MIB:
            for child in children:
                child.kill()
            raise MemoryError(f"{total:.0f} MiB")
        await asyncio.sleep(0.05)


async def measure(name: str, folder: Path, scale: float) -> Json:
    stage, port = Stage(folder, scale), launch.free_port()
    asked: list[asyncio.Task[Wait]] = []
    peaks: list[float] = []
    async with stage.llm.serve() as stage.model_url:
        launch.configure(stage.data, stage.model_url)
        load = LOADS[name](stage)
        await anext(load)
        with launch.running(launch.product(stage.data, "run", "--port", port), folder) as bot:
            async with stage.connected(port), asyncio.TaskGroup() as tasks:
                stage.meter = Meter(bot.pid)
                watching = tasks.create_task(watch_memory(peaks))
                await stage.ask(QUIET_GROUP)
                asking = tasks.create_task(ask_quietly(stage, psutil.Process(bot.pid), asked))
                start = time.perf_counter()
                try:
                    found = await anext(load)
                finally:
                    seconds = time.perf_counter() - start
                    asking.cancel()
                    waits, used = zip(*await asyncio.gather(*asked), strict=True)
                watching.cancel()
    return {
        "seconds": round(seconds),
        "asked": len(waits),
        "lost": waits.count(math.inf),
        "p50_ms": percentile_ms(waits, 0.5),
        "p99_ms": percentile_ms(waits, 0.99),
        "max_ms": percentile_ms(waits, 1),
        "cpu_p99_ms": percentile_ms(used, 0.99),
        "rss_mib": round(max(peaks)),
        **found,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--loads", nargs="*", choices=LOADS, default=[*LOADS])
    parser.add_argument("--scale", type=float, default=1, help="of the imports and the flood")
    arguments = parser.parse_args()
    missed = []
    for name in arguments.loads:
        with tempfile.TemporaryDirectory() as folder:
            try:
                found = asyncio.run(measure(name, Path(folder), arguments.scale))
            except ExceptionGroup:
                traceback.print_exc()
                print(Path(folder, "bot.log").read_text("utf-8")[-2000:], flush=True)
                missed.append(f"{name}: failed")
                continue
        print(name, json.dumps(found), flush=True)
        targets = {"rss_mib": TARGETS["rss_mib"]} if name == "cap" else TARGETS
        missed += [f"{name}: {key}" for key, most in targets.items() if found[key] > most]
        missed += ["ejs: replies_per_s"] * (name == "ejs" and found["replies_per_s"] < EJS_REPLIES)
    raise SystemExit(f"missed: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
