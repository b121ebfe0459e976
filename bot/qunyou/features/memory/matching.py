"""Finding the entries that share terms with a query, at a cost that does not grow with the chat."""

import heapq
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache, partial
from itertools import islice
from typing import NamedTuple

from sqlalchemy import Connection

from qunyou.features.memory import index
from qunyou.features.memory.index import Entry, Partition, Span
from qunyou.features.memory.indexer import terms_of
from qunyou.text.tokens import density, fold, holds, rarity

CONJUNCTIONS = 4


class Within(NamedTuple):
    """Limits that every result keeps to."""

    user_id: str | None = None
    span: Span | None = None

    def admits(self, entry: Entry) -> bool:
        in_time = not self.span or self.span[0] <= entry.time < self.span[1]
        return in_time and self.user_id in (None, entry.user_id)


class Matcher:
    """One search over some partitions. Of each term it reads only the latest `depth` entries."""

    def __init__(
        self,
        connection: Connection,
        partitions: Sequence[Partition],
        skip: Collection[int] = (),
        depth: int = 2000,
    ) -> None:
        self.connection = connection
        self.partitions = {partition.id: partition for partition in partitions}
        self.size = sum(partition.size for partition in partitions)
        self._entries: dict[int, Entry] = {}
        self._skip, self._depth = skip, depth
        self._mean_length = sum(partition.length for partition in partitions) / (self.size or 1)
        self._asked: set[int] = set()
        self._terms: dict[int, list[str]] = {}
        self._holders: dict[tuple[Within, int], dict[str, list[int]]] = defaultdict(dict)
        self._ranges = cache(partial(index.ranges_of, connection))

    def is_line(self, entry: Entry) -> bool:
        return self.partitions[entry.partition].kind == "lines"

    def load(self, ids: Iterable[int]) -> list[Entry]:
        """Those that exist, and do not refer to an id in `skip`."""
        wanted = list(ids)
        if new := set(wanted) - self._asked:
            found = index.load(self.connection, new).items()
            self._entries |= {id_: entry for id_, entry in found if entry.ref not in self._skip}
            self._asked |= new
        return [self._entries[id_] for id_ in wanted if id_ in self._entries]

    def terms(self, entry: Entry) -> list[str]:
        if entry.id not in self._terms:
            self._terms[entry.id] = terms_of(entry.text)
        return self._terms[entry.id]

    def weigh(self, terms: Mapping[str, float], least: int = 1) -> dict[str, float]:
        """What a match is worth, for each term that at least `least` entries hold."""
        counts: defaultdict[str, float] = defaultdict(float)
        for partition in self.partitions.values():
            for term, ids in self._postings(partition, terms, Within()).items():
                read = (
                    partition.entry(partition.last) - min(ids) + 1 if len(ids) == self._depth else 0
                )
                counts[term] += len(ids) * (max(partition.size / read, 1) if read else 1)
        return {t: terms[t] * rarity(n, self.size) for t, n in counts.items() if n >= least}

    def best(
        self, worth: Mapping[str, float], within: Within, limit: int, *, deep: bool = False
    ) -> dict[int, float]:
        """BM25 scores by entry id. Among equals, the newer entries are taken."""
        sums: defaultdict[int, float] = defaultdict(float)
        for partition in self.partitions.values():
            postings = self._postings(partition, worth, within)
            deeper = self._deeper(partition, postings, worth, within) if deep else {}
            for term, ids in (postings | deeper).items():
                value = worth[term]
                for id_ in ids:
                    sums[id_] += value
        chosen = heapq.nlargest(limit, zip(sums.values(), sums, strict=True))
        return {entry.id: self.score(entry, worth) for entry in self.load(i for _, i in chosen)}

    def exact(self, identifiers: Sequence[str], within: Within, limit: int) -> list[Entry]:
        """The latest entries with one of them. The index knows only their parts."""
        found: dict[int, Entry] = {}
        for partition in self.partitions.values():
            for code in filter(terms_of, identifiers):
                (ids,) = self._holding(partition, [terms_of(code)], within)
                # In parts, since most often the first have it.
                parts = (self.load(ids[at : at + limit]) for at in range(0, len(ids), limit))
                having = (e for part in parts for e in part if holds(fold(e.text), code))
                found |= {entry.id: entry for entry in islice(having, limit)}
        return list(found.values())

    def score(self, entry: Entry, worth: Mapping[str, float]) -> float:
        terms = self.terms(entry)
        return sum(
            worth[term] * density(terms.count(term), len(terms), self._mean_length)
            for term in sorted(worth.keys() & terms)
        )

    def _postings(
        self, partition: Partition, terms: Iterable[str], within: Within
    ) -> dict[str, list[int]]:
        known = self._holders[within, partition.id]
        if within.span and within.user_id is None:
            # A term's latest entries, read to weigh it, are often all in the period.
            latest = self._holders[Within(), partition.id]
            for low, high, inside in self._ranges(partition, within.span)[:1]:
                for term in latest.keys() & terms if inside else ():
                    if not (ids := latest[term]) or low <= min(ids) <= max(ids) <= high:
                        known[term] = ids
        if new := [term for term in terms if term not in known]:
            known.update(
                zip(new, self._holding(partition, [[t] for t in new], within), strict=True)
            )
        return {term: known[term] for term in terms}

    def _deeper(
        self,
        partition: Partition,
        postings: Mapping[str, list[int]],
        worth: Mapping[str, float],
        within: Within,
    ) -> dict[str, set[int]]:
        """Common terms were not read far back, so also ask for the entries that hold several."""
        if all(len(ids) < self._depth for ids in postings.values()):
            return {}
        ranked = sorted((term for term in worth if postings[term]), key=lambda t: -worth[t])
        sizes = {min(2**power, len(ranked)) for power in range(1, CONJUNCTIONS + 1)} - {1}
        groups = [ranked[:size] for size in sizes]
        fuller: dict[str, set[int]] = {}
        for group, ids in zip(groups, self._holding(partition, groups, within), strict=True):
            for term in group if ids else ():
                fuller.setdefault(term, set(postings[term])).update(ids)
        return fuller

    def _holding(
        self, partition: Partition, groups: list[list[str]], within: Within
    ) -> list[list[int]]:
        if within.user_id is not None:
            groups = [[*group, index.person_term(within.user_id)] for group in groups]
        ranges = self._ranges(partition, within.span) if within.span else None
        return index.holding(self.connection, partition, groups, self._depth, within.span, ranges)
