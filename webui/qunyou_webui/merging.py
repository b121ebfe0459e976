"""Joining two edits of one text: the owner's, and one made elsewhere meanwhile.

Each function takes the text as the page showed it, as typed, and as it is now. It returns the text
with both edits, and whether they clash. Where they do, it holds the owner's.
"""

import json
from collections import defaultdict
from difflib import SequenceMatcher
from typing import Any

from qunyou.chat.types import UserError
from qunyou.config.files import parse_yaml

ABSENT = object()


def whole(was: Any, typed: Any, now: Any) -> tuple[Any, bool]:
    return (now, False) if typed == was else (typed, now not in (was, typed))


def choices(was: str, typed: str, now: str) -> tuple[str, bool]:
    """Ticked boxes, one on each line."""
    before, mine = was.splitlines(), typed.splitlines()
    kept = [item for item in now.splitlines() if item in mine or item not in before]
    return "\n".join([*kept, *(item for item in mine if item not in (*before, *kept))]), False


def lines(was: str, typed: str, now: str) -> tuple[str, bool]:
    """A list with an item on each line."""
    before = was.splitlines()
    (mine, my_new), (theirs, their_new) = _edits(before, typed), _edits(before, now)
    joined: list[str] = []
    clash = False
    for place, line in enumerate([*before, None]):
        joined += their_new[place] + [new for new in my_new[place] if new not in their_new[place]]
        kept, clashed = whole(line, mine.get(place, line), theirs.get(place, line))
        joined += [] if kept is None else [kept]
        clash |= clashed
    return "\n".join(joined), clash


def rows(was: str, typed: str, now: str) -> tuple[str, bool]:
    """A table whose first line names the columns. Rows under different names cannot be mixed."""
    heads = {text.partition("\n")[0] for text in (was, typed, now)}
    return lines(was, typed, now) if len(heads) == 1 else whole(was, typed, now)


def keys(was: str, typed: str, now: str) -> tuple[str, bool]:
    """A JSON or YAML object, joined key by key at every depth."""
    try:
        joined, clash = _objects(*map(_read, (was, typed, now)))
        return json.dumps(joined, ensure_ascii=False, indent=2), clash
    except (UserError, TypeError, ValueError, RecursionError):
        return whole(was, typed, now)


def _edits(before: list[str], text: str) -> tuple[dict[int, str | None], dict[int, list[str]]]:
    """By place in `before`: what became of that line (None if gone), and the new ones above it."""
    after = text.splitlines()
    changed: dict[int, str | None] = {}
    new: dict[int, list[str]] = defaultdict(list)
    for kind, start, end, first, last in SequenceMatcher(None, before, after).get_opcodes():
        if kind != "equal":
            changed |= dict.fromkeys(range(start, end))
            changed.update(zip(range(start, end), after[first:last], strict=False))
            new[end] += after[first + end - start : last]
    return changed, new


def _read(text: str) -> Any:
    try:
        return json.loads(text or "{}")
    except ValueError:
        return parse_yaml(text, "")


def _objects(was: Any, typed: Any, now: Any) -> tuple[Any, bool]:
    if not all(isinstance(value, dict) for value in (was, typed, now)):
        return whole(was, typed, now)
    joined = {
        key: _objects(*(side.get(key, ABSENT) for side in (was, typed, now))) for key in typed | now
    }
    kept = {key: value for key, (value, _) in joined.items() if value is not ABSENT}
    return kept, any(clash for _, clash in joined.values())


BY_NAME = {way.__name__: way for way in (whole, choices, lines, rows, keys)}
