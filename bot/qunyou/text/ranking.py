"""BM25: its two factors, and a ranker for texts that fit in memory."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterable

from qunyou.text.tokens import query_terms, tokenize

SATURATION = 1.2
LENGTH_PENALTY = 0.5


def rarity(matching: float, total: int) -> float:
    """How much it says that a text has a term which `matching` of `total` texts have."""
    return math.log(1 + (max(total - matching, 0) + 0.5) / (matching + 0.5))


def density(count: int, length: int, mean_length: float) -> float:
    """1 for a single occurrence in a text of ordinary length."""
    norm = 1 - LENGTH_PENALTY + LENGTH_PENALTY * length / (mean_length or 1)
    return count * (SATURATION + 1) / (count + SATURATION * norm)


class Ranker:
    """Build it once for a list of texts, then ask it often."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._postings: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
        self._lengths: list[int] = []
        for place, text in enumerate(texts):
            terms = tokenize(text)
            self._lengths.append(len(terms))
            for term, count in Counter(terms).items():
                self._postings[term].append((place, count))
        self._mean_length = sum(self._lengths) / (len(self._lengths) or 1)

    def rank(self, query: str, limit: int) -> list[tuple[int, float]]:
        """(place in the list, score) of the texts that share a term with `query`, best first."""
        scores: defaultdict[int, float] = defaultdict(float)
        for term, weight in query_terms(query).items():
            postings = self._postings.get(term, ())
            worth = weight * rarity(len(postings), len(self._lengths))
            for place, count in postings:
                scores[place] += worth * density(count, self._lengths[place], self._mean_length)
        return heapq.nlargest(limit, scores.items(), key=lambda item: item[1])
