"""CPU per unaddressed line in a real process, with no plugin and with 50 of 5 commands each."""

import asyncio
import random
import statistics
import tempfile
from pathlib import Path

from qunyou.testing import ScriptedModel
from tests.bench.rig.meter import Meter
from tests.harness import OWNER, Process, configure, write

PLUGINS, COMMANDS, LINES, GROUPS, ROUNDS = 50, 5, 10_000, 200, 5
WORDS = ("今晚", "打团", "有人", "吃饭", "哈哈哈", "加班", "这个", "版本", "太难了", "明天", " ")


def source(number):
    """Every other command is bare, so any line might be one."""
    head = f'from qunyou import FunctionPlugin\nplugin = FunctionPlugin("p{number}")\n'
    return head + "".join(
        f'@plugin.command("命令{number}-{n}", bare={n % 2 == 0})\n'
        f'async def c{n}(count: int = 1): return "好"\n'
        for n in range(COMMANDS)
    )


async def milliseconds_per_line(data, plugins):
    for number in range(plugins):
        write(data / f"plugins/agent/plugins/p{number}.py", source(number))
    async with ScriptedModel() as model:
        configure(data, model)
        async with Process(data) as bot, bot.qq() as qq:
            meter, chance = Meter(bot.process.pid), random.Random(1)

            async def cpu_after(lines):
                for line in range(lines):
                    text = "".join(chance.choices(WORDS, k=6))
                    await qq.group(1 + line % GROUPS, 20001 + line % 37, f"{text}{line}")
                await qq.group(1, OWNER, "/r")  # Its answer shows that all before it was heard.
                await qq.next_sent(timeout=120)
                await meter.settle(60)
                return meter.cpu_s()

            before = await cpu_after(GROUPS * 5)
            spent = await cpu_after(LINES) - before
            for number in range(plugins):
                await qq.group(1, OWNER, f"命令{number}-0")
                assert (await qq.next_sent()).text == "好"
    return spent / LINES * 1000


async def main():
    figures = {0: [], PLUGINS: []}
    for _ in range(ROUNDS):
        for plugins, found in figures.items():
            with tempfile.TemporaryDirectory() as folder:
                found.append(await milliseconds_per_line(Path(folder, "data"), plugins))
    for plugins, found in figures.items():
        print(f"{plugins} plugins, ms a line:", *(f"{one:.3f}" for one in found))
    none, many = map(statistics.median, figures.values())
    print(f"medians {none:.3f} and {many:.3f}: {many / none - 1:+.0%}")


if __name__ == "__main__":
    asyncio.run(main())
