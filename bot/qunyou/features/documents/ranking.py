"""Which passages answer a question, and how sure that is. docs/documents.md explains each step."""

import heapq
import json
import math
import re
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from qunyou.features.documents.library import Document
from qunyou.features.documents.reading import index
from qunyou.features.documents.reading.passages import Passage
from qunyou.text.tokens import density, query_terms, rarity, tokenize
from qunyou.text.vectors import MEANING_SHARE

QUERY_CHARS, MAX_TERMS = 200, 48
DEPTH, POOL = 1000, 40
CONJUNCTIONS = (2, 4, 8)
COVERED, STRONG, STRONG_GROWTH = 0.3, 0.2, 0.12
ASKING = re.compile(
    r"怎么[样办]|怎[么样]|如何|多[少久]|什么时候|为什么|[请想]问一?下?|是否|可以|(.)[不没]\1"
)
"""Words that make a question and say nothing of its subject."""

HOLDING = f"""
    SELECT (SELECT json_group_array(id) FROM (
        SELECT rowid AS id FROM terms
        WHERE terms MATCH wanted.value AND rowid BETWEEN :first AND :last
            AND rowid >> {index.NUMBER_BITS} IN (SELECT value FROM json_each(:documents))
        LIMIT {DEPTH}
    )) FROM json_each(:wanted) AS wanted
"""
BY_IDS = "SELECT * FROM passages WHERE id IN (SELECT value FROM json_each(?))"

Terms = Mapping[str, float]
Similar = Callable[[sqlite3.Connection, Sequence[Document], Collection[int]], Mapping[int, float]]
"""Given the passages found by words: from 0 to 1, for those and for the closest in meaning."""


class Hit(NamedTuple):
    document: Document
    number: int
    passage: Passage
    score: float
    strong: bool
    """It has so much of the question that it may be shown unasked."""


class Search:
    """One search over some documents. Nothing of any other counts, not even as statistics."""

    def __init__(
        self,
        connection: sqlite3.Connection,
        documents: Sequence[Document],
        covered: float = COVERED,
    ) -> None:
        """A strong hit has at least the share `covered` of the question."""
        self._connection = connection
        self._documents = {document.id: document for document in documents}
        self._size = sum(document.passages for document in documents)
        self._mean_length = sum(document.length for document in documents) / (self._size or 1)
        self._least_covered = covered

    def hits(self, query: str, limit: int, similar: Similar | None = None) -> list[Hit]:
        """Best first. Of passages that read the same, only one."""
        if not self._size:
            return []
        weighed = query_terms(ASKING.sub(" ", query[-QUERY_CHARS:]))
        terms = dict(heapq.nlargest(MAX_TERMS, weighed.items(), key=lambda item: item[1]))
        postings = dict(zip(terms, self._holding([[term] for term in terms]), strict=True))
        counts = {term: self._count(ids) for term, ids in postings.items()}
        worth = {t: terms[t] * rarity(max(n, 1), self._size) for t, n in counts.items()}
        ids = self._candidates(postings, worth, max(POOL, 2 * limit))
        hits = {i: hit for i, hit in self._judged(ids, terms, worth).items() if hit.score}
        if meaning := similar and similar(self._connection, [*self._documents.values()], hits):
            hits = self._judged(meaning.keys() - hits, terms, worth) | hits
            top = max(hit.score for hit in hits.values()) or 1
            for id_, closeness in meaning.items():
                extra = top * closeness * MEANING_SHARE / (1 - MEANING_SHARE)
                hits[id_] = hits[id_]._replace(score=hits[id_].score + extra)
        best: dict[Passage, Hit] = {}
        for hit in sorted(hits.values(), key=lambda hit: -hit.score):
            best.setdefault(hit.passage, hit)
        return [*best.values()][:limit]

    def beside(self, hit: Hit) -> list[Hit]:
        """The passages after and before it under the same heading."""
        here = index.ends(hit.document.id)[0] + hit.number
        near = sorted(self._judged([here + 1, here - 1], {}, {}).values(), key=lambda h: -h.number)
        heading = hit.passage.heading
        return [h for h in near if h.document == hit.document and h.passage.heading == heading]

    def _judged(self, ids: Collection[int], terms: Terms, worth: Terms) -> dict[int, Hit]:
        """A passage that has only stray characters of the question scores nothing."""
        hits, weightiest = {}, max(terms.values(), default=0)
        for id_, *rest in self._connection.execute(BY_IDS, (json.dumps([*ids]),)):
            place, number = divmod(id_, 1 << index.NUMBER_BITS)
            if document := self._documents.get(place):
                own = index.terms_of(document.name, passage := Passage(*rest))
                shared = Counter(filter(worth.__contains__, own))
                score = sum(
                    worth[t] * density(n, len(own), self._mean_length) for t, n in shared.items()
                )
                if not any(terms[term] == weightiest for term in shared):
                    score = 0
                strong = weightiest == 1 and score > 0 and self._is_strong(passage, shared, worth)
                hits[id_] = Hit(document, number, passage, score, strong)
        return hits

    def _is_strong(self, passage: Passage, shared: Collection[str], worth: Terms) -> bool:
        """The more passages there are, the more of a question one of them has by chance."""
        matched = sum(worth[term] for term in shared)
        if (covered := matched / sum(worth.values())) < self._least_covered:
            return False
        title = {*tokenize(passage.heading.rpartition(" > ")[2])}
        evidence = (matched + sum(worth[t] for t in shared if t in title)) / rarity(1, self._size)
        return covered * evidence >= STRONG + STRONG_GROWTH * math.log(self._size + 1)

    def _candidates(self, postings: dict[str, list[int]], worth: Terms, limit: int) -> list[int]:
        """Common terms were not read to their end, so also ask for passages that hold several."""
        holders = {term: {*postings[term]} for term in worth}
        if common := sorted(
            (t for t in worth if len(postings[t]) == DEPTH), key=lambda t: -worth[t]
        ):
            groups = [common[:size] for size in {min(n, len(common)) for n in CONJUNCTIONS} - {1}]
            for group, ids in zip(groups, self._holding(groups), strict=True):
                for term in group:
                    holders[term].update(ids)
        sums: defaultdict[int, float] = defaultdict(float)
        for term, held in holders.items():
            value = worth[term]
            for id_ in held:
                sums[id_] += value
        return heapq.nlargest(limit, sums, key=sums.__getitem__)

    def _holding(self, groups: list[list[str]]) -> list[list[int]]:
        """For each group of terms, the first passages that hold them all."""
        values = {
            "first": index.ends(min(self._documents))[0],
            "last": index.ends(max(self._documents))[1],
            "documents": json.dumps([*self._documents]),
            "wanted": json.dumps(
                [" ".join(f'"{term}"' for term in group) for group in groups], ensure_ascii=False
            ),
        }
        return [json.loads(ids) for (ids,) in self._connection.execute(HOLDING, values)]

    def _count(self, ids: list[int]) -> float:
        """How many passages hold a term. If it has more than were read, by how soon those came."""
        if len(ids) < DEPTH:
            return len(ids)
        document, number = divmod(ids[-1], 1 << index.NUMBER_BITS)
        before = sum(d.passages for d in self._documents.values() if d.id < document)
        return DEPTH * self._size / (before + number + 1)
