"""The model client's own CPU time for a request, and the ledger's queries after a busy year.

python tests/bench/models.py
"""

import asyncio
import itertools
import json
import statistics
import tempfile
import threading
import time
from datetime import date, timedelta
from pathlib import Path

from qunyou.chat.alerts import Alerts
from qunyou.chat.types import Chat
from qunyou.config.current import Config
from qunyou.config.environment import Environment
from qunyou.config.paths import Paths
from qunyou.llm.http import Http
from qunyou.llm.ledger import Heading, Spending, Spent
from qunyou.llm.models import Models
from qunyou.llm.types import Request
from qunyou.store.store import Store
from qunyou.testing.model import ScriptedModel

ROUNDS = 1000
SCHEMA = {"type": "object", "properties": {"content": {"type": "string"}}}
NAMES = ["send_message", *(f"function_{number}" for number in range(10))]
TOOLS = [{"type": "function", "function": {"name": n, "parameters": SCHEMA}} for n in NAMES]
MESSAGES = [{"role": "system", "content": "规则" * 600}]
MESSAGES += [{"role": "user", "content": f"#{number} 今天晚上吃什么好呢"} for number in range(40)]


async def cpu_ms(work):
    """This thread's time only: the server runs on another."""
    await work()
    started = time.thread_time()
    for _ in range(ROUNDS):
        await work()
    return (time.thread_time() - started) * 1000 / ROUNDS


async def measure(server, folder):
    alerts, http = Alerts(), Http()
    config, store = (
        Config(Paths(folder), Environment.of(server.environment)),
        Store(Paths(folder), alerts),
    )
    models = Models(config, store, alerts, http)
    await models.reload()
    request = Request("think", "思考", MESSAGES, Chat("group", "1"), TOOLS)

    async def bare():
        body = {"model": "m", "messages": MESSAGES, "tools": TOOLS}
        data = json.dumps(body, ensure_ascii=False).encode()
        async with http.session.post(f"{server.url}/chat/completions", data=data) as response:
            await response.json()

    floor, whole = await cpu_ms(bare), await cpu_ms(lambda: models.ask(request))
    print(f"41 messages, 11 tools: {whole:.2f} ms of CPU a request; bare aiohttp {floor:.2f} ms")

    spending = Spending(store.database)
    for back in range(365):
        day = str(date.today() - timedelta(back))
        for chat, purpose in itertools.product(range(100), ("思考", "回复", "判断", "记忆整理")):
            spending.add(Heading(day, f"group:{chat}", "m", purpose, False), Spent(5, 0, 9000))
        await store.database.flush()
    for by in ("day", "chat", "model", "purpose"):
        times = []
        for _ in range(9):
            started = time.perf_counter()
            await models.ledger.totals(by, 30)
            times.append((time.perf_counter() - started) * 1000)
        print(f"730,000 calls in 100 chats, 30 days by {by}: {statistics.median(times):.1f} ms")
    await http.close()
    await store.close()


def main():
    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(ScriptedModel().__aenter__())
    threading.Thread(target=loop.run_forever, daemon=True).start()
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(measure(server, Path(folder)))


if __name__ == "__main__":
    main()
