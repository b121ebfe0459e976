"""Running a job of `reading/` in a process of its own, within limits on time and memory.

The limits are watched from here, in the same way on every system.
"""

import asyncio
import contextlib
import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

from qunyou.chat.types import UserError
from qunyou.config.paths import PACKAGE

START = "import sys; sys.path += sys.argv[1:3]; from reading.jobs import main; main(*sys.argv[3:])"
WATCH_SECONDS = 0.05
YIELD_SECONDS, NICENESS = 3, 5
"""A job that takes longer than this gives way to the bot."""
SPARE_SECONDS = 10


class Limits(NamedTuple):
    seconds: float
    megabytes: int


async def run_job(
    job: str, limits: Limits, data: bytes = b"", **arguments: object
) -> dict[str, Any]:
    """Raises `UserError`. However this ends, the process has ended."""
    places = (Path(__file__).parent, PACKAGE.parent)
    given = (*places, job, json.dumps(arguments), limits.seconds + SPARE_SECONDS)
    command, pipe = [sys.executable, "-P", "-c", START, *map(str, given)], subprocess.PIPE
    try:
        process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
    except OSError as error:
        raise UserError(f"没能启动读文件的进程：{error.strerror}") from error
    talking = asyncio.create_task(asyncio.to_thread(process.communicate, data))
    try:
        await _watch(process.pid, talking, limits)
    finally:
        process.kill()
        await asyncio.wait([talking])
    output, _ = talking.result()
    if process.returncode:
        raise UserError("读到一半出错了：文件可能已损坏，或者大得读不了")
    outcome: dict[str, Any] = json.loads(output)
    if "error" in outcome:
        raise UserError(outcome["error"])
    return outcome


async def _watch(pid: int, talking: asyncio.Task[Any], limits: Limits) -> None:
    import psutil

    start, polite = time.monotonic(), False
    while not (await asyncio.wait([talking], timeout=WATCH_SECONDS))[0]:
        if (spent := time.monotonic() - start) > limits.seconds:
            raise UserError(f"读了 {limits.seconds:g} 秒还没有读完，请把它拆成几个文件")
        with contextlib.suppress(psutil.Error):
            family = [psutil.Process(pid)]
            if sys.platform == "win32":  # There a venv's python.exe only starts the real one.
                family += family[0].children()
            if sum(member.memory_info().rss for member in family) > limits.megabytes << 20:
                raise UserError(f"读它要用的内存超过了 {limits.megabytes} MB，请把它拆成几个文件")
            if spent > YIELD_SECONDS and not polite:
                polite = True
                family[-1].nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", NICENESS))
