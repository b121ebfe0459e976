"""The JSON of qq-chat-exporter, from version 4 on: one file, or chunks of one message a line."""

import re
from collections.abc import Collection, Iterator
from datetime import tzinfo
from typing import IO, Any

import ijson

from qunyou.chat.types import Chat, Line, UserError
from qunyou.features.memory.rows import MAX_TEXT_CHARS, read_time, text_of

FILE_NAMES = re.compile(r"\[(图片|视频|语音)[:：][^\]]*\]|\[回复消息\]")
READ_CHARS = 256
"""The parser drops all that it made of a piece in which it finds a fault."""
LEFT_OUT = ("recalled", "isRecalled", "system", "isSystemMessage")


class _Utf8:
    """Text in the form that the parser reads."""

    def __init__(self, text: IO[str]) -> None:
        self._text = text

    def read(self, size: int) -> bytes:
        return self._text.read(size).removeprefix("\ufeff").encode(errors="replace")


def recognises(head: str) -> bool:
    return bool(re.search(r'"chatInfo"\s*:|"name"\s*:\s*"QQChatExporter', head))


def is_chunk(head: str) -> bool:
    return bool(re.search(r'"sender"\s*:\s*\{', head)) and '"user_id"' not in head


def items(text: IO[str], path: str) -> Iterator[Any]:
    try:
        yield from ijson.items(_Utf8(text), path, use_float=True, buf_size=READ_CHARS)
    except (ijson.JSONError, UnicodeDecodeError):
        raise UserError("JSON 不完整或者有错，这以后的内容读不出来，请重新导出") from None


def chat_of(info: Any, selves: Collection[str]) -> tuple[Chat | None, str]:
    """The chat, if `chatInfo` has its number, and its name."""
    info = _object(info)
    peer = next((n for key in ("peerUin", "peerUid") if (n := text_of(info, key)).isdecimal()), "")
    if info.get("type") == "private" and peer in selves:  # The other side made the export.
        peer = text_of(info, "selfUin")
    known = peer.isdecimal() and int(peer) and info.get("type") in ("group", "private")
    return Chat(info["type"], peer) if known else None, text_of(info, "name")


def read_message(message: Any, chat: Chat, zone: tzinfo) -> Line | None:
    """None for a notice, a recalled message, or an empty one."""
    message = _object(message)
    if any(message.get(key) for key in LEFT_OUT) or message.get("type") == "system":
        return None
    sender, raw = _object(message.get("sender")), _object(message.get("rawMessage"))
    id_, stamp = _first(message, "id", "messageId"), text_of(message, "timestamp")
    user_id = _first(sender, "uin", "uid")
    needed = {"id": id_, "timestamp": stamp, "sender": user_id, "content": message.get("content")}
    if missing := [key for key, value in needed.items() if not value]:
        raise UserError(f"缺少 {'、'.join(missing)}")
    # `name` may be the remark that the exporting account gave them, which is private.
    name = _first(sender, "groupCard") or _first(raw, "sendMemberName", "sendNickName")
    name = name or _first(sender, "nickname", "name") or user_id
    text = text_of(_object(message["content"]), "text", MAX_TEXT_CHARS)
    text = FILE_NAMES.sub(lambda mark: f"[{mark[1]}]" if mark[1] else "", text).strip()
    time = int(stamp) / 1000 if stamp.isdecimal() else read_time(stamp, zone)
    if not 1e8 < time < 1e10:
        raise UserError(f"timestamp“{stamp}”不是以毫秒计的时间")
    return Line(0, chat, time, user_id, name, text, alias=f"qce:{id_}") if text else None


def _object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _first(fields: dict[str, Any], *keys: str) -> str:
    return next((text for key in keys if (text := text_of(fields, key).strip())), "")
