"""Choosing which entries a judge gets to see, when a book has more than it may be shown."""

import asyncio
import hashlib
import heapq
import logging
import time
from array import array
from dataclasses import dataclass
from itertools import islice
from typing import Any
from weakref import WeakKeyDictionary

from qunyou.chat.jobs import Jobs
from qunyou.chat.types import UserError
from qunyou.features.lore.book import Book
from qunyou.features.lore.entry import Entry
from qunyou.features.lore.rows import Vectors
from qunyou.features.lore.search import NAMED, Search
from qunyou.features.lore.settings import Tuning
from qunyou.features.lore.situation import Situation
from qunyou.llm.models import Models

log = logging.getLogger(__name__)
QUERY_CHARS = 400
EARLIER = 0.4
"""How much older lines count beside the newest."""
RECENT = NEAR = NAMED / 4
EMBED_BATCH = 64
EMBED_SECONDS = 2
RETRY_SECONDS = 600


@dataclass
class _Meanings:
    model: str
    retry: float = float("inf")
    matrix: Any = None


class Shortlist:
    def __init__(self, models: Models, vectors: Vectors, jobs: Jobs) -> None:
        self._models, self._vectors, self._jobs = models, vectors, jobs
        self._searches: WeakKeyDictionary[Book, asyncio.Task[Search]] = WeakKeyDictionary()
        self._meanings: WeakKeyDictionary[Book, _Meanings] = WeakKeyDictionary()

    async def of(self, situation: Situation, books: list[Book], tuning: Tuning) -> list[Entry]:
        """In a fixed order, so that an unchanged list is an unchanged prompt."""
        limit, total = tuning.lore_candidates, sum(len(book.managed) for book in books)
        if total <= limit:
            return [entry for book in books for entry in book.managed]
        said = situation.said(tuning.lore_search_messages) or [""]
        fresh, older = said[1 : len(situation.fresh)], said[max(len(situation.fresh), 1) :]
        texts = {"\n".join(older)[:QUERY_CHARS]: EARLIER, "\n".join(fresh)[:QUERY_CHARS]: 0.7}
        texts[said[0][:QUERY_CHARS]] = 1
        near = await self._near(situation, books, "\n".join(said[:3])[:QUERY_CHARS], limit // 4 + 1)
        scores: dict[tuple[int, int], float] = {}
        searches = [await self._search(book) for book in books]
        for rank, (book, search) in enumerate(zip(books, searches, strict=True)):
            found = search.scores(texts)
            for ref in situation.timers.recent[: limit // 5]:
                if ref in search.places:
                    found[search.places[ref]] += RECENT
            for place in near.get(book, ()):
                found[place] += NEAR
            for place in heapq.nlargest(limit, found, key=found.__getitem__):
                scores[rank, place] = found[place]
        chosen = heapq.nlargest(limit, scores, key=scores.__getitem__)
        if total <= 3 * limit:
            # In a book this small, an entry that nothing points to is still a fair guess.
            every = ((rank, n) for rank, book in enumerate(books) for n in range(len(book.managed)))
            chosen += islice((spot for spot in every if spot not in scores), limit - len(chosen))
        return [searches[rank].entries[place] for rank, place in sorted(chosen)]

    async def _search(self, book: Book) -> Search:
        if book not in self._searches:
            self._searches[book] = self._jobs.start(asyncio.to_thread(Search, book.shuffled))
        return await asyncio.shield(self._searches[book])

    async def _near(
        self, situation: Situation, books: list[Book], text: str, count: int
    ) -> dict[Book, list[int]]:
        """Each book's closest entries in meaning, as far as vectors are ready."""
        matrices = {book: m for book in books if (m := self._matrix(book)) is not None}
        if not matrices:
            return {}
        try:
            (query,) = await self._models.embed([text], situation.chat, deadline=EMBED_SECONDS)
        except UserError:
            return {}
        return {
            book: _nearest(matrix, query, count)
            for book, matrix in matrices.items()
            if matrix.shape[1] == len(query)
        }

    def _matrix(self, book: Book) -> Any:
        if not (model := self._models.name("embedding")):
            return None
        known = self._meanings.get(book)
        if not known or known.model != model or known.retry < time.monotonic():
            known = self._meanings[book] = _Meanings(model)
            self._jobs.start(self._embed(book, known))
        return known.matrix

    async def _embed(self, book: Book, meanings: _Meanings) -> None:
        texts = [
            " ".join((entry.title, *skill.aliases, skill.description, skill.trigger))
            for entry, skill in book.shuffled.items()
        ]
        digests = [_digest(f"{meanings.model}\n{text}") for text in texts]
        wanted = dict(zip(digests, texts, strict=True))
        try:
            known = await self._vectors.keep(book.name, wanted)
            missing = iter(wanted.keys() - known)
            while batch := list(islice(missing, EMBED_BATCH)):
                made = await self._models.embed([wanted[key] for key in batch], background=True)
                packed = {key: array("f", v).tobytes() for key, v in zip(batch, made, strict=True)}
                await self._vectors.add(book.name, packed)
                known |= packed
            meanings.matrix = await asyncio.to_thread(_stack, [known[key] for key in digests])
        except (UserError, ValueError) as error:
            log.warning("世界书 %s 的向量没有算完，稍后再试：%s", book.name, error)
            meanings.retry = time.monotonic() + RETRY_SECONDS


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=10).hexdigest()


def _nearest(matrix: Any, query: list[float], count: int) -> list[int]:
    import numpy

    # Not `@`, whose threads are slow to start on a busy machine.
    closeness = numpy.einsum("ij,j->i", matrix, numpy.asarray(query, numpy.float32))
    return list(closeness.argsort()[-count:].tolist())


def _stack(vectors: list[bytes]) -> Any:
    import numpy

    matrix = numpy.stack([numpy.frombuffer(vector, numpy.float32) for vector in vectors])
    return matrix / numpy.maximum(numpy.linalg.norm(matrix, axis=1, keepdims=True), 1e-9)
