"""Search latency in a store of a million lines, half of them in one chat.

    python tests/bench/memory_latency.py DIR

The store is made in DIR on the first run, which takes some minutes, and used again afterwards.
Its lines are drawn from 30,000 made-up words by Zipf's law. A query is two to four words of one
of the chat's lines, so common words occur in queries as often as they do in lines.
"""

import asyncio
import itertools
import random
import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from qunyou.app import open_runtime
from qunyou.chat.types import Chat, Line
from qunyou.config.environment import Environment
from qunyou.features.memory import FEATURE, index, members
from qunyou.features.memory.hints import hint
from qunyou.features.memory.query import MODES, Query

LINES, CHUNK, QUERIES = 1_000_000, 2000, 200
LARGE = Chat("group", "1")
SMALL = [Chat("group", str(100 + n)) for n in range(100)]


def zipf(items):
    weights = list(itertools.accumulate(1 / (rank + 3) for rank in range(len(items))))
    return lambda count: random.choices(items, cum_weights=weights, k=count)


def make_lines(store, count):
    characters = zipf([chr(0x5000 + n) for n in range(3500)])
    words = zipf(["".join(characters(random.choice((1, 2, 2, 2, 3)))) for _ in range(30_000)])
    users, start = zipf(range(200)), time.time() - 30 * count
    for n in range(count):
        chat, (user,) = LARGE if n % 2 else random.choice(SMALL), users(1)
        parts = (
            word + random.choice(("", "", "", "的", "了", "，"))
            for word in words(random.randint(2, 12))
        )
        yield Line(store.new_id(), chat, start + 30 * n, str(user), f"成员{user}号", "".join(parts))


async def fill(store, count):
    """Return the CPU seconds that the writing took."""
    lines, spent = make_lines(store, count), 0
    while chunk := list(itertools.islice(lines, CHUNK)):
        start = time.process_time()
        await store.database.write(lambda c: store.lines.insert(c, chunk))
        spent += time.process_time() - start
        await store.database.write(lambda c: members.add_old_names(c, chunk))
    return spent


async def indexing_ms(count=20_000):
    spent = []
    for indexed in (False, True):
        with tempfile.TemporaryDirectory() as folder:
            features = [FEATURE] if indexed else []
            async with open_runtime(Path(folder), Environment(), features=features) as runtime:
                spent.append(await fill(runtime.store, count))
    return (spent[1] - spent[0]) / count * 1000


async def measure(store, memory, chat):
    lines = random.sample(store.lines.recent(chat, 5000), QUERIES)
    asked = [(line, line.text[len(line.text) // 4 :][: random.randint(4, 9)]) for line in lines]
    for mode in (*MODES, "hint"):
        waits, work = [], []
        for line, text in asked:
            start, cpu = time.perf_counter(), time.process_time()
            if mode == "hint":
                settings = memory.config.settings
                store.database.peek(partial(hint, settings=settings, asked=line, shown=[line.id]))
            else:
                await memory.recall(chat, Query(text, mode))
            waits.append(time.perf_counter() - start)
            work.append(time.process_time() - cpu)
        print(f"  {mode:9} p50 / p95: {spread(waits)} ms, of which CPU {spread(work)}")


def spread(seconds):
    cuts = statistics.quantiles(seconds, n=20)
    return f"{cuts[9] * 1000:.1f} / {cuts[18] * 1000:.1f}"


async def main(folder):
    random.seed(1)
    print(f"indexing: {await indexing_ms():.3f} ms of CPU a line")
    async with open_runtime(Path(folder), Environment(), features=[FEATURE]) as runtime:
        await measure_all(runtime.store, runtime.service(FEATURE), folder)


async def measure_all(store, memory, folder):
    if not store.lines.recent(LARGE, 1):
        await fill(store, LINES)
    random.seed(2)
    partitions = store.database.peek(
        lambda c: index.partitions_of(c, [x.key for x in (LARGE, *SMALL)])
    )
    sizes = {partition.chat: partition.size for partition in partitions}
    if sum(sizes.values()) != LINES:
        sys.exit(f"The store in {folder} is unfinished: delete it and run again.")
    for chat in (SMALL[50], LARGE):
        print(f"a chat of {sizes[chat.key]:,} lines, in a store of {LINES:,}")
        await measure(store, memory, chat)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
