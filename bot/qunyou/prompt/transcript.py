"""Stored lines as a model reads them. Nobody can forge a line by typing one."""

import re
from collections.abc import Mapping
from datetime import datetime, tzinfo
from functools import lru_cache

from qunyou.chat.types import IMPORTED, Line
from qunyou.prompt.scene import Block, Scene

SELF, LABEL = "你", "聊天记录"
MAX_LINE_CHARS = 1500
MAX_STORY_CHARS = 8000
MAX_QUOTE_CHARS = 120
MAX_NAME_CHARS = 24
TAG_START = re.compile(r"<(?=\s*[/|\w])")
OUR_TAG_START = re.compile(r"<(?=[\s/]*(?:system|tool|function|[|｜]))", re.IGNORECASE)


def as_data(text: str) -> str:
    """Chat text that can neither start a line of its own nor open or close a tag."""
    if text.isprintable() and "<" not in text:
        return text
    return "\n  ".join(TAG_START.sub("＜", text).splitlines())


def as_said(line: Line, text: str) -> str:
    """The bot's line keeps a card's tags, which the model is to go on writing."""
    if line.written is None:
        return as_data(text)
    return "\n  ".join(OUR_TAG_START.sub("＜", text).splitlines())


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
    blocks, last_day, zone, speakers = (
        [],
        "",
        scene.now.tzinfo,
        Speakers(scene.bot_name, scene.players),
    )
    for place, line in enumerate(scene.history, 1):
        day, clock = _day_and_clock(line.time // 60, zone)
        if day != last_day:
            last_day, clock = day, f"{day} {clock}"
        who = SELF if line.bot else speakers[line.user_id, line.name]
        if line.quote_id in places:
            who += f"（回复 #{places[line.quote_id]}）"
        elif line.quote_id is not None:
            who += _quote(scene.quoted.get(line.quote_id), speakers)
        if line.bot and line.verdict not in ("", IMPORTED):
            who += f"（{line.verdict}）"
        places[line.id] = place
        if place <= start or line.text == line.written == "":
            continue
        if line.id not in scene.rewritten:
            text = as_said(line, _cut(line.text, limit))
        elif not (text := _cut(scene.rewritten[line.id], limit)).strip():
            continue
        if as_turns and line.bot and text.strip():
            blocks.append(Block(LABEL, "assistant", text.replace("\n  ", "\n"), False, line.id))
        else:
            blocks.append(Block(LABEL, "user", f"#{place} {clock} {who}: {text}", False, line.id))
    return blocks


class Speakers(dict[tuple[str, str], str]):
    """What to call a (user id, nickname). Later holders of one name are numbered."""

    def __init__(self, bot_name: str, players: Mapping[str, str] | None = None) -> None:
        self._players = players or {}
        self._holders = {SELF: [""], bot_name: [""]}

    def __missing__(self, who: tuple[str, str]) -> str:
        name = as_name(self._players.get(*who))
        ids = self._holders.setdefault(name, [])
        if who[0] not in ids:
            ids.append(who[0])
        rank = ids.index(who[0])
        return self.setdefault(who, f"{name}({rank + 1})" if rank else name)


def _quote(old: Line | None, speakers: Speakers) -> str:
    if not old:
        return "（回复一条看不到的消息）"
    words = " ".join(as_data(_cut(old.text, MAX_QUOTE_CHARS)).replace("」", "").split())
    return f"（回复 {SELF if old.bot else speakers[old.user_id, old.name]}「{words}」）"


@lru_cache(maxsize=1024)
def _day_and_clock(minute: float, zone: tzinfo | None) -> tuple[str, str]:
    when = datetime.fromtimestamp(minute * 60, zone)
    return f"{when.month}月{when.day}日", f"{when.hour:02}:{when.minute:02}"


def _cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}…"
