"""JSON Lines files: old chat logs of `{chat, id, time, user_id, name, text}`, and queries."""

import io
import json
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from datetime import datetime, tzinfo
from functools import partial
from pathlib import Path
from typing import IO, Any

from qunyou.chat.types import IMPORTED, Chat, Line, UserError
from qunyou.config.files import json_fault, read_bytes, streamed
from qunyou.features.memory.query import Query, read_mode
from qunyou.features.memory.staging import Log
from qunyou.text.tokens import fold

MAX_ROW_CHARS, MAX_TEXT_CHARS, MAX_FIELD_CHARS = 500_000, 20_000, 200
KEEP_BAD_BYTES, BAD_BYTE = "surrogateescape", re.compile("[\udc80-\udcff]")
GARBLED = "混有别的编码，或者被截断了"


def opener(path: Path) -> Callable[[], IO[bytes]]:
    if not path.is_file():  # A pipe can be read only once.
        return partial(io.BytesIO, read_bytes(path))

    def open_file() -> IO[bytes]:
        try:
            return path.open("rb")
        except OSError as error:
            raise UserError(f"无法读取 {path}：{error.strerror}") from error

    return open_file


def rows_of(path: Path) -> Iterator[tuple[int, str]]:
    return rows_in(opener(path)(), path.name)


def rows_in(file: IO[bytes], name: str) -> Generator[tuple[int, str], None, None]:
    """The lines that are not blank, with their numbers. An overlong one is cut. Closes the file."""
    with file, streamed(file, name, KEEP_BAD_BYTES) as text:
        read = partial(text.readline, MAX_ROW_CHARS)
        for number, row in enumerate(iter(read, ""), 1):
            rest = row
            while len(rest) == MAX_ROW_CHARS and not rest.endswith("\n"):
                rest = read()
            if row.lstrip("\ufeff").strip():
                yield number, row.removesuffix("\n").lstrip("\ufeff") if rest is row else row


def fields_of(row: str, spell: Callable[[str], str] = str.lower) -> dict[str, Any]:
    if len(row) >= MAX_ROW_CHARS:
        raise UserError(f"超过了 {MAX_ROW_CHARS} 个字：每行要正好是一个完整的 {{…}}")
    if BAD_BYTE.search(row):
        raise UserError(GARBLED)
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
    return {spell(key.strip()): item for key, item in value.items()}


def text_of(fields: dict[str, Any], key: str, limit: int = MAX_FIELD_CHARS) -> str:
    """Empty if the field is missing. A number is as good as its digits."""
    value = fields.get(key)
    if isinstance(value, bool | list | dict):
        raise UserError(f"{key} 应该是文字")
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if len(text := "" if value is None else str(value)) > limit:
        raise UserError(f"{key} 超过了 {limit} 个字")
    return text.encode(errors="replace").decode()


def lines_in(file: IO[bytes], name: str, zone: tzinfo, chat: Chat | None = None) -> Log:
    with closing(rows_in(file, name)) as rows:
        for number, row in rows:
            try:
                yield number, read_line(row, zone, chat)
            except UserError as error:
                yield number, str(error)


def read_line(row: str, zone: tzinfo, only: Chat | None = None) -> Line:
    """A line that has no id of ours yet. `only` is the chat that the owner says it is from."""
    fields = fields_of(row)
    plain = {key: text_of(fields, key).strip() for key in ("chat", "id", "time", "user_id", "name")}
    plain["chat"] = plain["chat"] or (only.key if only else "")
    missing = [key for key, value in plain.items() if not value and key != "name"]
    if missing := missing + ["text"] * (fields.get("text") is None):
        raise UserError(f"缺少 {'、'.join(missing)}")
    time = read_time(plain["time"], zone)
    chat, user_id = Chat.parse(plain["chat"]), plain["user_id"]
    if only and chat != only:
        raise UserError(f"它是 {chat} 的，不是 {only} 的")
    name, text = plain["name"] or user_id, text_of(fields, "text", MAX_TEXT_CHARS)
    return Line(0, chat, time, user_id, name, text, alias=plain["id"], verdict=IMPORTED)


def read_time(text: str, zone: tzinfo) -> float:
    typed = fold(text).upper().replace("/", "-")
    try:
        when = datetime.fromisoformat(re.sub(r"(?<=[-T ])(?=\d(?:[-T :]|$))", "0", typed))
        time = (when if when.tzinfo else when.replace(tzinfo=zone)).timestamp()
    except (ValueError, OverflowError):
        time = 0
    if not 86400 < time < 1e10:
        raise UserError(f"time“{text}”不是 2024-05-01T20:00:00 这样的时间")
    return time


def read_account(text: str) -> str:
    """A QQ or group number as typed, or "" for none."""
    if not re.fullmatch(r"[0-9]{0,18}", number := fold(text).strip()):
        raise UserError(f"“{text}”不是号码，请只写数字")
    return number


def read_speaker(text: str) -> str:
    """A QQ number as typed, or the address or name that an export has in its place."""
    return fold(text).strip() if text.strip().isdecimal() else text.strip()


def read_query(row: str) -> tuple[Chat, Query]:
    """A line of `{chat, query}` and any other argument of `query_memory`."""
    fields = fields_of(row)
    names = ("chat", "mode", "person_name", "time_start", "time_end", "limit")
    chat, mode, person, start, end, limit = (text_of(fields, name).strip() for name in names)
    text = text_of(fields, "query", MAX_TEXT_CHARS)
    if not chat or not (text or mode or person or start or end or "query" in fields):
        raise UserError(f"缺少 {'query' if chat else 'chat'}")
    if limit and not limit.isdecimal():
        raise UserError("limit 应该是正整数")
    return Chat.parse(chat), Query(text, read_mode(mode), person, start, end, int(limit or 0))
