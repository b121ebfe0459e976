"""Finding the owner's blocked words, whatever the spacing, case or width."""

import re
import unicodedata
from functools import lru_cache

from qunyou.config.safety import SafetySettings, pattern_of

FILLER = re.compile(r"[\W_\u3164\u115f\u1160]+")
PATTERN_SECONDS = 0.05


def blocked_word(settings: SafetySettings, text: str) -> str | None:
    """The first entry of `blocked_words` that `text` holds."""
    if not settings.blocked_words:
        return None
    plain = _plain(text)
    tight = FILLER.sub("", plain)
    for entry, word in _prepared(settings.blocked_words):
        if word is None:
            hit = any(_matches(pattern_of(entry) or entry, form) for form in (text, plain, tight))
        else:
            hit = word in tight if word else _plain(entry).strip() in plain
        if hit:
            return entry
    return None


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


@lru_cache(maxsize=2)
def _prepared(entries: tuple[str, ...]) -> list[tuple[str, str | None]]:
    """Each entry with its letters alone; None for a pattern."""
    return [
        (entry, None if pattern_of(entry) else FILLER.sub("", _plain(entry)))
        for entry in entries
        if entry.strip()
    ]


def _matches(pattern: str, text: str) -> bool:
    """A text that makes the pattern run too long counts as a hit."""
    import regex

    try:
        return bool(regex.search(pattern, text, regex.IGNORECASE, timeout=PATTERN_SECONDS))
    except TimeoutError:
        return True
