"""How often passages go into a prompt unasked, and what a large document costs.

python -m tests.bench.documents hints SMALL_TALK.jsonl [CORPUS...]   lines of {text}
python -m tests.bench.documents large CORPUS...

A corpus is a folder of Markdown files and questions.jsonl, lines of {query, answers}.
"""

import asyncio
import itertools
import json
import random
import re
import statistics
import sys
import tempfile
import time
from pathlib import Path

from qunyou.app import open_runtime
from qunyou.features import documents
from qunyou.features.documents.answering import note_of
from qunyou.testing import ScriptedModel
from tests.bench.rig.meter import Meter
from tests.browser import Client
from tests.harness import Process, configure, group

OWN = Path(__file__).parent / "data"
LARGE_BYTES = 50_000_000


def rows(file):
    return [*map(json.loads, Path(file).read_text("utf-8").splitlines())]


def spread(seconds):
    cuts = statistics.quantiles(seconds, n=20)
    return f"p50 {cuts[9] * 1e3:.1f}, p95 {cuts[18] * 1e3:.1f}, most {max(seconds) * 1e3:.0f} ms"


async def hints(folder, small_talk, *corpora):
    sets = [("class", [OWN / "class_rules.md"], OWN / "class_questions.jsonl")]
    sets += [(c.name, sorted(c.glob("*.md")), c / "questions.jsonl") for c in map(Path, corpora)]
    for name, files, questions in sets:
        async with open_runtime(folder / name, one_off=True) as runtime:
            service = runtime.service(documents.FEATURE)
            for file in files:
                await service.add(file.name, file.read_bytes())
            asked = [
                (q, note_of([await service.unasked(None, q["query"])])) for q in rows(questions)
            ]
            idle = [bool(await service.unasked(None, row["text"])) for row in rows(small_talk)]
        held = [all(any(s in note for s in part) for part in q["answers"]) for q, note in asked]
        print(
            f"{name}: the prompt has the answer to {statistics.mean(held):.1%} of {len(held)},"
            f" in at most {max(len(note) for _, note in asked)} characters;"
            f" passages go with {statistics.mean(idle):.1%} of {len(idle)} lines of small talk"
        )


def large_text(corpora):
    """The corpora's clauses in ever new orders."""
    source = "\n".join(f.read_text("utf-8") for c in corpora for f in sorted(Path(c).glob("*.md")))
    clauses, chance, text = re.findall(r"[^，。#\n]+[，。]", source), random.Random(1), bytearray()
    while len(text) < LARGE_BYTES:
        title, *body = chance.choices(clauses, k=31)
        text += f"## {title[:8]}\n\n{''.join(body)}\n\n".encode()
    return bytes(text)


async def large(folder, *corpora):
    data, text, ids = folder / "data", large_text(corpora), itertools.count(1)
    async with ScriptedModel() as model:
        configure(data, model)
        async with Process(data) as bot, bot.qq() as qq, Client(bot.url) as web:
            meter, peak, shown = Meter(bot.process.pid), 0, set()

            async def reply():
                nonlocal peak
                start = time.perf_counter()
                await qq.group(1, 2, qq.at(), " 在吗", message_id=next(ids))
                await qq.next_sent()
                seconds, peak = time.perf_counter() - start, max(peak, meter.rss_mib())
                await asyncio.sleep(0.1)
                return seconds

            async def add():
                page = await web.post("/webui/documents/import", file=("大.md", text))
                while page.find(tag="progress"):
                    shown.update(re.findall(r"\d+%", page.text))
                    await asyncio.sleep(1)
                    page = await web.get("/webui/documents")

            await reply()
            print(f"with no documents, after a reply: {meter.rss_mib():.0f} MiB")
            await web.login()
            print("replies before:", spread([await reply() for _ in range(50)][5:]))
            start, adding, during = time.perf_counter(), asyncio.create_task(add()), []
            while not adding.done():
                during.append(await reply())
            await adding
            print("replies while adding:", spread(during))
            print(f"added in {time.perf_counter() - start:.0f} s; {len(shown)} steps were shown")
            print(f"with its child, at most {peak:.0f} MiB; afterwards {meter.rss_mib():.0f}")
            print("replies after:", spread([await reply() for _ in range(50)]))
        async with Process(data) as bot, bot.qq() as qq:
            meter = Meter(bot.process.pid)
            idle, _ = meter.rss_mib(), await reply()
            print(f"after a restart: {idle:.0f} MiB; after a reply: {meter.rss_mib():.0f}")
    async with open_runtime(data, one_off=True) as runtime:
        service, seconds, cpu = runtime.service(documents.FEATURE), [], []
        for row in (row for corpus in corpora for row in rows(Path(corpus, "questions.jsonl"))):
            start, used = time.perf_counter(), time.process_time()
            await service.search(group(1), row["query"], 10)
            seconds.append(time.perf_counter() - start)
            cpu.append(time.process_time() - used)
        print("search, CPU:", spread(cpu))
        print("search:", spread(seconds), f"in {service.library.path.stat().st_size >> 20} MiB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run({"hints": hints, "large": large}[sys.argv[1]](Path(scratch), *sys.argv[2:]))
