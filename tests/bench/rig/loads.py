"""What one chat, card, file or plugin can do to the bot. `neighbours.py` runs each.

A load prepares the data folder and yields. Once the bot is up, it does its work and yields figures.
It asserts that the work reached the bot, and whatever bound is its own.
"""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import json
import math
import random
import sqlite3
import time
from collections.abc import AsyncIterator, Callable
from datetime import UTC, datetime
from pathlib import Path

import aiohttp

import launch
from llm import Answer, Json, default_policy, render
from onebot import text
from scenarios import CHATTER
from stage import Stage

Load = AsyncIterator[Json]
BUSY, SECONDS = 2, 15
SLOW = "慢慢想"
DOUBLED = "{{setvar::a::灯塔灯塔}}" + "{{setvar::a::{{getvar::a}}{{getvar::a}}}}" * 14
BLOCKING = '''
import sqlite3
import time
from qunyou import FunctionPlugin
plugin = FunctionPlugin("slow")
@plugin.function()
async def nap() -> str:
    """睡一会儿"""
    time.sleep(2)
    return "醒了"
'''
TEMPLATE = """<%_ const mood = getvar('好感', {defaults: 0}) + NUMBER; if (mood > 10) { _%>
第 NUMBER 位守塔人待 <%= userName %> 很亲近。<%_ } else if (matchChatMessages(/雨/)) { _%>
第 NUMBER 位守塔人在躲雨。<%_ } else { _%>
第 NUMBER 位守塔人有些冷淡。<%_ } _%>"""


def word(dice: random.Random, size: int) -> str:
    return "".join(chr(0x4E00 + int(3000 ** dice.random())) for _ in range(size))


def history(stage: Stage, lines: int, chats: int = 1) -> Path:
    dice, path, start = random.Random(1), stage.folder / "lines.jsonl", time.time() - lines * 30
    words = [word(dice, 2) for _ in range(20_000)]
    with path.open("w", encoding="utf-8") as file:
        for n in range(int(lines * stage.scale)):
            when = datetime.fromtimestamp(start + n * 30, UTC).isoformat()
            row = {"chat": f"group:{BUSY + n % chats}", "id": str(n), "time": when}
            said = "".join(words[int(len(words) ** dice.random()) - 1] for _ in range(10))
            row |= {"user_id": str(20001 + n % 50), "name": f"群友{n % 50}", "text": said}
            print(json.dumps(row, ensure_ascii=False), file=file)
    return path


async def keep_asking(stage: Stage, groups: int = 1, pause: float = 0.1, **how: object) -> Json:
    async def member(group: int) -> int:
        answers = 0
        while time.perf_counter() < end:
            answers += await stage.ask(group, **how) < math.inf
            await asyncio.sleep(pause)
        return answers

    end = (start := time.perf_counter()) + SECONDS
    used, said = stage.meter.cpu_s(), stage.said.total()
    answers = sum(await asyncio.gather(*map(member, range(BUSY, BUSY + groups))))
    each = (stage.meter.cpu_s() - used) / (stage.said.total() - said)
    rate = answers / (time.perf_counter() - start)
    return {"replies_per_s": round(rate, 1), "cpu_ms_per_reply": round(each * 1000, 1)}


def think_slowly(stage: Stage, seconds: float) -> list[int]:
    """Requests that hold `SLOW` take that long. The list gathers their sizes."""
    sizes: list[int] = []

    def delay(body: Json) -> float:
        if SLOW not in (prompt := render(body)):
            return 0
        sizes.append(len(prompt))
        return seconds

    stage.llm.delay_s = delay
    return sizes


def watch_for(stage: Stage, words: str) -> list[int]:
    """The list gathers how often each request holds these words."""
    counts: list[int] = []
    stage.llm.delay_s = lambda body: counts.append(render(body).count(words)) or 0
    return counts


async def nothing(stage: Stage) -> Load:
    yield {}
    await asyncio.sleep(SECONDS)
    yield {}


async def burst(stage: Stage) -> Load:
    """200 groups ask at once."""
    think_slowly(stage, 1)
    yield {}
    await asyncio.sleep(SECONDS / 2)
    before = stage.meter.cpu_s()
    waits = await asyncio.gather(
        *(stage.ask(BUSY + n, words=SLOW, patience=60) for n in range(200))
    )
    used = stage.meter.cpu_s() - before
    await asyncio.sleep(SECONDS / 2)
    assert math.inf not in waits
    yield {"last_of_them_s": round(max(waits), 1), "cpu_s": round(used, 2)}


async def cap(stage: Stage) -> Load:
    """The same under a daily cap, which then silences the quiet group too."""
    limit = 100_000
    stage.configure(limits=launch.SETTINGS["limits"] | {"daily_tokens": limit})
    think_slowly(stage, 1)
    yield {}
    await asyncio.gather(*(stage.ask(BUSY + n, words=SLOW, patience=10) for n in range(200)))
    spent, largest = sum(stage.llm.billed), max(stage.llm.billed)
    assert limit - largest <= spent <= limit + largest, (spent, largest)
    yield {"cap": limit, "billed_tokens": spent, "largest_call": largest}


async def recalls(stage: Stage) -> Load:
    """While one question is being answered, another member posts and recalls."""
    calls = think_slowly(stage, 1)
    yield {}
    posted = [await stage.qq.group_message(BUSY, 20002, text(f"看 {n}")) for n in range(10)]
    question = asyncio.create_task(stage.ask(BUSY, words=SLOW))
    while not calls:
        await asyncio.sleep(0.01)
    for n in range(50):
        posted.append(await stage.qq.group_message(BUSY, 20002, text(f"再看 {n}")))
        await asyncio.sleep(0.2)
        await stage.qq.recall(BUSY, 20002, posted.pop(0))
    assert await question < math.inf
    assert 2 <= len(calls) <= 4, calls
    yield {"calls": len(calls)}


def card(description: str) -> Callable[[Stage], Load]:
    async def load(stage: Stage) -> Load:
        content = {"spec": "chara_card_v2", "data": {"name": "守塔人", "description": description}}
        await stage.command("import", stage.write("守塔人.json", content))
        stage.configure(chats={f"group:{BUSY}": {"card": "守塔人"}})
        yield {}
        await keep_asking(stage, patience=0.1)
        assert any("守塔人" in sent.text for sent in stage.qq.sent if sent.user_id == launch.OWNER)
        [(stored,)] = stage.sql("SELECT total(length(value)) FROM chat_values")
        yield {"largest_prompt": max(size for _, size in stage.llm.sizes), "stored_chars": stored}

    return load


async def glossary(stage: Stage) -> Load:
    """20,000 terms are imported on the page, and then matched."""
    dice = random.Random(2)
    sheet = "".join(f"{word(dice, 2)}{word(dice, 2)}{n % 97},意思 {n}\n" for n in range(20_000))
    yield {}
    form = aiohttp.FormData({"_csrf": await stage.log_in(), "chat": f"group:{BUSY}"})
    form.add_field("file", sheet.encode(), filename="黑话.csv")
    (await stage.http.post("/webui/jargon/import", data=form)).raise_for_status()
    glossed = watch_for(stage, "意思 0")
    found = await keep_asking(stage, words=sheet.partition(",")[0])
    [(terms,)] = stage.sql("SELECT count(*) FROM jargon")
    assert terms > 19_000 and any(glossed), terms
    yield found | {"terms": terms}


async def facts(stage: Stage) -> Load:
    """The asker has 5,000 facts, which each run looks up."""
    await stage.command("memory", "import", history(stage, 1000))
    columns = "id, chat, kind, time, topic, text, subject, speaker, origin"
    values = (
        f"?1 + 1e12, 'group:{BUSY}', 'fact', ?1, '事' || ?1, '旧情' || ?1, 20001, 20001, 'digest'"
    )
    stage.sql(f"INSERT INTO memory_notes ({columns}) VALUES ({values})", zip(range(5000)))
    stage.llm.policy = first_calling(
        "query_memory", query="", mode="aggregate", person_name="20001"
    )
    told = watch_for(stage, "旧情")
    yield {}
    found = await keep_asking(stage, words=SLOW)
    assert len({*told} - {0}) > 1, "the lookup added no fact to those of the hint"
    yield found | {"facts_in_a_prompt": max(told)}


def first_calling(function: str, /, **arguments: object) -> Callable[[Json], Answer]:
    def policy(request: Json) -> Answer:
        if not request.get("tools") or SLOW not in render(request):
            return default_policy(request)
        if request["messages"][-1]["role"] != "tool":
            return Answer(None, [(function, arguments)])
        return default_policy(request | {"messages": request["messages"][:-2]})

    return policy


async def plugin(stage: Stage) -> Load:
    """An `async def` that blocks for two seconds."""
    stage.write("data/plugins/agent/plugins/slow.py", BLOCKING)
    stage.llm.policy = first_calling("call", function="nap", args={})
    woken = watch_for(stage, "醒了")
    yield {}
    found = await keep_asking(stage, words=SLOW)
    assert any(woken)
    yield found


async def frames(stage: Stage) -> Load:
    """A message of 30 MB, and a frame that is not JSON, every three seconds."""
    event = stage.qq._store(BUSY, 20001, [text("长" * 5_000_000)])
    frame = json.dumps(event, ensure_ascii=False)
    yield {}
    for _ in range(SECONDS // 3):
        await stage.qq.push_text(frame)
        await stage.qq.push_text("not JSON")
        await asyncio.sleep(3)
    assert any("太大" in sent.text for sent in stage.qq.sent)
    yield {"frame_mb": len(frame.encode()) // 10**6}


async def flood(stage: Stage) -> Load:
    """2,500 lines a second to store and index, over 200 groups."""
    yield {}
    numbers, start = itertools.count(), time.perf_counter()
    for tick in range(SECONDS * 100):
        for n in itertools.islice(numbers, round(25 * stage.scale)):
            line = text(f"{CHATTER[n % len(CHATTER)]} {n}")
            await stage.qq.group_message(BUSY + n % 200, 20001 + n % 50, line)
        await asyncio.sleep(start + tick / 100 - time.perf_counter())
    lines, heard = next(numbers), "SELECT count(*) FROM lines WHERE chat != 'group:1'"
    async with asyncio.timeout(60):
        while stage.sql(heard)[0][0] < lines:
            await asyncio.sleep(1)
    yield {"lines": lines}


async def locked(stage: Stage) -> Load:
    """Another program holds the database's lock."""
    yield {}
    with contextlib.closing(sqlite3.connect(stage.data / "qunyou.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        found = await keep_asking(stage)
    assert any("锁住" in sent.text for sent in stage.qq.sent)
    yield found


async def backlog(stage: Stage) -> Load:
    """200,000 stored lines, and an embedding model that has just been set."""
    await stage.command("memory", "import", history(stage, 200_000))
    stage.configure(model_embedding="embedding")
    yield {}
    await keep_asking(stage, pause=1)
    await asyncio.sleep(SECONDS * 2)
    [(vectors,)] = stage.sql("SELECT count(*) FROM memory_vectors")
    assert vectors > 100, vectors
    yield {"vectors": vectors}


async def import_in_shell(stage: Stage) -> Load:
    """900,000 lines."""
    path = history(stage, 900_000)
    yield {}
    await stage.command("memory", "import", path)
    assert imported(stage) == int(900_000 * stage.scale)
    yield {"lines": imported(stage)}


async def import_on_page(stage: Stage) -> Load:
    """The same, uploaded."""
    path, wanted = history(stage, 900_000), int(900_000 * stage.scale)
    yield {}
    form = aiohttp.FormData({"_csrf": await stage.log_in()})
    with path.open("rb") as file:
        form.add_field("file", file, filename=path.name)
        (await stage.http.post("/webui/memory/import", data=form)).raise_for_status()
    while await asyncio.to_thread(imported, stage) < wanted:
        await asyncio.sleep(3)
    yield {"lines": wanted}


def imported(stage: Stage) -> int:
    return stage.sql(f"SELECT count(*) FROM lines WHERE chat = 'group:{BUSY}'")[0][0]


async def digests(stage: Stage) -> Load:
    """Twenty groups are due for a digest, and the model takes a minute over the first one's."""
    slow = think_slowly(stage, 60)
    yield {}
    for group, n in itertools.product(range(BUSY, BUSY + 20), range(85)):
        line = SLOW if group == BUSY else CHATTER[n % len(CHATTER)]
        await stage.qq.group_message(group, 20001 + n % 5, text(f"{line} {n}"))
        await asyncio.sleep(0.1 * (n == 84))
    await asyncio.sleep(SECONDS * 2)
    calls = sum(model == "memory" for model, _ in stage.llm.sizes)
    assert slow and calls >= 20, calls
    yield {"digest_calls": calls}


async def ejs(stage: Stage) -> Load:
    """Twenty groups ask without a pause. Their book has 30 constant entries that are templates."""
    rows = [{"content": TEMPLATE.replace("NUMBER", str(n)), "constant": True} for n in range(30)]
    await stage.command("import", stage.write("灯塔.json", {"entries": rows}))
    stage.configure(chats={f"group:{BUSY + n}": {"lore_books": ["灯塔"]} for n in range(20)})
    rendered = watch_for(stage, "位守塔人")
    yield {}
    found = await keep_asking(stage, groups=20, pause=0)
    assert {*rendered} == {0, 30}
    yield found


LOADS: dict[str, Callable[[Stage], Load]] = {
    "nothing": nothing,
    "burst": burst,
    "cap": cap,
    "recalls": recalls,
    "macros-stored": card(
        DOUBLED + "".join(f"{{{{setvar::v{n}::{{{{getvar::a}}}}}}}}" for n in range(500))
    ),
    "macros-prompt": card(DOUBLED + "{{getvar::a}}" * 30),
    "glossary": glossary,
    "facts": facts,
    "plugin": plugin,
    "frames": frames,
    "flood": flood,
    "locked": locked,
    "backlog": backlog,
    "import-shell": import_in_shell,
    "import-page": import_on_page,
    "digests": digests,
    "ejs": ejs,
}
