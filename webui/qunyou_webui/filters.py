"""How templates write times, sizes, chats and Markdown."""

import time
from collections.abc import Callable
from datetime import datetime
from typing import Any

from markupsafe import Markup

from qunyou.agent.runtime import Runtime
from qunyou.chat.types import Chat


def filters(runtime: Runtime) -> dict[str, Callable[..., Any]]:
    def when(moment: float, pattern: str = "") -> str:
        zone = runtime.config.settings.zone
        then, now = datetime.fromtimestamp(moment, zone), datetime.now(zone)
        day = {0: "今天", 1: "昨天", -1: "明天"}.get((now.date() - then.date()).days)
        date = f"{then:%m-%d}" if then.year == now.year else f"{then:%Y-%m-%d}"
        return then.strftime(pattern) if pattern else f"{day or date} {then:%H:%M}"

    def chat_name(chat: Chat | str) -> str:
        if not chat:
            return "不属于会话"
        chat = Chat.parse(chat) if isinstance(chat, str) else chat
        if (known := runtime.store.chats.get(chat)) and known.title:
            return known.title
        place = {"sandbox": "试聊 · ", "terminal": "终端 · "}.get(chat.platform, "")
        return f"{place}{'群' if chat.is_group else '私聊'} {chat.id}"

    plain = (ago, number, yuan, size, markdown)
    return {function.__name__: function for function in (when, chat_name, *plain)}


def ago(moment: float) -> str:
    seconds = time.time() - moment
    for length, unit in ((86400, "天"), (3600, "小时"), (60, "分钟")):
        if abs(seconds) >= length:
            return f"{abs(seconds) // length:.0f} {unit}{'前' if seconds > 0 else '后'}"
    return "刚刚" if seconds >= 0 else "马上"


def number(value: float) -> str:
    for length, unit in ((1e8, "亿"), (1e4, "万")):
        if value >= length:
            return f"{value / length:.1f}".removesuffix(".0") + unit
    return f"{value:,.0f}"


def yuan(value: float) -> str:
    return f"¥{value:.4f}" if 0 < value < 0.01 else f"¥{value:,.2f}"


def size(count: float) -> str:
    for length, unit in ((1 << 30, "GB"), (1 << 20, "MB"), (1 << 10, "KB")):
        if count >= length:
            return f"{count / length:.1f}".removesuffix(".0") + f" {unit}"
    return f"{count:.0f} B"


def markdown(text: str) -> Markup:
    """Raw HTML stays text, script links are dropped, and no picture is fetched."""
    from markdown_it import MarkdownIt

    return Markup(MarkdownIt("js-default").disable("image").render(text))
