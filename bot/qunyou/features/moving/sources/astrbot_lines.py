"""AstrBot's two records of what was said: groups' history, and its conversations with a model."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime, tzinfo
from zlib import crc32

from qunyou.agent.belongings import SOMEONE
from qunyou.chat.types import Chat, Line
from qunyou.features.moving.sources.source import Row
from qunyou.features.moving.sources.tables import parsed

MARKS = {"[Image]": "[图片]", "[Record]": "[语音]", "[File]": "[文件]", "[Video]": "[视频]"}
MARKS |= {"[Face]": "[表情]", "image_url": "[图片]", "audio_url": "[语音]"}
REMINDER = re.compile(r"(?s)<system_reminder>.*?</system_reminder>")
CLOCK = re.compile(r"(?m)(?:^|>)Current datetime: (\d{4}-\d\d-\d\d \d\d:\d\d)")
SPEAKER = re.compile(r"<system_reminder>User ID: (\d+), Nickname: ([^\n<]*)")
SUMMARY = ("Our previous history conversation summary:", "Acknowledged the summary of our")
STEP = 0.01


def time_of(stored: str) -> float:
    when = datetime.fromisoformat(stored)
    return (when if when.tzinfo else when.replace(tzinfo=UTC)).timestamp()


def line_of(row: Row, chat: Chat) -> Line:
    said, time = parsed(row["content"]), time_of(row["created_at"])
    text = "".join(
        f"@{part.get('name') or part.get('user_id')} "
        if part["type"] == "at"
        else MARKS.get(part["text"], part["text"])
        for part in said["message"]
        if part["type"] in ("plain", "at")
    )
    user, bot = str(row["sender_id"] or SOMEONE), said["type"] == "bot"
    name = "机器人" if bot else row["sender_name"] or user
    return Line(0, chat, time, user, name, text, bot, f"astrbot:{row['id']}:{time:.0f}")


def turns_of(row: Row, chat: Chat, member: str, zone: tzinfo) -> Iterator[Line]:
    """A turn has no id, and a time or a sender only if AstrBot told them to the model.

    `member` is whose conversation it is, if it is one person's.
    """
    time, seen, minute = time_of(row["created_at"]), Counter[str](), ""
    for turn in parsed(row["content"]) or ():
        if turn.get("role") not in ("user", "assistant"):
            continue
        parts, bot = turn.get("content") or (), turn["role"] == "assistant"
        parts = [{"type": "text", "text": parts}] if isinstance(parts, str) else parts
        whole = "".join(
            p["text"] if p["type"] == "text" else MARKS.get(p["type"], "") for p in parts
        )
        # AstrBot's own come last, after any that a member typed or that the context quotes.
        told = [] if bot else [r for r in REMINDER.findall(whole) if "BEGIN CONTEXT" not in r]
        if told and (clock := CLOCK.search(told[-1])) and clock[1] != minute:
            minute = clock[1]
            time = datetime.fromisoformat(minute).replace(tzinfo=zone).timestamp()
        time += STEP
        if (text := REMINDER.sub("", whole).strip()).startswith(SUMMARY):
            continue
        speaker = SPEAKER.match(told[-1]) if told else None
        user = member or (speaker[1] if speaker else SOMEONE)
        name = speaker[2] if speaker else member or "某位群友"
        mark = f"{row['conversation_id']}:{crc32(ascii((minute, bot, text)).encode()):x}"
        seen[mark] += 1
        user, name = (SOMEONE, "机器人") if bot else (user, name)
        yield Line(0, chat, time, user, name, text, bot, f"astrbot:{mark}:{seen[mark]}")
