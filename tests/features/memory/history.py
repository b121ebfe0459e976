"""A model-written group history, and ways to put lines and digests into a test's bot."""

import json
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from qunyou.chat.types import Line
from qunyou.features.memory.importing import Import, is_running, own_accounts
from qunyou.features.memory.log_files import LogFile
from qunyou.features.memory.query import Query
from tests.harness import group

GROUP = group(1)
MODES = ("search", "time", "episode", "aggregate", "hybrid")
USERS = {"阿青": "21", "老周": "22", "小满": "23", "满满": "23", "小王-北京": "24"}

# (days ago, hour, [speaker: text]); the lines of one talk are a minute apart.
TALKS = [
    (
        40,
        12,
        [
            "满满: 我领养了一只橘猫，取名叫年糕",
            "阿青: 好可爱，几个月大？",
            "满满: 四个月，特别能吃",
        ],
    ),
    (
        12,
        19,
        [
            "老周: 有没有好吃的烤鱼推荐？",
            "阿青: 建设路的江边渔火，老板是重庆人",
            "老周: 记下了",
        ],
    ),
    (
        9,
        10,
        [
            "老周: 周六去爬青云山吧，我来订车",
            "小满: 算我一个",
            "小王-北京: 我要加班，去不了",
        ],
    ),
    (7, 9, ["老周: 青云山下暴雨封路了，改到下周", "阿青: 那只能这样"]),
    (5, 15, ["小王-北京: 新显卡到了，装机折腾一下午", "小王-北京: 显卡驱动又崩了"]),
    (3, 14, ["阿青: 显卡降价了吗", "小王-北京: 显卡退货了，还是用旧的"]),
    (
        1,
        20,
        [
            "老周: 终于登顶青云山，日落绝了",
            "小满: 腿已经不是我的了",
            "阿青: 照片我整理好发相册",
        ],
    ),
]


def rows(chat="group:1"):
    """The history as `memory import` takes it."""
    today = datetime.now(ZoneInfo("Asia/Shanghai")).replace(minute=0, second=0, microsecond=0)
    for days, hour, talk in TALKS:
        for minute, said in enumerate(talk):
            name, text = said.split(": ")
            when = today.replace(hour=hour, minute=minute, tzinfo=None) - timedelta(days=days)
            place = {"chat": chat, "id": f"{days}-{minute}", "time": when.isoformat()}
            yield place | {"user_id": USERS[name], "name": name, "text": text}


def jsonl(items):
    return "".join(json.dumps(item, ensure_ascii=False) + "\n" for item in items)


def add(bot, /, *said, chat=GROUP, ago=0, **fields):
    """Store lines written as `speaker: text`, as the intake would."""
    store, lines = bot.runtime.store, []
    store.chats.put(chat)
    for place, (name, text) in enumerate(item.split(": ", 1) for item in said):
        when = datetime.now().timestamp() - ago + (place - len(said)) / 1000
        lines.append(Line(store.new_id(), chat, when, USERS[name], name, text, **fields))
        store.lines.add(lines[-1])
        store.chats.note_name(chat, USERS[name], name, when)
    return lines


async def bury(bot, chat=GROUP):
    """Push what was said so far out of the prompt's history."""
    add(bot, *(f"老周: 签到 {n}" for n in range(100)), chat=chat)
    await bot.runtime.store.database.flush()


async def digest(bot, answer, chat=GROUP):
    await bot.runtime.store.database.flush()
    bot.model.queue(answer, role="memory")
    await bot.services.memory.digester.digest(chat)


def fact(who, topic, text, *lines):
    return {"facts": [{"who": who, "topic": topic, "text": text, "lines": lines}]}


async def found(bot, *query, chat=GROUP, **fields):
    recalled = await bot.services.memory.recall(chat, Query(*query, **fields))
    return [hit.item.text for hit in recalled.hits]


async def import_lines(config, store, path):
    """A file that says which chats it is from."""
    file = LogFile.at(path, own_accounts(store))
    job = Import(config, store, export=file.is_export, alone=lambda: not is_running(config))
    await job.run(file.lines(config.settings.zone))
    return job.result
