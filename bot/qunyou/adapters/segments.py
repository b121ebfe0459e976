"""OneBot's message segments as words that a model can read, and our parts as segments."""

import base64
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from qunyou.adapters.onebot_cards import read_card
from qunyou.chat.faces import FACES
from qunyou.chat.outgoing import VOICE_MARK, Face, Image, Mention, Part, Quote, Text, Voice, as_text
from qunyou.chat.types import Media

Segment = dict[str, Any]

MAX_SEGMENTS = 300
MAX_DETAIL_CHARS = 300
MAX_ANNOUNCEMENT_CHARS = 1400
MAX_NAME_CHARS = 64
CQ_CODE = re.compile(r"\[CQ:([\w.-]+)((?:,[^\[\]]*)?)\]")
MARKS = {
    "video": "视频",
    "poke": "戳一戳",
    "shake": "戳一戳",
    "flashtransfer": "闪传文件",
    "flash_file": "闪传文件",
    "contact": "推荐名片",
    "music": "音乐",
}
HANDS = {"1": "布", "2": "剪刀", "3": "石头"}


@dataclass(slots=True)
class Content:
    text: str = ""
    words: str = ""
    mentions: list[str] = field(default_factory=list)
    quote: str | None = None
    media: list[Media] = field(default_factory=list)
    attached: bool = False
    invites: bool = False
    """It holds a card that invites the bot to a group."""


def read(message: Any, name_of: Callable[[str], str | None]) -> Content:
    """`message` is a list of segments or a CQ string. Odd segments are marked, never fatal."""
    content = Content()
    segments = _segments(message)
    for segment in segments[:MAX_SEGMENTS]:
        kind, data = str(segment.get("type")), segment.get("data")
        data = data if isinstance(data, dict) else {}
        if kind == "text":
            text = str(data.get("text") or "")
            content.text += text.lstrip(" ") if content.text.endswith(" ") else text
            content.words += text
        elif kind == "at":
            user_id = str(data.get("qq"))
            name = (
                "全体成员" if user_id == "all" else name_of(user_id) or data.get("name") or user_id
            )
            content.text += f"@{str(name).lstrip('@')} "
            content.mentions.append(user_id)
        elif kind == "reply":
            content.quote = str(data.get("id"))
        elif kind != "keyboard":
            content.text += _mark(kind, data, content)
            content.attached = True
    if len(segments) > MAX_SEGMENTS:
        content.text += f"[超过 {MAX_SEGMENTS} 段的部分没有保存]"
    content.text, content.words = clean(content.text), clean(content.words)
    return content


def clean(text: Any) -> str:
    """JSON can carry half a surrogate pair, which nothing can store or send."""
    return str(text or "").strip().replace("\0", "").encode(errors="replace").decode()


def first_name(about: Any, *keys: str) -> str:
    """The first of these fields of a member or a group that is filled in."""
    names = (clean(about.get(key)) for key in keys) if isinstance(about, dict) else ()
    return next(filter(None, names), "")[:MAX_NAME_CHARS]


def inner_forwards(message: Any) -> list[Any]:
    """The messages of a forward inside a forward, where the client gives them, as NapCat does."""
    forwards = (part.get("data") for part in _segments(message) if part.get("type") == "forward")
    contents = (data.get("content") for data in forwards if isinstance(data, dict))
    return [inner for content in contents if isinstance(content, list) for inner in content]


def write(parts: Sequence[Part]) -> list[Segment]:
    """Always segments: a string would be searched for CQ codes on the other side."""
    segments: list[tuple[str, dict[str, str]]] = []
    for part in parts:
        match part:
            case Mention(user_id):
                segments += [("at", {"qq": user_id}), ("text", {"text": " "})]
            case Quote(alias):
                segments.append(("reply", {"id": alias}))
            case Face(number):
                segments.append(("face", {"id": str(number)}))
            case Image(data) | Voice(_, data):
                kind = "image" if isinstance(part, Image) else "record"
                segments.append((kind, {"file": f"base64://{base64.b64encode(data).decode()}"}))
            case _:
                segments.append(("text", {"text": as_text([part])}))
    return [{"type": kind, "data": data} for kind, data in segments]


def nodes(pages: Sequence[str], account: str, name: str) -> list[Segment]:
    author = {"user_id": account, "nickname": name}
    return [{"type": "node", "data": author | {"content": write([Text(page)])}} for page in pages]


def _segments(message: Any) -> list[Segment]:
    if not isinstance(message, str):
        items = message if isinstance(message, list) else [message]
        return [item for item in items if isinstance(item, dict)]
    pieces, found = CQ_CODE.split(message, MAX_SEGMENTS + 1), []
    for place in range(0, len(pieces), 3):
        if pieces[place]:
            found.append({"type": "text", "data": {"text": _unescape(pieces[place])}})
        if place + 2 < len(pieces):
            pairs = (pair.partition("=") for pair in pieces[place + 2].split(","))
            data = {key: _unescape(value) for key, _, value in pairs if key}
            found.append({"type": pieces[place + 1], "data": data})
    return found


def _unescape(text: str) -> str:
    for code, character in (("&#91;", "["), ("&#93;", "]"), ("&#44;", ","), ("&amp;", "&")):
        text = text.replace(code, character)
    return text


def _mark(kind: str, data: dict[str, Any], content: Content) -> str:
    def first(*keys: str) -> str:
        return next((clean(data[key]) for key in keys if data.get(key)), "")

    match kind:
        case "image" | "mface":
            sticker = kind == "mface" or first("emoji_id", "sub_type", "subType") not in ("", "0")
            ref = first("emoji_id") if kind == "mface" else first("filename", "file")
            url = first("url") or (first("file") if first("file").startswith("http") else "")
            content.media.append(Media("sticker" if sticker else "image", ref[:500], url[:2000]))
            summary = first("summary").strip("[]").replace("动画表情", "").replace("图片", "")
            return _labelled("表情包" if sticker else "图片", summary)
        case "record":
            url = first("url") or first("file")
            content.media.append(Media("voice", first("file")[:500], url[:2000]))
            return VOICE_MARK
        case "forward":
            content.media.append(Media("forward", first("id")[:500]))
            return "[合并转发]"
        case "face":
            number = str(data.get("id"))
            known = FACES.get(int(number)) if number.isdecimal() else None
            return f"[{known or first_name(data.get('raw'), 'faceText').strip('/[]') or '表情'}]"
        case "dice":
            return _labelled("骰子", first("result"))
        case "rps":
            return _labelled("猜拳", HANDS.get(first("result"), ""))
        case "file" | "onlinefile":
            name = first("file_name", "fileName", "name", "file")[:MAX_DETAIL_CHARS]
            size = int(given) if (given := first("file_size")[:20]).isdecimal() else 0
            if kind == "file":  # The other is a live transfer, which nothing stores.
                ref, url, checksum = first("file_id"), first("url"), first("file_hash")
                content.media.append(Media("file", ref[:2000], url[:2000], name, size, checksum))
            return _labelled("文件", name)
        case "json" | "xml":
            return _card(data.get("data"), content)
        case "share" | "location":
            details = " ".join(filter(None, (first("title"), first("content"), first("url"))))
            return _labelled("位置" if kind == "location" else "分享", details)
        case "markdown":
            return first("content", "data")
    return f"[{MARKS.get(kind, '不支持的消息')}]"


def _labelled(label: str, detail: str, most: int = MAX_DETAIL_CHARS) -> str:
    return f"[{label}：{detail[:most]}]" if detail else f"[{label}]"


def _card(source: Any, content: Content) -> str:
    kind, words = read_card(source)
    text = " ".join(dict.fromkeys(clean(word) for word in words if word))
    content.invites |= kind == "invitation"
    if kind == "announcement":
        return _labelled("群公告", text, MAX_ANNOUNCEMENT_CHARS)
    return _labelled("卡片", text)
