"""Yesterday in a group."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from qunyou.chat.types import Line
from tests.features.memory.history import GROUP, USERS

TALK = (
    "老周: 周六去爬山吧",
    "小满: 算我一个",
    "阿青: 图书馆周一开门吗",
    "小满: 腿已经不是我的了",
    "老周: 有人有充电宝吗",
)


def at(hour, days=-1):
    today = datetime.now(ZoneInfo("Asia/Shanghai")).replace(hour=0, minute=0, second=0)
    return (today.replace(microsecond=0) + timedelta(days=days, hours=hour)).timestamp()


def talk(bot, *said, hour=20, days=-1, step=1, chat=GROUP, **fields):
    store, lines = bot.runtime.store, []
    store.chats.put(chat)
    for place, (name, text) in enumerate(item.split(": ", 1) for item in said or TALK):
        when = at(hour, days) + place * step
        lines.append(Line(store.new_id(), chat, when, USERS[name], name, text, **fields))
        store.lines.add(lines[-1])
    return lines


def topic(title, *lines, text="说好了"):
    return {"topics": [{"title": title, "text": text, "lines": lines}]}
