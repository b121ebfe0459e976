"""JSON as models write it."""

import json
import re
from typing import Any

from pydantic_core import to_json

MAX_REPAIRED_CHARS = 20_000
MAX_REPAIRED_BRACKETS = 400
LENIENT = json.JSONDecoder(strict=False)
FULL_WIDTH = str.maketrans("｛｝［］：，“”", '{}[]:,""')


def loads(text: str) -> Any:
    """The value, or None if it is not JSON."""
    try:
        return LENIENT.decode(text)
    except (ValueError, RecursionError):
        return None


def json_object(text: str) -> dict[str, Any] | None:
    """The object in an answer, despite fences, prose and slips. One that was cut off is None."""
    value = loads(text)
    if isinstance(value, str):
        return json_object(value)
    if isinstance(value, dict):
        return value
    if '"' not in text or "{" not in text:
        text = text.translate(FULL_WIDTH)
    start, end = text.find("{"), text.rfind("}")
    if not 0 <= start < end:
        return None
    opening = re.search(r'\{\s*"', text)
    for place in dict.fromkeys((start, opening.start() if opening else start)):
        try:
            found: dict[str, Any] = LENIENT.raw_decode(text, place)[0]
        except (ValueError, RecursionError):
            continue
        if place == start or "}" in text[start:place]:
            return found
    return _repaired(text[start : end + 1])


def _repaired(text: str) -> dict[str, Any] | None:
    if len(text) > MAX_REPAIRED_CHARS or text.count("{") + text.count("[") > MAX_REPAIRED_BRACKETS:
        return None
    if text.count("{") > text.count("}"):
        return None
    import json_repair

    try:
        value = json_repair.loads(text, skip_json_loads=True)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) and value else None


def mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def mappings(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def count(value: Any) -> int:
    if not value or type(value) is int:
        return value if value and 0 < value < 10**8 else 0
    found = re.fullmatch(r"([0-9]{1,8})(?:\.0)?", str(value))
    return int(found[1]) if found else 0


def dumps(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def encoded(value: object) -> bytes:
    """Several times faster than `dumps`, which is still needed for half a surrogate pair."""
    try:
        return to_json(value)
    except ValueError:
        return dumps(value).encode(errors="replace")
