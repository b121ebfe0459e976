"""Scoring a book's entries against what was said: by name, by sound and by wording."""

import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import pairwise

from qunyou.lore.entry import Entry
from qunyou.lore.keys import Finder, as_pattern, occurs, spellings
from qunyou.lore.skills import Skill
from qunyou.retrieval.ranking import rarity
from qunyou.retrieval.tokens import fold, query_terms, tokenize

CONTENT_CHARS = 400
NAMED, NAME, METADATA, CONTENT = 100, 2, 1.5, 1
"""What a whole name is worth, then a term in each field."""
CROWD = 4
COMMON = 300
"""A term that more entries have cannot narrow a shortlist down, and is slow to count."""
PET_NAME = re.compile(r"(?=[小老阿](.)|(.)(?:\2|[哥姐妹弟叔姨爷婆儿酱总崽宝子]))")
HAN, LATIN = re.compile(r"[\u3400-\u9fff]+"), re.compile(r"[a-z]+")


class Search:
    """Building it takes seconds for a large book, so do that on a thread."""

    def __init__(self, managed: Mapping[Entry, Skill]) -> None:
        self.entries = list(managed)
        self.places = {entry.ref: place for place, entry in enumerate(managed)}
        self._fields: list[tuple[float, dict[str, array[int]]]] = [
            (worth, defaultdict(lambda: array("H"))) for worth in (NAME, METADATA, CONTENT)
        ]
        known = []
        for place, (entry, skill) in enumerate(managed.items()):
            keys = [word for key in entry.key if not as_pattern(key) for word in spellings(key)]
            names = [fold(name) for name in (*keys, *skill.aliases, entry.title)]
            known += [(name, place) for name in names]
            terms = (
                [*tokenize(" ".join(names)), *_name_sounds(" ".join(names))],
                tokenize(f"{skill.description} {skill.trigger}"),
                tokenize(entry.body[:CONTENT_CHARS]),
            )
            for (_, postings), found in zip(self._fields, terms, strict=True):
                for term in set(found):
                    postings[term].append(place)
        self._names = Finder(known)

    def scores(self, texts: Mapping[str, float]) -> dict[int, float]:
        """By place in `entries`, for texts that each count with a weight."""
        terms: dict[str, float] = {}
        scores: dict[int, float] = defaultdict(float)
        for text, weight in sorted(texts.items(), key=lambda item: item[1]):
            text = fold(text)
            found = query_terms(text) | dict.fromkeys(_heard_sounds(text), 1)
            terms |= {term: weight * share for term, share in found.items()}
            for name in self._names.words(text):
                holders = set(self._names.holders[name])
                if not name.isascii() or occurs(name, text, whole=True):
                    for place in holders:
                        scores[place] += weight * NAMED / len(holders)
        for place, score in self._term_scores(terms):
            scores[place] += score
        return scores

    def _term_scores(self, terms: Mapping[str, float]) -> Iterator[tuple[int, float]]:
        """Entries that owe most to the same term count less and less, so that no word crowds out
        the others."""
        totals: dict[int, float] = defaultdict(float)
        strongest: dict[int, tuple[float, str]] = {}
        for term, weight in terms.items():
            gains: dict[int, float] = {}
            for worth, postings in self._fields:
                if 0 < len(places := postings.get(term, ())) <= COMMON:
                    gain = worth * weight * rarity(len(places), len(self.entries))
                    gains |= {place: gain for place in places if gain > gains.get(place, 0)}
            for place, gain in gains.items():
                totals[place] += gain
                strongest[place] = max(strongest.get(place, (0, "")), (gain, term))
        served = Counter[str]()
        for place in sorted(totals, key=totals.__getitem__, reverse=True):
            served[term := strongest[place][1]] += 1
            yield place, totals[place] / (1 + served[term] / CROWD)


def _name_sounds(names: str) -> Iterator[str]:
    """`~` marks letters that may stand anywhere in a word, `^` a whole typed word, and `+` a
    character that a pet name may be made of."""
    for run in HAN.findall(names):
        syllables = [*map(_syllable, run)]
        yield from (f"+{char}" for char in {run[0], run[-1]})
        yield from (f"~{first}{second}" for first, second in pairwise(syllables))
        initials = "".join(syllable[0] for syllable in syllables)
        yield from (f"^{initials[:end]}" for end in range(2, len(initials) + 1))
    for word in LATIN.findall(names):
        yield from (f"^{word[:end]}" for end in (1, 2, 3))
        word = _blurred(word)
        yield from (f"~{word[start : start + 3]}" for start in range(len(word) - 2))


def _heard_sounds(text: str) -> Iterator[str]:
    yield from (f"+{''.join(found)}" for found in PET_NAME.findall(text))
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
