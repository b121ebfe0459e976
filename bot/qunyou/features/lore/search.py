"""Scoring a book's entries against what was said: by name, by sound and by wording."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from qunyou.features.lore import sounds
from qunyou.features.lore.book import Skill
from qunyou.features.lore.entry import Entry
from qunyou.features.lore.keys import Finder, as_pattern, occurs, spellings
from qunyou.text.tokens import fold, query_terms, rarity, tokenize

CONTENT_CHARS = 400
NAMED, NAME, METADATA, CONTENT = 100, 2, 1.5, 1
"""What a whole name is worth, then a term in each field."""
CROWD = 4
COMMON = 300
"""A term that more entries have cannot narrow a shortlist down, and is slow to count."""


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
                [*tokenize(" ".join(names)), *sounds.of_names(" ".join(names))],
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
            found = query_terms(text) | sounds.heard(text)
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
