"""A long story: `python -m tests.bench.story [TURNS]`.

It is played twice with a scripted model: straight, and with retries, turns taken back, saves, other
stories, loads and restarts. Both must end in the same state. A character is billed whole unless the
previous request of its role began with it too, and then as a tenth. The summary is scripted, so
this measures the mechanism and not a model's summaries.
"""

import argparse
import asyncio
import difflib
import json
import os
import random
import re
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from qunyou.testing import ScriptedModel, call
from tests.bench.lore import filler
from tests.features.stories.play import answer, restart, say, set_up, state, summarise
from tests.harness import Bot, configure
from tests.talk import rare

PROMISE = "我答应明年把伞还给你"
PROSE = "雾从河面上漫过来，她把篙往水里一点，船便慢慢离了岸。"
WINDOW = 32


@dataclass
class Played:
    billed: list[float] = field(default_factory=list)
    detours: Counter = field(default_factory=Counter)
    slowest_load: float = 0
    state: dict = field(default_factory=dict)
    prompt: str = ""


def scripted(number):
    """Its changes add up, so a turn that was undone badly shows at the end."""
    said = call("send_message", content=f"第{number}回。{PROSE * 12}")
    steps = rare("set_variable", path="好感", value=number % 3 + 1, add=True)
    if number % 4 == 0:
        steps += rare("update_table", table="背包", values={"名称": f"物{number}"})
    if number % 12 == 0:
        steps += rare("update_table", table="背包", where={"名称": f"物{number - 8}"})
    if number % 5 == 0:
        steps += rare("write_persist", path=f"线索{number % 3}", content=f"第{number}回的线索")
    return steps + said


class Meter:
    def __init__(self, model):
        self._model, self._last = model, {}

    def read(self):
        """What has been billed since the last reading."""
        total = 0
        for asked in self._model.requests:
            text = json.dumps([asked.body.get("tools"), asked.messages], ensure_ascii=False)
            cached = len(os.path.commonprefix([text, self._last.get(asked.role, "")]))  # noqa: RUF071
            total, self._last[asked.role] = total + len(text) - 0.9 * cached, text
        self._model.requests.clear()
        return total


async def play(data, turns, *, history=30, entries=2000, every=0):
    """With `every`, it takes each kind of detour once in that many turns."""
    chance, played = random.Random(1), Played()
    people = [filler(chance) for _ in range(entries)]
    book = [
        {"keys": [name], "content": text, "extensions": {"sticky": 2, "cooldown": 3}}
        for name, _, text, *_ in people
    ]
    async with ScriptedModel() as model:
        model.always(lambda asked: f"{summarise(asked)}\n{PROSE * 30}", role="memory")
        configure(data, model, max_history=history)
        bot, meter = await Bot(data, model).start(), Meter(model)
        try:
            await set_up(bot, entries=book)
            await say(bot, "/agent.new")
            for number in range(1, turns + 1):
                line = PROMISE if number == 5 else f"我们去找{chance.choice(people)[0]}吧"
                if every and number % every == 1:
                    await say(bot, line, answer("岔路", 50))
                    line, played.detours["retry"] = "/agent.retry", played.detours["retry"] + 1
                await say(bot, line, scripted(number))
                played.prompt = _without_clocks(model.asked("think")[-1].text)
                played.billed.append(meter.read())
                if every and number < turns:
                    await _detour(bot, played, number % every, number, history)
            played.state = await state(bot)
        finally:
            await bot.stop()
    return played


async def _detour(bot, played, phase, number, history):
    if phase == 2:
        await say(bot, "走岔路去渡口", answer("岔路", 50))
        await say(bot, "/agent.back")
        played.detours["back"] += 1
    elif phase == 3:
        await say(bot, f"/agent.save 第{number % 7}格")
        for _ in range(history // 2 + 1):
            await say(bot, "我答应走岔路", answer("岔路", 50))
        await say(bot, "/agent.new")
        await say(bot, "另一条岔路", answer("岔路", 50))
        began = time.perf_counter()
        await say(bot, f"/agent.load 第{number % 7}格")
        played.slowest_load = max(played.slowest_load, time.perf_counter() - began)
        played.detours["load"] += 1
    elif phase == 4:
        await restart(bot)
        played.detours["restart"] += 1


def _without_clocks(text):
    return re.sub(r"\d+月\d+日 |\d{4}-\d\d-\d\d( 周.)?|\d\d:\d\d", "", text)


async def main(turns):
    with tempfile.TemporaryDirectory() as folder:
        straight = await play(Path(folder, "straight"), turns)
        winding = await play(Path(folder, "winding"), turns, every=25)
    differing = [part for part in straight.state if straight.state[part] != winding.state[part]]
    early, late = (sum(straight.billed[end - WINDOW : end]) / WINDOW for end in (100, turns))
    print(f"detours: {dict(winding.detours)}; slowest load {winding.slowest_load:.2f} s")
    print(f"parts of the state that differ: {differing or 'none'}")
    print(f"the last prompts are equal: {straight.prompt == winding.prompt}")
    for row in difflib.unified_diff(straight.prompt.split("\n"), winding.prompt.split("\n"), n=1):
        print(f"  {row.rstrip()[:100]}")
    print(f"the promise of turn 5 is in the last prompt: {PROMISE in winding.prompt}")
    print(f"billed characters a turn, over the {WINDOW} turns up to")
    print(f"  turn 100: {early:.0f}\n  turn {turns}: {late:.0f} ({late / early - 1:+.1%})")
    faithful = not differing and straight.prompt == winding.prompt and PROMISE in winding.prompt
    return not faithful or abs(late / early - 1) > 1 / 3


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("turns", type=int, nargs="?", default=500, help="at least 100")
    raise SystemExit(asyncio.run(main(parser.parse_args().turns)))
