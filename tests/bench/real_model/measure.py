"""How a checkout does on a real model, such as the one that serve.sh starts.

python tests/bench/real_model/measure.py eval|judge [--checkout DIR] [--every N] [--skip N]

The bot talks to a scripted model, which passes its requests on. Every answer is printed.
"""

import argparse
import asyncio
import contextlib
import json
import os
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

import aiohttp
import json_repair
import jsonschema
import yaml

from qunyou.testing import FakeQQ, Fault, ScriptedModel, call

BENCH = Path(__file__).resolve().parents[1]
sys.path.append(str(BENCH / "rig"))
import launch  # noqa: E402

SAMPLING = {"temperature": 0, "max_tokens": 80}
PATIENCE = {"model_timeout": 1800, "run_timeout": 3600, "max_thinking_times": 3}
SETTLE_SECONDS = 5
REQUEST_SECONDS = (SETTLE_SECONDS, 10, 2)
"""Until a line's first request, the one after a `wait`, and the run after a second `wait`."""
READING_SECONDS = 1
MARK = re.compile(r"(\[回复[^\]]+\]|@\S+)")


async def complete(url, asked):
    async with (
        aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(), raise_for_status=True) as http,
        http.post(f"{url}/chat/completions", json=asked.body | SAMPLING) as response,
    ):
        return await response.json()


def is_valid_call(asked, message):
    """It holds calls, and each names an offered function with arguments that fit its schema."""
    offered = {tool["function"]["name"]: tool["function"] for tool in asked.body["tools"]}
    calls = [made["function"] for made in message.get("tool_calls") or ()]
    try:
        for made in calls:
            jsonschema.validate(json.loads(made["arguments"]), offered[made["name"]]["parameters"])
    except (KeyError, ValueError, jsonschema.ValidationError):
        return False
    return bool(calls)


async def play_eval_scene(name, url, data, model):
    """Return what `qunyou eval` printed, and each request with its answer, if it waited for it."""
    answers = {}

    async def relay(asked):
        body = await complete(url, asked)
        answers[id(asked)] = body["choices"][0]["message"]
        return Fault(body)

    model.reset()
    model.always(relay, when=lambda _: True)
    command = launch.product(data, "eval", "--only", name)
    process = await asyncio.create_subprocess_exec(
        *command, cwd=data, stdout=asyncio.subprocess.PIPE, stderr=asyncio.subprocess.STDOUT
    )
    printed = (await process.communicate())[0].decode()
    if process.returncode:
        raise SystemExit(printed)
    return printed, [(asked, answers.get(id(asked))) for asked in model.requests]


async def measure_eval(options, data, model):
    """One scene at a time, since in a queue the judge would miss its deadline."""
    file = next(options.checkout.glob("res/**/scenes.yml"))
    marks = []
    for scene in yaml.safe_load(file.read_text("utf-8"))[options.skip :: options.every]:
        printed, exchanges = await play_eval_scene(scene["name"], options.url, data, model)
        if not all(message for _, message in exchanges):
            print("The bot gave up on a request. Again, with that prompt cached.")
            printed, exchanges = await play_eval_scene(scene["name"], options.url, data, model)
        print(printed.partition("\n")[2].partition("得分")[0].strip())
        for asked, message in exchanges:
            print(f"  {asked.role}: {json.dumps(message, ensure_ascii=False)}", flush=True)
            if asked.tools and message:
                step = "later" if asked.results else "first"
                marks.append((f"valid calls, {step} step", is_valid_call(asked, message)))
        passed = f"√ {scene['name']}" in printed
        marks += [("eval", passed), (f"eval, {scene['kind']}", passed)]
    return marks


class Group:
    """Types a case's lines, with their `@name` and `[回复name]`, into a group of its own."""

    def __init__(self, qq, model, number):
        self.qq, self.model, self.number = qq, model, number
        self.ids = {"bot": qq.self_id, "all": "all"}
        self.latest = {}

    async def recount(self, context):
        """A line of the bot's always follows one that mentions it."""
        for speaker, words in context:
            if speaker == "bot":
                self.model.queue(call("send_message", content=words))
        for speaker, words in context:
            if speaker != "bot":
                await self.type(speaker, words)
                continue
            while (sent := await self.qq.next_sent()).group_id != self.number:
                pass
            self.latest["bot"] = sent.id
            await asyncio.sleep(READING_SECONDS)
        if context and context[-1][0] != "bot":
            await asyncio.sleep(SETTLE_SECONDS)

    async def type(self, speaker, words):
        user_id = self.ids.setdefault(speaker, 20000 + len(self.ids))
        parts = [self._part(piece) for piece in MARK.split(words) if piece]
        self.latest[speaker] = await self.qq.group(self.number, user_id, *parts, name=speaker)

    def _part(self, piece):
        if not MARK.fullmatch(piece):
            return piece
        if piece.startswith("@"):
            return self.qq.at(self.ids[piece[1:]])
        return self.qq.quote(self.latest[piece[3:-1]])


async def hesitations(cases, data, model):
    """Yield each case with the requests that its line causes while the judge says `wait`."""
    port = launch.free_port()
    with launch.running(launch.product(data, "run", "--port", port), data):
        async with FakeQQ(f"ws://127.0.0.1:{port}/onebot/v11/ws", launch.TOKEN) as qq:
            for number, case in enumerate(cases, 1000):
                group = Group(qq, model, number)
                await group.recount(case["context"])
                model.reset()
                model.queue({"action": "wait"}, {"action": "wait"}, role="judge")
                await group.type(case["speaker"], case["text"])
                asked = []
                with contextlib.suppress(TimeoutError):
                    for count, seconds in enumerate(REQUEST_SECONDS, 1):
                        asked.append(await model.wait(count, seconds=seconds))
                        if asked[-1].role != "judge":
                            break
                model.reset()
                yield case, asked


async def replay(url, requests):
    """The real judge's verdicts, and whether the bot then answers."""
    verdicts = []
    for asked in requests:
        if asked.role != "judge":
            return verdicts, True
        said = json_repair.loads((await complete(url, asked))["choices"][0]["message"]["content"])
        verdicts.append(said.get("action") if isinstance(said, dict) else None)
        if verdicts[-1] in ("continue", "no_reply"):
            return verdicts, verdicts[-1] == "continue"
        if verdicts[-1] != "wait":
            return verdicts, requests[-1].role != "judge"
    return verdicts, False


async def measure_judge(options, data, model):
    """The judge's requests are replayed, so its deadline plays no part."""
    lines = (BENCH / "data/attention_group.jsonl").read_text("utf-8").splitlines()
    cases = [json.loads(line) for line in lines[options.skip :: options.every]]
    marks = []
    async for case, requests in hesitations(cases, data, model):
        verdicts, answered = await replay(options.url, requests)
        right = answered == (case["expect"] == "answer")
        way = ("settled by code", "settled by one verdict", "settled after a wait")[len(verdicts)]
        marks += [(name, right) for name in (way, "all lines", f"should {case['expect']}")]
        print("√" if right else "×", case["text"], verdicts, flush=True)
    return marks


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("eval", "judge"))
    parser.add_argument("--checkout", type=lambda p: Path(p).resolve(), default=BENCH.parents[1])
    parser.add_argument("--url", default="http://127.0.0.1:8089/v1")
    parser.add_argument("--every", type=int, default=1, help="play every Nth scene")
    parser.add_argument("--skip", type=int, default=0, help="after skipping this many")
    options = parser.parse_args()
    folders = (str(options.checkout / name) for name in ("bot", "webui"))
    os.environ["PYTHONPATH"] = os.pathsep.join(folders)
    measure = measure_eval if options.what == "eval" else measure_judge
    with tempfile.TemporaryDirectory() as folder:
        async with ScriptedModel() as model:
            launch.configure(Path(folder), model.url)
            settings = Path(folder, "config/plugins/agent_config.json")
            settings.write_text(json.dumps(launch.SETTINGS | PATIENCE), "utf-8")
            marks = Counter(await measure(options, Path(folder), model))
    for name in sorted({name for name, _ in marks}):
        print(f"{name}: {marks[name, True]} of {marks[name, True] + marks[name, False]}")


if __name__ == "__main__":
    asyncio.run(main())
