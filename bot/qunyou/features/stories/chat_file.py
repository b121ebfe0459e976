"""A story as SillyTavern's chat file: JSON Lines, a header and then a message on each."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from typing import Any

from pydantic import Field

from qunyou.chat.types import Line, UserError
from qunyou.config.files import decode, parse_json
from qunyou.config.section import validate
from qunyou.prompt.document import Document

MAX_MESSAGES = 20_000


class Grid(Document):
    columns: list[str] = Field(default_factory=list)
    rows: list[list[str]] = Field(default_factory=list)


class Ours(Document):
    """What Tavern has no place for."""

    notes: dict[str, str] = Field(default_factory=dict)
    tables: dict[str, Grid] = Field(default_factory=dict)
    pinned: list[str] = Field(default_factory=list)


class Metadata(Document):
    variables: dict[str, Any] = Field(default_factory=dict)
    qunyou: Ours = Field(default_factory=Ours)


class Header(Document):
    character_name: str = ""
    chat_metadata: Metadata = Field(default_factory=Metadata)


class Extra(Document):
    memory: str = ""
    """The summary up to this message."""
    display_text: str = ""


class Message(Document):
    name: str = ""
    is_user: bool = False
    is_system: bool = False
    send_date: float | str = ""
    mes: str
    swipe_id: int = 0
    variables: Any = None
    """Tavern Helper keeps a story's variables here, for each swipe."""
    extra: Extra = Field(default_factory=Extra)

    def time(self, zone: tzinfo) -> float | None:
        """Tavern has written milliseconds, `May 6, 2024 7:08pm` and ISO 8601."""
        if isinstance(self.send_date, float):
            return self.send_date / 1000
        for read in (datetime.fromisoformat, lambda x: datetime.strptime(x, "%B %d, %Y %I:%M%p")):
            with suppress(ValueError, OverflowError):
                when = read(self.send_date)
                return when.replace(tzinfo=when.tzinfo or zone).timestamp()
        return None

    @property
    def own_variables(self) -> dict[str, Any]:
        swipes = self.variables if isinstance(self.variables, list) else []
        return next(
            (v for at, v in enumerate(swipes) if at == self.swipe_id and isinstance(v, dict)), {}
        )


def parse(name: str, data: bytes) -> tuple[Header, list[Message]]:
    """Messages that are hidden from the model, and the swipes not chosen, are left out."""
    rows = [*_objects(name, decode(data, name))]
    has_header = rows and "mes" not in rows[0][1]
    header = validate(Header, rows.pop(0)[1], name) if has_header else Header()
    if len(rows) > MAX_MESSAGES:
        raise UserError(f"{name} 有 {len(rows)} 条消息，最多导入 {MAX_MESSAGES} 条")
    messages = [validate(Message, row, f"{name} 第 {number} 行") for number, row in rows]
    if not (messages := [one for one in messages if one.mes.strip() and not one.is_system]):
        raise UserError(f"{name} 里没有消息。需要的是酒馆导出的 JSONL 聊天记录")
    return header, messages


def _objects(name: str, text: str) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            try:
                row = parse_json(line, name)
            except UserError as error:
                cause = re.sub(r"第 1 行", f"第 {number} 行", str(error), count=1)
                raise UserError(f"{cause}。需要的是酒馆导出的 JSONL 聊天记录") from None
            if not isinstance(row, dict):
                raise UserError(f"{name} 第 {number} 行不是一条消息")
            yield number, row


def render(
    character: str, metadata: dict[str, Any], said: list[tuple[str, Line]], memory: dict[int, str]
) -> bytes:
    """`said` is (speaker, line); `memory` is the summary, by the last line that it covers."""
    user = next((name for name, line in said if not line.bot), "User")
    header = {"user_name": user, "character_name": character, "chat_metadata": metadata}
    rows: list[dict[str, Any]] = [header | {"create_date": _date(said[0][1])}]
    for name, line in said:
        extra = {"memory": memory[line.id]} if line.id in memory else {}
        extra |= {"display_text": line.text} if line.written else {}
        row = {"name": name, "is_user": not line.bot, "is_system": False, "send_date": _date(line)}
        rows.append(row | {"mes": line.written or line.text, "extra": extra})
    text = "\n".join(json.dumps(row, ensure_ascii=False) for row in rows)
    return text.encode(errors="backslashreplace")


def _date(line: Line) -> str:
    return datetime.fromtimestamp(line.time, UTC).isoformat(timespec="milliseconds")
