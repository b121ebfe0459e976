"""Time every linked page of the console over a million lines and 100,000 runs.

    python -m tests.bench.pages [FOLDER]

Fifty groups have talked for a year. FOLDER keeps the database for the next time. The status is 1
if a page's median is over 200 ms; the first request, which compiles its template, is shown apart.
"""

import asyncio
import random
import re
import statistics
import sys
import tempfile
import time
from datetime import datetime
from functools import partial
from pathlib import Path

from qunyou.chat.types import Line
from qunyou.llm.ledger import Heading, Spending, Spent
from qunyou.store.runs import Run
from qunyou.testing import ScriptedModel
from tests.browser import Client
from tests.harness import Bot, configure, group

LINES, RUNS, GROUPS, DAYS = 1_000_000, 100_000, 50, 365
BATCH, REPEATS, LIMIT_MS = 10_000, 5, 200
WORDS = "今天 周末 爬山 火锅 电影 加班 游戏 考试 下雨 猫 真的 好像 不错 哈哈 一起 什么".split()  # noqa: SIM905


def invent_run(run_id, trigger, history):
    pieces = [
        {"label": "人设", "role": "system", "text": "你是群里的一员。" * 100, "fixed": True},
        {"label": "聊天记录", "role": "user", "lines": [line.id for line in history]},
    ]
    run = Run(run_id, trigger.chat, trigger.time, "reply", "@ 了它", "replied", 1.5, 2000, 0.002)
    run.triggers, run.since, trigger.run_id = [trigger.id], history[0].time, run_id
    run.events = [
        {"at": 0, "kind": "request", "label": "思考", "pieces": pieces},
        {"at": 1, "kind": "answer", "label": "chat", "text": "直接回答。"},
        {"at": 1.5, "kind": "call", "label": "send_message", "text": trigger.text},
    ]
    return run


async def fill(store):
    chance, began = random.Random(1), time.time() - DAYS * 86400
    chats, spending = [group(1000 + n) for n in range(GROUPS)], Spending(store.database)
    for chat in chats:
        store.chats.put(chat, title=f"第 {chat.id} 群")
    for start in range(0, LINES, BATCH):
        lines = []
        for n in range(start, start + BATCH):
            when, user = began + n / LINES * DAYS * 86400, str(chance.randrange(200))
            text = "".join(chance.choices(WORDS, k=6))
            lines.append(
                Line(store.new_id(), chance.choice(chats), when, user, f"群友{user}", text)
            )
        for n in range(0, BATCH, LINES // RUNS):
            store.runs.add(
                run := invent_run(store.new_id(), lines[n], lines[max(0, n - 30) : n + 1])
            )
            day, purpose = f"{datetime.fromtimestamp(run.time):%F}", chance.choice(("思考", "记忆"))
            heading = Heading(day, run.chat.key, "chat", purpose, False)
            spending.add(heading, Spent(1, 0, 1900, 1500, 100, run.yuan))
        await store.database.write(partial(store.lines.insert, new=lines))


async def measure(web):
    """Follow one link of each kind; yield its first time, median and median processor time."""
    seen = set()
    waiting = ["/webui/", "/webui/?days=30", "/webui/runs?outcome=failed&chat=group:1000"]
    waiting += ["/webui/runs?outcome=failed", "/webui/memory?chat=group:1000&q=周末爬山"]
    while waiting:
        address = waiting.pop(0)
        kind = re.sub(r"\d+|=[^&]*", "", address)
        if kind in seen or re.search("download|export", address):
            continue
        seen.add(kind)
        walls, processors = [], []
        for _ in range(1 + REPEATS):
            wall, processor = time.perf_counter(), time.process_time()
            reply = await web.request("GET", address)
            walls.append((time.perf_counter() - wall) * 1000)
            processors.append((time.process_time() - processor) * 1000)
            assert reply.status == 200, address
        if "html" in reply.headers["content-type"]:
            links = (tag["href"].partition("#")[0] for tag in reply.find(tag="a"))
            waiting += [link for link in links if link.startswith("/webui/")]
            yield address, walls[0], statistics.median(walls[1:]), statistics.median(processors[1:])


async def main(data):
    async with ScriptedModel() as model:
        configure(data, model, run_retention=RUNS, memory_digest=False)
        bot, slowest = await Bot(data, model).start(), 0
        try:
            if not bot.runtime.store.chats.all():
                await fill(bot.runtime.store)
                await bot.restart()
            async with Client(bot.url) as web:
                await web.login()
                print("first  median     cpu  (ms)")
                async for address, first, median, processor in measure(web):
                    print(f"{first:5.0f}  {median:6.0f}  {processor:6.0f}  {address}", flush=True)
                    slowest = max(slowest, median)
        finally:
            await bot.stop()
    print(f"slowest median: {slowest:.0f} ms")
    return slowest > LIMIT_MS


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(asyncio.run(main(Path(sys.argv[1] if sys.argv[1:] else temporary))))
