"""Stored lines as a model reads them. Nobody can forge a line by typing one."""

import re
from datetime import datetime
from functools import lru_cache

from qunyou.chat.line import Line
from qunyou.prompt.scene import Block, Scene

SELF = "你"
MAX_LINE_CHARS = 1500
MAX_STORY_CHARS = 8000
MAX_QUOTE_CHARS = 120
MAX_NAME_CHARS = 24
TAG_START = re.compile(r"<(?=\s*[/|\w])")


def as_data(text: str) -> str:
    """Chat text that can neither start a line of its own nor open or close a tag."""
    return "\n  ".join(TAG_START.sub("＜", text).splitlines())


@lru_cache(maxsize=512)
def as_name(name: str) -> str:
    """A nickname without the marks that give a transcript its structure."""
    return re.sub(r"[\s:：#<>()（）「」]+", " ", name).strip()[:MAX_NAME_CHARS] or "某人"


def transcribe(scene: Scene, start: int = 0, *, as_turns: bool = False) -> list[Block]:
    """A block for each line from `start` on. A line's text never depends on later lines.

    With `as_turns`, the bot's own lines are bare assistant messages, as Tavern presets expect.
    """
    limit = MAX_STORY_CHARS if scene.roleplay else MAX_LINE_CHARS
    places: dict[int, int] = {}
    holders: dict[str, list[str]] = {SELF: [""], scene.bot_name: [""]}
    blocks, day = [], None

    def speaker(line: Line) -> str:
        if line.bot:
            return SELF
        name = as_name(scene.players.get(line.user_id, line.name))
        ids = holders.setdefault(name, [])
        if line.user_id not in ids:
            ids.append(line.user_id)
        rank = ids.index(line.user_id)
        return f"{name}({rank + 1})" if rank else name

    def quote(line: Line) -> str:
        if line.quote_id is None:
            return ""
        if line.quote_id in places:
            return f"（回复 #{places[line.quote_id]}）"
        if not (old := scene.quoted.get(line.quote_id)):
            return "（回复一条看不到的消息）"
        words = " ".join(as_data(_cut(old.text, MAX_QUOTE_CHARS)).replace("」", "").split())
        return f"（回复 {speaker(old)}「{words}」）"

    for place, line in enumerate(scene.history, 1):
        when = datetime.fromtimestamp(line.time, scene.now.tzinfo)
        clock = f"{when.hour:02}:{when.minute:02}"
        if when.date() != day:
            day, clock = when.date(), f"{when.month}月{when.day}日 {clock}"
        doubt = f"（{line.verdict}）" if line.bot and line.verdict else ""
        head = f"#{place} {clock} {speaker(line)}{quote(line)}{doubt}"
        places[line.id] = place
        if place <= start:
            continue
        text = scene.rewritten.get(line.id)
        text = as_data(_cut(line.text, limit)) if text is None else _cut(text, limit)
        if not text.strip() and line.id in scene.rewritten:
            continue
        if as_turns and line.bot and text.strip():
            blocks.append(Block("聊天记录", "assistant", text.replace("\n  ", "\n"), line=line.id))
        else:
            blocks.append(Block("聊天记录", "user", f"{head}: {text}", line=line.id))
    return blocks


def _cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}…"
