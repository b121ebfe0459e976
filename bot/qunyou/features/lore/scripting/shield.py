"""Keeping data inert while a text passes through macros, EJS and placeholders in turn.

In a shielded value, ASCII punctuation and spaces are private-use characters, which none of the
three reads as syntax. They turn back when all three are done.
"""

import re
from typing import Any

BASE = 0x10FF00
MASK = {code: BASE + code for code in range(128) if not chr(code).isalnum()}
UNMASK = {masked: code for code, masked in MASK.items()}
RESERVED = re.compile("[\U0010ff00-\U0010ffff]")
NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")


def plain(text: str) -> str:
    """Outside text, without characters that would pass for shielded ones."""
    return RESERVED.sub("", text)


def mask(text: str) -> str:
    """Numbers stay as they are, so that a template can reckon with them."""
    return text if NUMBER.fullmatch(text) else text.translate(MASK)


def shield(text: str) -> str:
    return mask(plain(text))


def unshield(text: str) -> str:
    return text.translate(UNMASK) if RESERVED.search(text) else text


def unshielded(value: Any) -> Any:
    """The same for every text in a JSON value."""
    if isinstance(value, dict):
        return {unshield(key): unshielded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [*map(unshielded, value)]
    return unshield(value) if isinstance(value, str) else value
