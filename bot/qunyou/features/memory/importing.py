"""JSON Lines files: old chat logs of `{chat, id, time, user_id, name, text}`, and queries."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

from sqlalchemy import Connection

from qunyou.chat.types import Chat, Line, UserError
from qunyou.config.blocked import blocked_word
from qunyou.config.current import Config
from qunyou.config.files import json_fault, read_text
from qunyou.features.memory import index, members
from qunyou.features.memory.query import Query, read_mode
from qunyou.features.memory.settings import MemorySettings
from qunyou.store.store import Store
from qunyou.text.tokens import fold

IMPORTED = "导入"
MAX_FILE_BYTES = 300 << 20
MAX_TEXT_CHARS, MAX_FIELD_CHARS = 20_000, 200
CHUNK = 2000


@dataclass
class Imported:
    added: int = 0
    known: int = 0
    withheld: int = 0
    """Lines of members who opted out."""
    problems: list[str] = field(default_factory=list)


def rows_of(path: Path) -> Iterator[tuple[int, str]]:
    """The lines of a file that are not blank, with their numbers."""
    if path.is_file() and path.stat().st_size > MAX_FILE_BYTES:
        raise UserError(f"{path.name} 超过了 {MAX_FILE_BYTES >> 20} MB，请分成几个文件")
    return ((n, row) for n, row in enumerate(read_text(path).split("\n"), 1) if row.strip())


def _fields(row: str) -> dict[str, Any]:
    try:
        value = json.loads(row, strict=False)
    except json.JSONDecodeError as error:
        _, column, cause = json_fault(error)
        if row.strip() in ("[", "{") or row.rstrip().endswith("},"):
            cause = "每行要正好是一个完整的 {…}，外面不加 [ ]，行尾不加逗号"
        raise UserError(f"不是有效的 JSON（第 {column} 列）：{cause}") from None
    except (RecursionError, ValueError):
        raise UserError("嵌套得太深，或者有过长的数字") from None
    if not isinstance(value, dict):
        raise UserError("每一行都应该是一个 {…} 这样的对象")
    return {key.strip().lower(): item for key, item in value.items()}


def _text(fields: dict[str, Any], key: str, limit: int = MAX_FIELD_CHARS) -> str:
    """Empty if the field is missing. A number is as good as its digits."""
    value = fields.get(key)
    if isinstance(value, bool | list | dict):
        raise UserError(f"{key} 应该是文字")
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if len(text := "" if value is None else str(value)) > limit:
        raise UserError(f"{key} 超过了 {limit} 个字")
    return text.encode(errors="replace").decode()


def read_line(row: str, zone: tzinfo) -> Line:
    """A line that has no id of ours yet."""
    fields = _fields(row)
    plain = {key: _text(fields, key).strip() for key in ("chat", "id", "time", "user_id", "name")}
    missing = [key for key, value in plain.items() if not value and key != "name"]
    if missing := missing + ["text"] * (fields.get("text") is None):
        raise UserError(f"缺少 {'、'.join(missing)}")
    typed = fold(plain["time"]).upper().replace("/", "-")
    try:
        when = datetime.fromisoformat(re.sub(r"(?<=[-T ])(?=\d(?:[-T :]|$))", "0", typed))
        time = (when if when.tzinfo else when.replace(tzinfo=zone)).timestamp()
    except (ValueError, OverflowError):
        time = 0
    if not 86400 < time < 1e10:
        raise UserError(f"time“{plain['time']}”不是 2024-05-01T20:00:00 这样的时间")
    chat, user_id = Chat.parse(plain["chat"]), plain["user_id"]
    name, text = plain["name"] or user_id, _text(fields, "text", MAX_TEXT_CHARS)
    return Line(0, chat, time, user_id, name, text, alias=plain["id"], verdict=IMPORTED)


def read_query(row: str) -> tuple[Chat, Query]:
    """A line of `{chat, query}` and any other argument of `query_memory`."""
    fields = _fields(row)
    names = ("chat", "mode", "person_name", "time_start", "time_end", "limit")
    chat, mode, person, start, end, limit = (_text(fields, name).strip() for name in names)
    text = _text(fields, "query", MAX_TEXT_CHARS)
    if not chat or not (text or mode or person or start or end or "query" in fields):
        raise UserError(f"缺少 {'query' if chat else 'chat'}")
    if limit and not limit.isdecimal():
        raise UserError("limit 应该是正整数")
    return Chat.parse(chat), Query(text, read_mode(mode), person, start, end, int(limit or 0))


async def import_lines(
    config: Config[MemorySettings],
    store: Store,
    path: Path,
    *,
    digest: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Imported:
    """Good lines are stored even when others are bad, in short transactions."""
    result, settings = Imported(), config.settings
    lines = _read(path, settings.zone, result)
    opted_out = await store.database.read(members.opted_out)
    wanted = [line for line in lines if (line.chat.key, line.user_id) not in opted_out]
    result.withheld = len(lines) - len(wanted)
    for line in wanted:
        line.id = store.new_id()
        line.hidden = "含有屏蔽词" if blocked_word(settings, line.text) else ""
    for chat in {line.chat for line in wanted}:
        store.chats.put(chat)
    for start in range(0, len(wanted), CHUNK):
        chunk = wanted[start : start + CHUNK]
        added = await store.database.write(partial(_save, store, chunk, digest))
        result.added += added
        result.known += len(chunk) - added
        progress(start + len(chunk), len(wanted))
    await store.database.write(lambda c: members.add_old_names(c, wanted))
    return result


def _read(path: Path, zone: tzinfo, result: Imported) -> list[Line]:
    lines: dict[tuple[Chat, str], Line] = {}
    for number, row in rows_of(path):
        try:
            line = read_line(row, zone)
            first = lines.setdefault((line.chat, line.alias), line)
            if first != line:
                raise UserError(f"id“{line.alias}”在这个会话里已经用过了")
            result.known += first is not line
        except UserError as error:
            result.problems.append(f"第 {number} 行：{error}")
    return sorted(lines.values(), key=lambda line: (line.chat, line.time))


def _save(store: Store, chunk: Sequence[Line], digest: bool, connection: Connection) -> int:
    new: list[Line] = []
    for chat, group in groupby(chunk, lambda line: line.chat):
        lines = {line.alias: line for line in group}
        for old in members.with_aliases(connection, chat, lines):
            # A live message may have the same platform id by chance.
            line = lines.get(old.alias)
            if line and (
                old.verdict == IMPORTED or (old.user_id, old.text) == (line.user_id, line.text)
            ):
                del lines[old.alias]
        new += lines.values()
    store.lines.insert(connection, new)
    if not digest:
        index.set_waiting(connection, [line.id for line in new], False)
    return len(new)
