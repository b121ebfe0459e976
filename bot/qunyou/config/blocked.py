"""Finding the owner's blocked words, whatever the spacing, case or width."""

import re
import unicodedata
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from qunyou.config.safety import SafetySettings, pattern_of

FILLER = re.compile(r"[\W_\u3164\u115f\u1160]+")
SPACE = re.compile(r"[\s\u200b-\u200f\u2060\ufe0f\ufeff\u115f\u1160]+")
FEWEST_BYTES = 4
"""With less than this in letters, an entry's symbols count: C++ must not block every c."""
PATTERN_SECONDS = 0.05


class Prepared(NamedTuple):
    """Each entry comes with what to look for."""

    words: dict[str, list[tuple[str, str]]]
    """By first letter, since owners paste lists of many thousands."""
    symbols: list[tuple[str, str]]
    patterns: list[tuple[str, str]]


def blocked_word(settings: SafetySettings, text: str) -> str | None:
    """An entry of `blocked_words` that `text` holds."""
    if not settings.blocked_words:
        return None
    words, symbols, patterns = _prepared(settings.blocked_words)
    plain = _plain(text)
    tight, unspaced = FILLER.sub("", plain), SPACE.sub("", plain)
    forms = dict.fromkeys((text, plain, tight))
    hits = chain(
        (e for first in dict.fromkeys(tight) for e, word in words.get(first, ()) if word in tight),
        (e for e, word in symbols if word in unspaced),
        (e for e, pattern in patterns if any(_matches(pattern, form) for form in forms)),
    )
    return next(hits, None)


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


@lru_cache(maxsize=2)
def _prepared(entries: tuple[str, ...]) -> Prepared:
    prepared = Prepared({}, [], [])
    for entry in entries:
        letters, unspaced = FILLER.sub("", _plain(entry)), SPACE.sub("", _plain(entry))
        if pattern := pattern_of(entry):
            prepared.patterns.append((entry, pattern))
        elif letters != unspaced and len(letters.encode()) < FEWEST_BYTES:
            prepared.symbols.append((entry, unspaced))
        elif letters:
            prepared.words.setdefault(letters[0], []).append((entry, letters))
    return prepared


def _matches(pattern: str, text: str) -> bool:
    """A text that makes the pattern run too long counts as a hit."""
    import regex

    try:
        return bool(regex.search(pattern, text, regex.IGNORECASE, timeout=PATTERN_SECONDS))
    except TimeoutError:
        return True
