"""Photograph every page of the console, light and dark, wide and narrow, over invented data.

python -m tests.bench.screenshots FOLDER [WORD...]   only pages whose path holds a WORD
"""

import asyncio
import random
import re
import sys
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path

from qunyou.llm.ledger import Heading, Spending, Spent
from qunyou.store.sqlite import upsert
from qunyou.store.tables import activity
from qunyou.testing import ScriptedModel, call, fail, say
from tests.browser import open_tab
from tests.harness import KEY, Bot, configure, group, write

GROUPS = {
    731001: "周末爬山小分队",
    731002: "独立游戏同好会",
    731003: "三号楼邻居群",
    731004: "考研互助",
}
MEMBERS = {"阿澈": 20001, "小满": 20002, "老周": 20003, "柚子": 20004}
LOOKS = {
    "light": ("light", 1360, 860),
    "dark": ("dark", 1360, 860),
    "phone": ("light", 390, 800),
    "phone-dark": ("dark", 390, 800),
}
BOOK = {
    "雾港": "终年起雾的港口小城，靠灯塔和钟声引船入港。",
    "灯塔": "守塔人叫阿槐，每晚点灯三次，从不说起从前的事。",
    "潮汐集市": "只在退潮时开张，用贝壳和故事交换货物。",
}


def doing(function, **arguments):
    return [call("call", function=function, args=arguments) + call("send_message", content="好嘞")]


RECALL = (
    say("问的是之前约好的事，先查一下是谁说的。") + call("query_memory", query="集合 时间"),
    say("查到了时间和地点，照实转告。")
    + call("send_message", content="周六早上七点半，地铁香山站 B 口，记得带头灯～"),
)
TALK = [
    (731002, "柚子", "昨晚那个 Boss 我打了四十遍", None),
    (731002, "阿澈", "yyds 是什么意思", [call("send_message", content="“永远的神”，夸人厉害的")]),
    (731003, "老周", "明天会停水吗", [fail(400, "model is overloaded")]),
    (731004, "柚子", "不用回我，记一下就行", [call("stop_thinking")]),
    (731001, "老周", "周六早上七点半集合，地铁香山站 B 口，都带上头灯", None),
    (731001, "阿澈", "收到，我带两根登山杖，谁没有可以找我", None),
    (731001, "阿澈", "记一下，我对花生过敏", doing("remember", content="对花生过敏", topic="过敏")),
    (
        731001,
        "柚子",
        "周五晚上八点提醒我",
        doing("set_reminder", when="周五20点", text="给头灯充电"),
    ),
    (731001, "小满", "周六几点集合来着？", RECALL),
]


def invent_history(runtime):
    """A month of traffic and spending, for the charts."""
    chance, database = random.Random(7), runtime.store.database
    spending, hours = Spending(database), []
    for back in range(30):
        day = datetime.now(runtime.config.settings.zone) - timedelta(back)
        for rank, number in enumerate(GROUPS, 1):
            pace = chance.uniform(0.7, 1.3) * (1.5 if day.weekday() > 4 else 1) / rank
            heard, said, chat = int(900 * pace), int(70 * pace), group(number).key
            hour = int(time.time() // 3600) - back * 24
            hours.append({"hour": hour, "chat": chat, "heard": heard, "said": said})
            for purpose, share, hit in (
                ("思考", 1.3, 0.8),
                ("记忆", 0.15, 0.2),
                ("判断", 0.2, 0.4),
            ):
                calls = int(said * share)
                read, wrote = calls * 2100, calls * 90
                cached = int(read * hit)
                yuan = ((read - cached) * 2 + cached * 0.2 + wrote * 3) / 1e6
                model = "deepseek-chat" if purpose == "思考" else "qwen-flash"
                heading = Heading(f"{day:%Y-%m-%d}", chat, model, purpose, False)
                spending.add(heading, Spent(calls, 0, read, cached, wrote, yuan))
    database.defer(lambda connection: upsert(connection, activity, hours, add=True))


async def invent(bot):
    configure(bot.data, None, nicknames=["小群"], limits={"daily_yuan": 5}, follow_up_window=0)
    prices = {"input": 2, "cache_hit": 0.2, "output": 3}
    models = [{"model": name, "pricing": prices} for name in ("deepseek-chat", "qwen-flash")]
    provider = {"url": bot.model.url, "api_key": KEY, "models": models}
    write(bot.data / "config/system/provider.yml", {"演示": provider})
    await bot.start()
    invent_history(bot.runtime)
    await bot.runtime.store.database.flush()
    await bot.restart()
    bot.services.skills.create(
        "群规", "新人问群规时看", "# 群规\n\n1. 不发广告\n2. 活动**提前一天**报名"
    )
    entries = [{"key": [key], "comment": key, "content": text} for key, text in BOOK.items()]
    await bot.services.lore.add_book("雾港", {"entries": dict(zip("012", entries, strict=True))})
    rules = "# 报名\n\n活动提前一天报名，雨天取消。\n\n# 装备\n\n夜爬必须带头灯。"
    await bot.services.documents.add("爬山须知.md", rules.encode())
    await bot.services.memory.expressions.add(group(731001), "表示佩服", "不愧是……")
    await bot.services.memory.glossary.put(group(731001), [("收队", "走在队伍最后照应大家的人")])
    for number, name, text, answers in TALK:
        bot.model.queue(*answers or ())
        mention = [bot.qq.at(), " "] if answers else []
        await bot.qq.group(
            number, MEMBERS[name], *mention, text, name=name, group_name=GROUPS[number]
        )
        await bot.idle()


async def try_chat(bot, tab):
    await tab.goto("/webui/sandbox")
    for member, (*_, text, answers) in zip("312", [*TALK[4:6], TALK[-1]], strict=True):
        bot.model.queue(*answers or ())
        await tab.get_by_label("以谁的身份").select_option(member)
        await tab.get_by_label("@ 它").set_checked(bool(answers))
        await tab.get_by_label("消息", exact=True).fill(text)
        await tab.keyboard.press("Enter")
        await tab.locator("#said").get_by_text(text).wait_for()
    await bot.idle()


async def linked_pages(tab):
    """One address for each kind of page."""
    found, waiting = {}, ["/webui/"]
    while waiting:
        address = waiting.pop(0)
        name = re.sub(r"\W+", "-", re.sub(r"\d+", "n", address.partition("?")[0][6:])).strip("-")
        name = name or "overview"
        reply = None if name in found else await tab.request.get(address)
        if reply and "html" in reply.headers["content-type"]:
            found[name] = address
            links = re.findall(r'<a [^>]*href="(/webui/[^"#]*)', await reply.text())
            waiting += [link.replace("&amp;", "&") for link in links]
    return found


async def main(folder, *words):
    with tempfile.TemporaryDirectory() as temporary:
        async with ScriptedModel() as model:
            bot = Bot(Path(temporary), model)
            try:
                await invent(bot)
                async with open_tab(
                    bot.url, reduced_motion="reduce", device_scale_factor=1.5
                ) as tab:
                    await try_chat(bot, tab)
                    await photograph(tab, "/webui/login", Path(folder) / "login")
                    for name, address in (await linked_pages(tab)).items():
                        if not words or any(word in name for word in words):
                            await photograph(tab, address, Path(folder) / name)
            finally:
                await bot.stop()


async def photograph(tab, address, stem):
    await tab.goto(address)
    for look, (scheme, width, height) in LOOKS.items():
        await tab.emulate_media(color_scheme=scheme)
        await tab.set_viewport_size({"width": width, "height": height})
        await tab.screenshot(path=f"{stem}.{look}.png", full_page=True)
    for width in (360, 790, 1030, 1120):
        await tab.set_viewport_size({"width": width, "height": 800})
        if (excess := await tab.evaluate("document.documentElement.scrollWidth") - width) > 0:
            print(f"{address} is {excess}px too wide at {width}px")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
