"""Reports on a busy day, a thin one, and one with long names: pictures to look at, and their cost.

    python -m tests.bench.report_pictures FOLDER

The chats and the model's answers are invented.
"""

import asyncio
import random
import re
import sys
import tempfile
import time
from pathlib import Path

from qunyou.chat.types import Line
from qunyou.testing import ScriptedModel
from tests.harness import Bot, configure, group

NAMES = ["阿青", "老周", "小满", "小王-北京", "Momo", "不吃香菜", "橘子汽水", "大壮", "林同学"]
LONG_NAMES = [
    "🌸✨今天也要元气满满地摸鱼的小仙女✨🌸（已黑化）",
    "👨‍👩‍👧‍👦👩🏽‍💻🇨🇳🏳️‍🌈❤️1️⃣" * 3,
    "Wolfeschlegelsteinhausenbergerdorff_the_Third_2024",
    '#panic("x") $a$ *粗* <b>',
    "꧁༺计算机2403班-欧阳娜娜-13号༻꧂",
    "(╯°□°）╯︵ ┻━┻",
]
TOPICS = [
    ("周六爬青云山", "老周提议周六早上七点在地铁口集合，他来订车。六个人报名，下雨就顺延一周。"),
    ("显卡要不要现在买", "小王的新卡驱动老崩，已经退货。大家觉得等到双十一再说，二手的别碰。"),
    ("年糕又胖了", "小满的橘猫称出十一斤，医生让减肥，群里推荐了两款自动喂食器。"),
    ("建设路的烤鱼", "阿青说江边渔火换了老板，味道没变，但是晚上要排四十分钟。"),
    ("新版本的副本", "第三关的机制终于摸清了：先打左边的柱子。约好明晚九点再开一次。"),
    ("租房合同的坑", "林同学的房东想提前涨租，大壮提醒先看合同第七条，聊天记录要留好。"),
]
QUOTES = ["我不是在摸鱼，我是在给鱼做心理疏导 🐟", "减肥这件事，猫和我总得有一个成功吧"]
QUESTION = "有人知道市图书馆周一开不开门吗？官网 https://library.example.org/opening-hours 打不开"
HOURLY = [3, 1, 0, 0, 0, 0, 1, 3, 6, 8, 9, 10, 16, 11, 7, 8, 9, 10, 13, 15, 20, 26, 19, 9]


def fill(bot, chat, title, names, count):
    store, chance = bot.runtime.store, random.Random(count)
    store.chats.put(chat, title=title)
    now, zone = time.time(), 8 * 3600
    midnight = (now + zone) // 86400 * 86400 - zone - 86400
    hours = chance.choices(range(24), HOURLY, k=count)
    for n, when in enumerate(sorted(midnight + (h + chance.random()) * 3600 for h in hours)):
        user = chance.choices(range(len(names)), range(len(names), 0, -1))[0]
        special = {1: QUOTES[0], 2: QUOTES[1], 3: QUESTION} if count > 50 else {}
        text = special.get(n, f"随口说的第 {n} 句话，不长也不短")
        store.lines.add(Line(store.new_id(), chat, when, str(user + 100), names[user], text))


def answering(topics):
    def answer(asked):
        count = len(re.findall(r"(?m)^\d+ ", asked.messages[-1]["content"]))
        starts = (count // 8, count * 2 // 3)
        return {
            "topics": [
                {"title": title, "text": text, "lines": [*range(start, start + 6)]}
                for start, (title, text) in zip(starts, topics, strict=False)
            ],
            "questions": [{"text": QUESTION}],
            "quotes": [{"text": quote} for quote in QUOTES],
        }

    return answer


async def photograph(bot, folder):
    days = {
        "busy": ("周末去哪儿玩", NAMES, 5000, TOPICS),
        "thin": ("读书会", NAMES[:2], 21, TOPICS[:1]),
        "names": ("🎮" + "这是一个名字特别特别长的游戏开黑交流群" * 2, LONG_NAMES, 200, TOPICS[4:]),
    }
    for number, (name, (title, names, count, topics)) in enumerate(days.items(), 1):
        fill(bot, group(number), title, names, count)
        await bot.runtime.store.database.flush()
        bot.model.reset()
        pairs = (topics[at : at + 2] for at in range(0, len(topics), 2))
        bot.model.queue(*map(answering, pairs), role="memory")
        began = time.monotonic()
        await bot.services.report.on_request.preview(group(number), "昨天")
        report, calls = bot.services.report.on_request.previewed, bot.model.asked("memory")
        (folder / f"{name}.png").write_bytes(report.picture or b"")
        (folder / f"{name}.txt").write_text(report.text, "utf-8")
        print(
            f"{name}: {count} lines, {len(calls)} calls,",
            f"{sum(len(call.text) for call in calls)} characters sent,",
            f"{time.monotonic() - began:.1f} s, {len(report.picture or b'') >> 10} KiB",
            *report.troubles,
        )


async def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as temporary:
        async with ScriptedModel() as model:
            configure(data := Path(temporary) / "data", model, memory_digest=False)
            bot = await Bot(data, model).start()
            try:
                await photograph(bot, folder)
            finally:
                await bot.stop()


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1])))
