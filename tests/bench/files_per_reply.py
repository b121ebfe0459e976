"""The product's files whose code runs, on any thread, between an @ and its saved answer."""

import asyncio
import sys
import tempfile
import threading
from collections import defaultdict
from pathlib import Path

from qunyou.testing import ScriptedModel
from tests.harness import ROOT, Bot, configure, until

PRODUCT = ROOT / "bot" / "qunyou"


async def files_run(data):
    """{file: its functions}. The first replies, which fill caches, are not counted."""
    ran, counting = defaultdict(set), False

    def note(frame, event, _):
        if counting and event == "call":
            ran[frame.f_code.co_filename].add(frame.f_code.co_name)

    threading.setprofile(note)
    async with ScriptedModel() as model:
        configure(data, model)
        bot = await Bot(data, model).start()
        for _ in range(3):
            await bot.ask("你觉得呢")
        sys.setprofile(note)
        counting = True
        await bot.qq.group(1, 20001, bot.qq.at(), " 你觉得呢")
        await until(lambda: len(bot.qq.sent) == 4 and not bot.runtime.agent.busy)
        await bot.runtime.store.database.flush()
        counting = False
        sys.setprofile(None)
        threading.setprofile(None)
        await bot.stop()
    ours = (Path(name) for name in ran if Path(name).is_relative_to(PRODUCT))
    return {f.relative_to(PRODUCT): ran[str(f)] for f in ours if "testing" not in f.parts}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        found = asyncio.run(files_run(Path(folder, "data")))
    for file, functions in sorted(found.items()):
        print(file, *sorted(functions))
    print(len(found), "files")
