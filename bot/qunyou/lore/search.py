"""Scoring a book's entries against what was said: by name, by sound and by wording."""

import math
import re
from array import array
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import pairwise

from qunyou.lore.entry import Entry
from qunyou.lore.keys import Finder, as_pattern, occurs, spellings
from qunyou.lore.skills import Skill
from qunyou.retrieval.ranking import rarity
from qunyou.retrieval.tokens import fold, query_terms, tokenize

CONTENT_CHARS = 400
NAMED, NAME, SOUND, METADATA, CONTENT = 100, 3, 2, 1.5, 0.5
"""What a whole name is worth, then a term in each field."""
COMMON = 300
"""A term that more entries have cannot narrow a shortlist down, and is slow to count."""
HAN, LATIN = re.compile(r"[\u3400-\u9fff]+"), re.compile(r"[a-z]+")


class Search:
    """Building it takes seconds for a large book, so do that on a thread."""

    def __init__(self, managed: Mapping[Entry, Skill]) -> None:
        self.entries = list(managed)
        self.places = {entry.ref: place for place, entry in enumerate(managed)}
        self._fields: dict[float, dict[str, array[int]]] = {
            worth: defaultdict(lambda: array("H")) for worth in (NAME, SOUND, METADATA, CONTENT)
        }
        known = []
        for place, (entry, skill) in enumerate(managed.items()):
            keys = [word for key in entry.key if not as_pattern(key) for word in spellings(key)]
            names = [fold(name) for name in (*keys, *skill.aliases, entry.title)]
            known += [(name, place) for name in names]
            terms = {
                NAME: tokenize(" ".join(names)),
                SOUND: _name_sounds(" ".join(names)),
                METADATA: tokenize(f"{skill.description} {skill.trigger}"),
                CONTENT: tokenize(entry.body[:CONTENT_CHARS]),
            }
            for worth, found in terms.items():
                for term in set(found):
                    self._fields[worth][term].append(place)
        self._names = Finder(known)

    def scores(self, texts: Mapping[str, float]) -> dict[int, float]:
        """By place in `entries`, for texts that each count with a weight."""
        scores: dict[int, float] = defaultdict(float)
        terms: dict[str, float] = {}
        for text, weight in sorted(texts.items(), key=lambda item: item[1]):
            text = fold(text)
            found = query_terms(text) | dict.fromkeys(_heard_sounds(text), 1)
            terms |= {term: weight * share for term, share in found.items()}
            for name in self._names.words(text):
                holders = set(self._names.holders[name])
                if not name.isascii() or occurs(name, text, whole=True):
                    for place in holders:
                        scores[place] += weight * NAMED / math.sqrt(len(holders))
        for worth, postings in self._fields.items():
            for term, weight in terms.items():
                if 0 < len(places := postings.get(term, ())) <= COMMON:
                    gain = worth * weight * rarity(len(places), len(self.entries))
                    for place in places:
                        scores[place] += gain
        return scores


def _name_sounds(names: str) -> Iterator[str]:
    """`~` marks letters that may stand anywhere in a word, and `^` a whole typed word."""
    for run in HAN.findall(names):
        syllables = [*map(_syllable, run)]
        yield from (f"~{first}{second}" for first, second in pairwise(syllables))
        initials = "".join(syllable[0] for syllable in syllables)
        yield from (f"^{initials[:end]}" for end in range(2, len(initials) + 1))
    for word in LATIN.findall(names):
        yield from (f"^{word[:end]}" for end in (1, 2, 3))
        word = _blurred(word)
        yield from (f"~{word[start : start + 4]}" for start in range(len(word) - 3))


def _heard_sounds(text: str) -> Iterator[str]:
    for run in HAN.findall(text):
        yield from (f"~{first}{second}" for first, second in pairwise(map(_syllable, run)))
    for word in LATIN.findall(text):
        yield f"^{word}"
        word = _blurred(word[:24])
        for start in range(len(word)):
            yield from (f"~{word[start:end]}" for end in range(start + 3, len(word) + 1))


@lru_cache(maxsize=8192)
def _syllable(char: str) -> str:
    from pypinyin import lazy_pinyin

    return _blurred(lazy_pinyin(char)[0])


def _blurred(letters: str) -> str:
    """Without the distinctions that many speakers, and their keyboards, do not make."""
    return re.sub(r"(?<=[zcs])h|(?<=n)g", "", letters)
