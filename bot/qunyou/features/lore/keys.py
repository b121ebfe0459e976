"""Finding entries' keys in a text."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Generic, TypeVar

from qunyou.features.lore.entry import PATTERN, Entry
from qunyou.features.lore.scripting.javascript import Pattern

T = TypeVar("T")
WORD_CHARS = frozenset("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")
MACRO = re.compile(r"\{\{|<(user|bot|char)>", re.IGNORECASE)


def as_pattern(key: str) -> Pattern | None:
    found = PATTERN.fullmatch(key.strip())
    return (found[1], found[2]) if found else None


def spellings(key: str) -> list[str]:
    """The key and, since authors often join keys with Chinese commas, its parts."""
    parts = dict.fromkeys(part.strip() for part in (key, *re.split("[，、]", key)))
    return [part for part in parts if part]


def occurs(word: str, text: str, *, whole: bool) -> bool:
    """Only ASCII letters and digits continue a word, so that Chinese needs no spaces."""
    if not whole or len(word.split()) > 1:
        return word in text
    start = -1
    while (start := text.find(word, start + 1)) >= 0:
        end = start + len(word)
        if text[start - 1 : start] not in WORD_CHARS and text[end : end + 1] not in WORD_CHARS:
            return True
    return False


class Finder(Generic[T]):
    """Which of many words a text holds, ignoring case, at a cost that only the text decides."""

    def __init__(self, words: Iterable[tuple[str, T]]) -> None:
        self.holders: dict[str, list[T]] = defaultdict(list)
        self._lengths: dict[str, set[int]] = defaultdict(set)
        for word, holder in words:
            self.holders[word := word.lower()].append(holder)
            self._lengths[word[:2]].add(len(word))

    def words(self, text: str) -> set[str]:
        text, lengths = text.lower(), self._lengths.get
        seen = {
            text[place : place + length]
            for place in range(len(text) - 1)
            for length in lengths(text[place : place + 2], ())
        }
        return {word for word in seen.union(text) if word in self.holders}

    def find(self, text: str) -> set[T]:
        return {holder for word in self.words(text) for holder in self.holders[word]}


class KeyIndex(Finder[Entry]):
    """Narrows a book down to the entries worth testing against a text."""

    def __init__(self, entries: list[Entry]) -> None:
        super().__init__(
            (word, entry) for entry in entries for key in entry.key for word in spellings(key)
        )
        self.places = {entry: place for place, entry in enumerate(entries)}
        self.depth = max((entry.scan_depth or 0 for entry in entries), default=0)
        self.levels = {entry.delay_until_recursion for entry in entries} - {0}
        self.always = [entry for entry in entries if not entry.disable and _unindexable(entry)]
        """Those that may activate though no key of theirs stands in the text."""


def _unindexable(entry: Entry) -> bool:
    unkeyed = entry.constant or entry.sticky or "activate" in entry.decorators or entry.sources
    return bool(unkeyed) or any(as_pattern(key) or MACRO.search(key) for key in entry.key)
