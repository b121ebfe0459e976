"""World books at scale: `python -m tests.bench.lore`.

The book is 60 model-written entries among generated ones that share their surnames, trades and
places. The queries are model-written and model-labelled, after the book. The scoring was tuned on
`queries`, then on those and `second`, which until then was held out. `fresh` was written before the
second round and first run after it. The same kind of model wrote all three, so they are not
independent: 2 of its 120 lines repeat an earlier one, and 20 more come close.
"""

import argparse
import asyncio
import random
import statistics
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from qunyou.config.files import write_json
from qunyou.config.paths import Paths
from tests.features.lore.books import entry, open_lore, situation

DATA = Path(__file__).with_name("data")
SURNAMES = "沈顾苏陆白钱柳朱叶温雷孟赵李王张刘陈杨黄周吴徐孙马胡郭何林罗郑梁谢宋唐韩冯董萧程"
GIVEN = "知长晚清平万如惊无云山海明月秋春文武德安宁远志华英兰玉风雪雨晴微鸿烈青松竹梅江川星辰"
TRADES = "渔夫 船工 捕快 郎中 厨子 账房 镖师 道士 铁匠 戏子 书生 商人 剑客 乞丐 裁缝 木匠 海盗 更夫"
PLACES = "码头 南城 北城 后山 衙门 外海 桥头 酒馆 盐场 船坞 祠堂 渔村 城墙 集市 礁石 巷口"
TRAITS = """
爱喝酒 怕老婆 脸上有疤 欠了很多钱 力气很大 从不说谎 夜里不睡觉 养了一只猫 会弹琴 总穿黑衣服
参加过海战 在大火里失去家人 见过雾里的鬼 喜欢赌钱 做得一手好菜 消息灵通 眼睛不好 想离开这座城
会一点法术 年轻时出过远洋 正在找失踪的弟弟 收藏古刀 说话结巴 每天去海边放灯"""
KINDS = {
    "楼": "酒楼",
    "巷": "巷子",
    "帮": "帮派",
    "珠": "宝珠",
    "刀": "兵器",
    "诀": "武功",
    "节": "节日",
}


def rows(name):
    lines = (DATA / name).read_text(encoding="utf-8").splitlines()
    return [line.split(" | ") for line in lines if not line.startswith("#")]


def filler(chance):
    place, traits = chance.choice(PLACES.split()), chance.sample(TRAITS.split(), 4)
    given = "".join(chance.sample(GIVEN, 2))
    if chance.random() < 0.6:
        name, trade = chance.choice(SURNAMES) + given, chance.choice(TRADES.split())
        about, aliases = f"{place}的{trade}，{traits[0]}", f"{name[0]}{trade},老{name[0]}"
    else:
        suffix = chance.choice(list(KINDS))
        name, aliases = given + suffix, given
        about = f"与{place}有关的{KINDS[suffix]}，传自一个{traits[0]}的人"
    return [name, name, f"{about}。据说{'，'.join(traits[1:])}。", about, aliases]


def harbour(size, *, aliases=True):
    """The written entries come last, where a cut-off by position would lose them."""
    chance, written = random.Random(0), rows("harbour_book.txt")
    made = {}
    while len(made) < size - len(written):
        row = filler(chance)
        made[row[0]] = row
    entries = []
    for title, key, content, about, others in [*made.values(), *written]:
        skill = {"description": about, "triggerWhen": f"对话提到{title}时"}
        skill["aliases"] = others if aliases else ""
        entries.append(entry(key, content, comment=title, skill=skill))
    return {"entries": entries}


async def measure(size, embedding, *, aliases=True):
    with tempfile.TemporaryDirectory() as folder:
        if embedding:
            models = [{"model": embedding[1], "type": "embedding"}]
            write_json(
                Paths(Path(folder)).providers, {"e": {"url": embedding[0], "models": models}}
            )
        async with open_lore(Path(folder)) as rig:
            await rig.lore.add_book("雾港", harbour(size, aliases=aliases))
            books = [rig.lore.files.get("雾港")]
            began = time.perf_counter()
            await rig.lore.shortlist.of(situation(rig, books, "你好"), books, rig.config.settings)
            await asyncio.gather(*rig.jobs._tasks)
            seconds = time.perf_counter() - began
            print(f"{size} entries{', no aliases' * (not aliases)}: indexed in {seconds:.1f} s")
            for queries in ("queries", "second", "fresh"):
                await ask(rig, books, queries)


async def ask(rig, books, queries):
    found, times = defaultdict(list), []
    for kind, title, line in rows(f"harbour_{queries}.txt"):
        now = situation(rig, books, line)
        began = time.perf_counter()
        keyed = (await rig.lore.selector.select(now, ask=False, log=False)).outcome.active
        listed = await rig.lore.shortlist.of(now, books, now.settings)
        times.append(1000 * (time.perf_counter() - began))
        found[kind].append(any(entry.title == title for entry in listed))
        found["keyword scan"].append(any(entry.title == title for entry in keyed))
    hits = sum(sum(found[kind]) for kind in ("nickname", "sound", "paraphrase"))
    kinds = ", ".join(f"{kind} {sum(each)}/{len(each)}" for kind, each in sorted(found.items()))
    median, slow = statistics.median(times), statistics.quantiles(times, n=20)[-1]
    print(f"  {queries}: shortlist {hits}/{len(times)} = {hits / len(times):.1%} ({kinds})")
    print(f"    scan + shortlist: median {median:.1f} ms, p95 {slow:.1f} ms")


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--embedding", nargs=2, metavar=("URL", "MODEL"), help="OpenAI-style")
    embedding = parser.parse_args().embedding
    for size in (300, 1000, 3000):
        await measure(size, embedding)
    if not embedding:
        await measure(3000, None, aliases=False)


if __name__ == "__main__":
    asyncio.run(main())
