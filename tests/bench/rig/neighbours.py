"""What a quiet group waits, and what memory the bot takes, while each of `loads.py` runs.

The quiet group mentions the bot every 100 ms, and its model answers at once. Memory is the RSS of
the bot, its children and an import beside it. They are killed if it passes the cap.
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
from pathlib import Path

import psutil

import launch
from llm import Json
from loads import LOADS
from stage import Stage

QUIET_GROUP = 1
EVERY_S = 0.1
CAP_MIB = 512


async def ask_quietly(stage: Stage, asked: list[asyncio.Task[float]]) -> None:
    for user in itertools.cycle(range(30001, 30051)):
        asked.append(asyncio.create_task(stage.ask(QUIET_GROUP, user)))
        await asyncio.sleep(EVERY_S)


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
    asked: list[asyncio.Task[float]] = []
    peaks: list[float] = []
    async with stage.llm.serve() as stage.model_url:
        launch.configure(stage.data, stage.model_url)
        load = LOADS[name](stage)
        await anext(load)
        with launch.running(launch.product(stage.data, "run", "--port", port), folder):
            async with stage.connected(port), asyncio.TaskGroup() as tasks:
                watching = tasks.create_task(watch_memory(peaks))
                await stage.ask(QUIET_GROUP)
                asking, start = tasks.create_task(ask_quietly(stage, asked)), time.perf_counter()
                found = await anext(load)
                seconds = time.perf_counter() - start
                asking.cancel()
                waits = sorted(await asyncio.gather(*asked))
                watching.cancel()
    return {
        "seconds": round(seconds),
        "asked": len(waits),
        "lost": waits.count(math.inf),
        "p50_ms": round(waits[len(waits) // 2] * 1000, 0),
        "p99_ms": round(waits[math.ceil(len(waits) * 0.99) - 1] * 1000, 0),
        "max_ms": round(waits[-1] * 1000, 0),
        "rss_mib": round(max(peaks)),
        **found,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--loads", nargs="*", choices=LOADS, default=[*LOADS])
    parser.add_argument("--scale", type=float, default=1, help="of the imports' sizes")
    arguments = parser.parse_args()
    for name in arguments.loads:
        with tempfile.TemporaryDirectory() as folder:
            found = asyncio.run(measure(name, Path(folder), arguments.scale))
        print(name, json.dumps(found), flush=True)


if __name__ == "__main__":
    main()
