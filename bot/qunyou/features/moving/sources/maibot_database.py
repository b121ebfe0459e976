"""What MaiBot heard and learned. Tables and columns are taken as found, under either name."""

import re
from collections.abc import Iterator
from datetime import datetime
from itertools import chain
from pathlib import Path, PureWindowsPath
from typing import Any
from zlib import crc32

from qunyou.agent.belongings import Expression, Jargon, Recollection, StickerFile
from qunyou.chat.types import Chat, Line, UserError
from qunyou.features.moving.sources.source import (
    OTHER_PLATFORM,
    LooseFact,
    Row,
    Source,
    content,
)
from qunyou.features.moving.sources.tables import parsed, rows_in, tables_in

NO_CHAT = "没有记下属于哪个会话"
MARKS = (
    (re.compile(r"(?s)^\[回复(?:<.*?\]，说：|<[^<>]*>.*?\]|了.*?的消息.*?\])\s*"), ""),
    (re.compile(r"@<([^<>]*):\d+>"), r"@\1"),
    (re.compile(r"\[picid:[^][]*\]"), "[图片]"),
)


class Database:
    def __init__(self, source: Source, data: Path, account: str) -> None:
        self._source, self._data, self._accounts = source, data, {account}
        self._file = data / "MaiBot.db"
        self._tables: set[str] = set()
        with source.reading("消息和记忆", self._file.name):
            self._tables = tables_in(self._file)
        rows = self._rows("chat_sessions", "chat_streams")
        self._chats = dict(source.each("会话", rows, self._session))
        self._people: dict[str, str] = {}

    def lines(self) -> Iterator[Line]:
        return self._source.each("消息", self._rows("mai_messages", "messages"), self._line)

    def learned(self) -> Iterator[object]:
        each, rows = self._source.each, self._rows
        yield from each("黑话", rows("jargons", "jargon"), self._jargon)
        yield from each("关于人的记忆", rows("person_info"), self._person)
        yield from each("事件", rows("chat_history"), self._episode)
        yield from each("概念记忆", rows("graph_nodes"), _homeless)
        store = self._data / "a-memorix" / "metadata" / "metadata.db"
        yield from each("事件", rows_in(store, "episodes"), self._episode)
        for table in ("paragraphs", "fact_claims", "person_profile_overrides"):
            yield from each("长期记忆", rows_in(store, table), self._memory)
        spoken = each("说话方式", rows("expressions", "expression"), self._expression)
        yield from (one for _, one in sorted(spoken, key=lambda pair: -pair[0]))
        stickers = chain(rows("emoji"), (r for r in rows("images") if _is_sticker(r)))
        yield from each("表情包", stickers, self._sticker)

    def _rows(self, *tables: str) -> Iterator[Row]:
        """Of the first that is there."""
        table = next((table for table in tables if table in self._tables), None)
        return rows_in(self._file, table) if table else iter(())

    def _session(self, row: Row) -> Iterator[tuple[str, Chat]]:
        if row["platform"] == "qq":
            group = row["group_id"]
            chat = Chat("group", str(group)) if group else Chat("private", str(row["user_id"]))
            self._source.titles[chat] = str(
                row.get("group_name" if group else "user_nickname") or ""
            )
            self._accounts.add(str(row.get("account_id")))
            yield row.get("session_id") or row["stream_id"], chat

    def _chat(self, key: str) -> Chat:
        if key not in self._chats:
            raise UserError(OTHER_PLATFORM if key else NO_CHAT)
        return self._chats[key]

    def _line(self, row: Row) -> Iterator[Line]:
        if row.get("is_command") or row.get("is_notify"):
            raise UserError("是命令或通知")
        key, group = (
            _either(row, "session_id", "chat_id"),
            _either(row, "group_id", "chat_info_group_id"),
        )
        if (
            key not in self._chats
            and group
            and _either(row, "platform", "chat_info_platform") == "qq"
        ):
            self._chats[key] = Chat("group", str(group))
        chat, text = self._chat(key), _either(row, "processed_plain_text", "display_message") or ""
        for mark, plain in MARKS:
            text = mark.sub(plain, text)
        time, user = _time(_either(row, "timestamp", "time")), str(row["user_id"])
        name = _either(row, "user_cardname", "user_nickname") or user
        alias = f"maibot:{row['message_id']}:{crc32(f'{time:.3f} {user}'.encode()):x}"
        yield Line(0, chat, time, user, str(name), text, user in self._accounts, alias)

    def _jargon(self, row: Row) -> Iterator[Jargon]:
        manual = row.get("created_by") == "MANUAL"
        word, meaning = row["content"].strip(), " ".join((row["meaning"] or "").split())
        if not (word and meaning and (manual or row["is_jargon"])):
            raise UserError("MaiBot 还没确认它是黑话")
        where = _either(row, "session_id_dict", "chat_id") or ""
        keys = parsed(where) if where.startswith(("[", "{")) else [where] * bool(where)
        if manual and (row["is_global"] or not keys):
            yield Jargon(None, word, meaning, "owner")
            return
        keys = [key[0] if isinstance(key, list) else key for key in keys]
        if not (chats := [self._chats[key] for key in keys if key in self._chats]):
            raise UserError(NO_CHAT)
        yield from (Jargon(chat, word, meaning, "owner" if manual else "learned") for chat in chats)

    def _person(self, row: Row) -> Iterator[LooseFact]:
        if row["platform"] == "qq":
            user = self._people[row["person_id"]] = str(row["user_id"])
            for point in filter(None, parsed(row.get("memory_points")) or ()):
                parts = re.fullmatch(r"(?s)[^:]*:(.*):[\d.]+", point)
                yield LooseFact(user, parts[1] if parts else point)

    def _episode(self, row: Row) -> Iterator[Recollection]:
        chat = self._chat(row.get("chat_id") or row["source"].partition("chat_summary:")[2])
        start = _time(_either(row, "start_time", "event_time_start", "created_at"))
        end = _time(_either(row, "end_time", "event_time_end") or start)
        text, title = _either(row, "summary", "content"), _either(row, "theme", "title") or "往事"
        yield Recollection(chat, text.strip(), start, end, title)

    def _memory(self, row: Row) -> Iterator[object]:
        """A paragraph, a claim or a profile of A_memorix."""
        if row.get("is_deleted") or row.get("status", "active") != "active":
            return
        kind, _, key = (row.get("source") or "").partition(":")
        if "content" not in row:
            kind, key = row.get("scope_type", "person"), _either(row, "scope_id", "person_id")
        text = _either(row, "content", "value_text", "override_text")
        if kind in ("chat", "chat_summary"):
            yield from self._episode(row | {"chat_id": key, "content": text})
        elif kind in ("person", "person_fact") and key in self._people:
            yield LooseFact(self._people[key], text.strip())
        else:
            raise UserError(NO_CHAT)

    def _expression(self, row: Row) -> Iterator[tuple[float, Expression]]:
        """With how often it was used."""
        chat = self._chat(_either(row, "session_id", "chat_id"))
        old = Expression(chat, row["situation"].strip(), row["style"].strip(), "learned")
        if row.get("rejected"):
            old = old._replace(status="rejected")
        elif row.get("checked") and str(row.get("modified_by")).upper() == "USER":
            old = old._replace(status="owner")
        yield float(row["count"] or 0), old

    def _sticker(self, row: Row) -> Iterator[StickerFile]:
        """Its path may be another machine's."""
        if row["is_registered"] and not row["is_banned"]:
            name = PureWindowsPath(row["full_path"]).name
            files = (self._data / folder / name for folder in ("emoji_registed", "emoji"))
            if not (file := next((file for file in files if file.is_file()), None)):
                raise UserError("找不到图片文件")
            yield StickerFile(name, _either(row, "emotion", "description") or "", content(file))


def _either(row: Row, *columns: str) -> Any:
    for column in columns:
        if value := row.get(column):
            return value
    return None


def _time(stored: Any) -> float:
    """Seconds, or from 1.0 this machine's local time."""
    return datetime.fromisoformat(stored).timestamp() if isinstance(stored, str) else float(stored)


def _is_sticker(row: Row) -> bool:
    return str(row.get("image_type")).upper() == "EMOJI"


def _homeless(_: Row) -> Iterator[object]:
    raise UserError(NO_CHAT)
