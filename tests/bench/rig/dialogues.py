"""What a reply costs when the model and the members are less obliging than in `compare.py`."""

from __future__ import annotations

import argparse
import asyncio
import contextlib
import itertools
import json
import random
import tempfile
from collections import Counter
from collections.abc import AsyncIterator
from pathlib import Path

import launch
from llm import MARKER, Answer, FakeLLM, Json, Policy, default_policy, marker, render
from onebot import FakeQQ, at, text
from scenarios import CACHE_PRICE, CHATTER, USERS


class Talk:
    """The product, a fake model and a fake QQ, with each reply matched to its question."""

    def __init__(self, qq: FakeQQ, llm: FakeLLM) -> None:
        self.qq, self.llm = qq, llm
        self.numbers = itertools.count(1)
        self.replies = self.strays = 0
        self._open: dict[str, asyncio.Event] = {}
        qq.on_sent = self._match

    async def ask(self, group: int, user: int, *, mention: bool = True) -> None:
        tag = marker(next(self.numbers))
        answered = self._open[tag] = asyncio.Event()
        words = (
            (at(self.qq.self_id), text(f" 你觉得呢？{tag}"))
            if mention
            else (text(f"那为什么{tag}"),)
        )
        await self.qq.group_message(group, user, *words)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(answered.wait(), 30)

    async def chatter(self, group: int, user: int) -> None:
        number = next(self.numbers)
        await self.qq.group_message(
            group, user, text(f"{CHATTER[number % len(CHATTER)]} {number:05}")
        )

    def figures(self) -> Json:
        calls, replies = self.llm.calls, self.replies or float("nan")
        billed = sum(call.chars - (1 - CACHE_PRICE) * call.cached_chars for call in calls)
        return {
            "replies": self.replies,
            "lost": len(self._open),
            "stray": self.strays,
            "calls": dict(Counter(call.model for call in calls)),
            "calls_per_reply": round(len(calls) / replies, 2),
            "billed_chars_per_reply": round(billed / replies, 0),
        }

    def _match(self, sent) -> None:
        found = MARKER.search(sent.text)
        if found and found[0] in self._open:
            self.replies += 1
            self._open.pop(found[0]).set()
        else:
            self.strays += 1


@contextlib.asynccontextmanager
async def talking(policy: Policy = default_policy, **settings: object) -> AsyncIterator[Talk]:
    qq, llm, port = FakeQQ(), FakeLLM(policy), launch.free_port()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        async with llm.serve() as base_url:
            launch.configure(folder / "data", base_url, **settings)
            with launch.running(launch.product(folder / "data", "run", "--port", port), folder):
                async with qq.connect(f"ws://127.0.0.1:{port}/onebot/v11/ws", launch.TOKEN):
                    yield Talk(qq, llm)


async def turns(policy: Policy, users: range = USERS) -> Json:
    """The conversation of `compare.py`: 100 turns of four unaddressed lines and a mention."""
    speakers = itertools.cycle(users)
    async with talking(policy) as talk:
        for _ in range(100):
            for _ in range(4):
                await talk.chatter(1, next(speakers))
            await asyncio.sleep(0.1)
            await talk.ask(1, next(speakers))
            await asyncio.sleep(0.1)
        return talk.figures()


def through_reply(request: Json) -> Answer:
    if request.get("tools"):
        return Answer("他在问我的看法。", [("reply", {"guidance": "说说看法"})])
    return default_policy(request)


def with_lookup(request: Json) -> Answer:
    if not request.get("tools"):
        return default_policy(request)
    if request["messages"][-1]["role"] != "tool":
        return Answer("先查一下以前聊过什么。", [("query_memory", {"query": "面馆"})])
    return default_policy(request | {"messages": request["messages"][:-2]})


def honest_judge(request: Json) -> Answer:
    """Says `continue` exactly when the newest line is a follow-up question."""
    newest = render(request).rstrip().rpartition("\n")[2]
    if request["model"] == "gate" and "那为什么" in newest:
        return Answer('{"action":"continue"}')
    return default_policy(request)


async def three_people_at_ease() -> Json:
    """Ten groups of 25 turns. Random speakers, two seconds apart, who talk on after each answer.
    After a fifth of the answers the asker follows up without a mention."""

    async def group(talk: Talk, number: int) -> None:
        dice = random.Random(number)
        for turn in range(25):
            for _ in range(4):
                await talk.chatter(number, dice.choice(USERS[:3]))
                await asyncio.sleep(2)
            await talk.ask(number, asker := dice.choice(USERS[:3]))
            await asyncio.sleep(2)
            if turn % 5 == 2:
                await talk.ask(number, asker, mention=False)
                await asyncio.sleep(2)

    async with talking(honest_judge) as talk:
        await asyncio.gather(*(group(talk, number) for number in range(1, 11)))
        return talk.figures()


async def an_hour_of_chatter() -> Json:
    """1,000 lines in a real hour, with joining in on."""
    async with talking(proactive_chat=True) as talk:
        for line in range(1000):
            await talk.chatter(1, USERS[line % len(USERS)])
            await asyncio.sleep(3.6)
        return {"calls": talk.figures()["calls"]}


SCENARIOS = {
    "reply": lambda: turns(through_reply),
    "lookup": lambda: turns(with_lookup),
    "three": lambda: turns(default_policy, USERS[:3]),
    "three-at-ease": three_people_at_ease,
    "hour": an_hour_of_chatter,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenarios", nargs="*", choices=SCENARIOS, default=[*SCENARIOS][:-1])
    for name in parser.parse_args().scenarios:
        print(name, json.dumps(asyncio.run(SCENARIOS[name]())), flush=True)


if __name__ == "__main__":
    main()
