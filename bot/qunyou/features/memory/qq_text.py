"""The text that QQ's desktop client exports. It names no chat by number, and no message by id."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import tzinfo

from qunyou.chat.types import Chat, Line, UserError
from qunyou.features.memory.rows import (
    BAD_BYTE,
    GARBLED,
    MAX_FIELD_CHARS,
    MAX_TEXT_CHARS,
    read_time,
)
from qunyou.features.memory.staging import Log

Rows = Iterable[tuple[int, str]]
"""Numbered lines, the blank ones left out."""

HEADING = re.compile(
    r"\s*(\d{4})[-/.](\d\d?)[-/.](\d\d?)\s+(?P<before>[上下]午)?\s*(\d\d?):(\d\d):(\d\d)"
    r"(?:\s+(?P<after>[AP]M)(?=\s))?(?:\s+(?P<sender>.*))?"
)
SENDER = re.compile(r"(?:【[^】]*】)?(.*?)(?:\((\d+)\)|<([^<>]+@[^<>]+)>)?")
RULE = re.compile(r"={20,}")
LABEL = re.compile(r"消息(分组|对象)[:：](.*)")
PREFACE = "消息记录（此消息记录为文本格式"
NOTICES = ("10000", "1000000")


def recognises(head: str) -> bool:
    return PREFACE in head or any(HEADING.fullmatch(row) for row in head.splitlines())


def titles(rows: Rows) -> list[str]:
    """Of the chats that have any text. That of a file with no header is empty."""
    return list(dict.fromkeys(title for title, _, _ in _titled(rows)))


def lines_in(rows: Rows, title: str, chat: Chat, zone: tzinfo) -> Log:
    """A line's id is made of what it is, so that every export gives it the same."""
    alike, moment = Counter[str](), ""
    for number, heading, text in _messages(row[1:] for row in _titled(rows) if row[0] == title):
        if not heading:
            yield number, "这段文字前面没有“时间 发言人”那一行"
            continue
        sender = SENDER.fullmatch(_legible(heading["sender"] or "")[: 2 * MAX_FIELD_CHARS])
        name, account, address = sender.groups() if sender else ("", "", "")
        user_id = account or address or name.strip()
        if not chat.is_group and user_id == title:
            user_id = chat.id
        if not text or account in NOTICES:
            continue
        if BAD_BYTE.search(text):
            yield number, GARBLED
            continue
        try:
            time = read_time(when := _time(heading), zone)
        except UserError as error:
            yield number, str(error)
            continue
        if not user_id or len(text) > MAX_TEXT_CHARS:
            yield number, f"超过了 {MAX_TEXT_CHARS} 个字" if user_id else "没有发言人"
            continue
        if moment != when:
            alike, moment = Counter(), when
        facts = f"{moment}\0{user_id}\0{''.join(text.split())}"
        mark = hashlib.blake2b(facts.encode(), digest_size=8).hexdigest()
        alike[mark] += 1
        alias = f"txt:{mark}:{alike[mark]}"
        yield number, Line(0, chat, time, user_id, name.strip() or user_id, text, alias=alias)


def _titled(rows: Rows) -> Iterator[tuple[str, int, str]]:
    """The rows that are no part of a chat's header, each with that chat's title."""
    title, ruled, seen = "", False, Counter[str]()
    for number, row in rows:
        if label := ruled and LABEL.fullmatch(row.strip()):
            if label[1] == "对象":
                seen[title := _legible(label[2])] += 1
                title += f"（{seen[title]}）" * (seen[title] > 1)
        elif not RULE.fullmatch(row.strip()) and not row.lstrip().startswith(PREFACE):
            yield title, number, row
        ruled = bool(RULE.fullmatch(row.strip()))


def _messages(rows: Rows) -> Iterator[tuple[int, re.Match[str] | None, str]]:
    """A heading follows a blank row. Any other like it is part of a log that someone pasted."""
    heading: re.Match[str] | None = None
    start, last, text = 0, 0, ""
    for number, row in rows:
        found, spaced = HEADING.fullmatch(row), number > last + 1
        if found and (spaced or not heading):
            if start:
                yield start, heading, text.strip()
            start, heading, text = number, found, ""
        elif len(text) <= 2 * MAX_TEXT_CHARS:
            start, text = start or number, text + "\n" * (1 + spaced) + row.rstrip()
        last = number
    if start:
        yield start, heading, text.strip()


def _legible(name: str) -> str:
    return BAD_BYTE.sub("", name).strip()


def _time(heading: re.Match[str]) -> str:
    year, month, day, hour, minute, second = map(int, heading.group(1, 2, 3, 5, 6, 7))
    if half := heading["before"] or heading["after"]:
        hour = hour % 12 + 12 * (half in ("下午", "PM"))
    return f"{year}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}"
