"""The latency of every memory mode and page, in one chat of a million lines.

    python -m tests.bench.memory_latency DIR

The data folder DIR is filled on the first run, which takes some minutes, and used again afterwards.
Its lines are drawn from 30,000 made-up words by Zipf's law. It also gets 30,000 facts, 10,000
episodes and 20,000 terms. A query is two to four words of one of the chat's lines, so common words
occur in queries as often as they do in lines.
"""

import asyncio
import itertools
import json
import random
import statistics
import sys
import time
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from qunyou.features.memory import index
from qunyou.features.memory.hints import hint
from qunyou.features.memory.indexer import add_note
from qunyou.features.memory.notes import Note
from qunyou.features.memory.query import MODES, Query
from qunyou.store.lines import as_lines
from tests.browser import Client
from tests.features.memory.history import import_lines
from tests.harness import Bot, configure, group

LINES, NOTES, TERMS, QUERIES = 1_000_000, 40_000, 20_000, 40
CHAT = group(1)


def zipf(items):
    weights = list(itertools.accumulate(1 / (rank + 3) for rank in range(len(items))))
    return lambda count: random.choices(items, cum_weights=weights, k=count)


def make_rows():
    characters = zipf([chr(0x5000 + n) for n in range(3500)])
    words = zipf(["".join(characters(random.choice((1, 2, 2, 2, 3)))) for _ in range(30_000)])
    users, start = zipf(range(200)), time.time() - 30 * LINES
    for n in range(LINES):
        (user,), endings = users(1), ("", "", "", "的", "了", "，")
        text = "".join(word + random.choice(endings) for word in words(random.randint(2, 12)))
        text += f" order{random.randrange(100)}x{random.randrange(100)}" if n % 50 == 0 else ""
        when = datetime.fromtimestamp(start + 30 * n, UTC).isoformat()
        row = {"chat": CHAT.key, "id": n, "time": when, "user_id": 30000 + user}
        yield json.dumps(row | {"name": f"成员{user}号", "text": text}, ensure_ascii=False) + "\n"


def some_lines(store, count, step=1):
    """Oldest first."""
    aliases = json.dumps([str(n) for n in random.sample(range(0, LINES, step), count)])
    query = "SELECT * FROM lines WHERE chat = ? AND alias IN (SELECT value FROM json_each(?))"
    rows = store.database.peek(lambda c: c.exec_driver_sql(query, (CHAT.key, aliases)).all())
    return sorted(as_lines(rows), key=lambda line: line.time)


async def fill(runtime, memory):
    store, census = runtime.store, await memory.census(CHAT)
    if sum(census.lines.values()) < LINES:
        path = runtime.config.paths.data / "lines.jsonl"
        with path.open("w", encoding="utf-8") as file:
            file.writelines(make_rows())
        await import_lines(runtime.config, store, path)
        path.unlink()

    def add_notes(connection):
        for n, line in enumerate(lines):
            kind, who = ("fact", line.user_id) if n % 4 else ("episode", "")
            said = (line.time, line.text[:2], line.text[:40], who, who)
            add_note(connection, Note(store.new_id(), CHAT.key, kind, *said, lines=(line.id,)))

    if not census.notes:
        lines = some_lines(store, NOTES)
        terms = [(f"{line.text[:4]}{n}", line.text) for n, line in enumerate(lines[:TERMS])]
        await memory.glossary.put(CHAT, terms)
        await store.database.write(add_notes)


def day(line, later=0):
    return f"{datetime.fromtimestamp(line.time + later * 86400, UTC):%Y-%m-%d}"


def words(line):
    return line.text[len(line.text) // 4 :][: 4 + line.id % 6]


QUERY_KINDS = {
    "words": lambda line, mode: Query(words(line), mode),
    "and a person": lambda line, mode: Query(words(line), mode, line.user_id),
    "and a day": lambda line, mode: Query(words(line), mode, "", day(line), day(line, 1)),
    "and since a day": lambda line, mode: Query(words(line), mode, "", day(line)),
    "a person since": lambda line, mode: Query("", mode, line.user_id, day(line)),
    "nothing": lambda line, mode: Query("", mode),
}
PAGES = {
    "memory": lambda line: {},
    "memory?q": lambda line: {"q": words(line), "mode": random.choice([*MODES])},
    "memory/people": lambda line: {},
    "memory/facts": lambda line: {"p": random.randint(1, 500)},
    "memory/facts?user": lambda line: {"user": line.user_id},
    "memory/episodes": lambda line: {"p": random.randint(1, 150)},
    "memory/import": lambda line: {},
    "jargon": lambda line: {"p": random.randint(1, 400)},
    "jargon?q": lambda line: {"q": line.text[:2]},
}


async def measure(name, work, lines):
    waits, spent = [], []
    for line in lines:
        start, cpu = time.perf_counter(), time.process_time()
        await work(line)
        waits.append(time.perf_counter() - start)
        spent.append(time.process_time() - cpu)
    print(f"{name:28} p50 / p95: {spread(waits)} ms; CPU {spread(spent)}", flush=True)


def spread(seconds):
    cuts = statistics.quantiles(seconds, n=20)
    return f"{cuts[9] * 1000:5.1f} / {cuts[18] * 1000:5.1f}"


async def measure_all(bot, web):
    store, memory, settings = bot.runtime.store, bot.services.memory, bot.runtime.config.settings
    lines = some_lines(store, QUERIES)

    async def look(make, mode, line):
        await memory.recall(CHAT, make(line, mode))

    async def identify(line):
        hits = (await memory.recall(CHAT, Query(code := line.text.split()[-1]))).hits
        assert hits[0].item.text.endswith(code)

    async def before_a_run(line):
        list(memory.glossary.in_text(CHAT, line.text))
        store.database.peek(lambda c: hint(c, settings, CHAT, line, lines, [line.id]))

    async def visit(path, query, line):
        page = await web.get(f"/webui/{path.partition('?')[0]}", chat=CHAT.key, **query(line))
        assert page.status == 200

    for mode, (kind, make) in itertools.product(MODES, QUERY_KINDS.items()):
        await measure(f"{mode}: {kind}", partial(look, make, mode), lines)
    await measure("an identifier", identify, some_lines(store, QUERIES, 50))
    await measure("hints and glosses", before_a_run, lines)
    for path, query in PAGES.items():
        await measure(f"/webui/{path}", partial(visit, path, query), lines)


async def main(folder):
    random.seed(1)
    configure(Path(folder), None, daily_backup=False)  # It would count as the lookups' CPU.
    bot = await Bot(Path(folder), None).start(connect=False)
    try:
        await fill(bot.runtime, bot.services.memory)
        for part in bot.runtime.store.database.peek(lambda c: index.partitions_of(c, [CHAT.key])):
            print(f"{part.size:,} {part.kind}")
        random.seed(2)
        async with Client(bot.url) as web:
            await web.login()
            await measure_all(bot, web)
    finally:
        await bot.stop()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
