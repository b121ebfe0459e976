"""What Markdown pictures, vision and stickers cost: python -m tests.bench.pictures"""

import asyncio
import itertools
import statistics
import tempfile
import time
from pathlib import Path

from qunyou.features import stickers, vision
from qunyou.features.markdown.typesetter import Typesetter
from qunyou.testing import ScriptedModel
from tests.harness import Bot, configure, group

DOCUMENT = (
    "# 方案 🎉\n\n| 地点 | 人均 |\n|-|-|\n" + "| 西湖 | 80 |\n" * 5 + "\n```py\nprint(1)\n```"
)


async def median_ms(work, times):
    spent = []
    for _ in range(times):
        start = time.perf_counter()
        await work()
        spent.append(time.perf_counter() - start)
    return statistics.median(spent) * 1000


async def main(data):
    typesetter, numbers = Typesetter(data), itertools.count()

    async def draw(fresh):
        if fresh:
            typesetter.stop()
        await typesetter.draw(DOCUMENT.replace("80", str(next(numbers))))

    cold, warm = await median_ms(lambda: draw(True), 9), await median_ms(lambda: draw(False), 19)
    typesetter.stop()
    print(f"Markdown to PNG: {cold:.0f} ms the first time, then {warm:.0f} ms")
    for feature in (vision.FEATURE, stickers.FEATURE):
        unused = await prompt_hook_ms(feature, data / feature.name)
        print(f"{feature.name} before a reply, unused: {unused:.3f} ms")


async def prompt_hook_ms(feature, data):
    """Features' hooks follow the core's, so with one feature the last hook is its own."""
    async with ScriptedModel() as model:
        configure(data, model)
        bot = await Bot(data, model).start(features=[feature])
        try:
            for number in range(20):
                await bot.ask(f"这是第 {number} 句")
            turn, *_ = await bot.runtime.agent.preview(group(1))
            spent = await median_ms(lambda: bot.runtime.hooks.prompt[-1](turn), 500)
            assert not bot.runtime.alerts.active
            return spent
        finally:
            await bot.stop()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(Path(folder)))
