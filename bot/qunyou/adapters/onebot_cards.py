"""What a JSON or XML card says."""

import base64
import html
import json
import re
from typing import Any, Literal, NamedTuple

XML_WORDS = re.compile(r'<(?:title|summary)[^<>]*>([^<]*)|brief="([^"]*)')


class Card(NamedTuple):
    kind: Literal["share", "announcement", "invitation"]
    words: tuple[Any, ...]
    """Its title, description and link, as far as it has them. Its picture is left out."""


def read_card(source: Any) -> Card:
    try:
        return _json_card(source if isinstance(source, dict) else json.loads(source))
    except (ValueError, TypeError, AttributeError, RecursionError):
        found = XML_WORDS.findall(str(source)[:10_000])
        return Card("share", (html.unescape(" ".join(map("".join, found))),))


def _json_card(card: dict[str, Any]) -> Card:
    details: Any = next(iter(card.get("meta", {}).values()), {})
    if card.get("app") == "com.tencent.qun.invite" or card.get("bizsrc") == "qun.invite":
        return Card("invitation", (details.get("desc") or card.get("prompt"),))
    if card.get("app") == "com.tencent.mannounce":
        words = [details.get("title") or "", details.get("text") or ""]
        if str(details.get("encode")) == "1":
            words = [base64.b64decode(f"{word}==").decode(errors="replace") for word in words]
        return Card("announcement", tuple(word for word in words if word != "群公告"))
    link = details.get("qqdocurl") or details.get("jumpUrl")
    return Card("share", (details.get("title") or card.get("prompt"), details.get("desc"), link))
