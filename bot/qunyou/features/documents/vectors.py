"""Vectors, which let a search find a passage by other words. Documents work without them."""

import json
import sqlite3
import time
from collections.abc import Collection, Sequence
from functools import partial

from qunyou.agent.feature import Host
from qunyou.chat.types import Chat, UserError
from qunyou.features.documents.library import Document, Library, passages_of
from qunyou.features.documents.ranking import POOL, QUERY_CHARS, Similar
from qunyou.features.documents.reading import index
from qunyou.features.documents.settings import DocumentSettings
from qunyou.llm.types import ModelError
from qunyou.text.vectors import closeness, cosines_to, pack

BATCH, SCANNED_AT_ONCE = 10, 1000
MAX_PASSAGES = 20_000
"""It bounds both what they cost and how long a search takes."""
QUERY_SECONDS, REST_SECONDS = 3, 300
ALERT = "documents vectors"


class Vectors:
    def __init__(self, bot: Host[DocumentSettings], library: Library) -> None:
        self._bot, self._library = bot, library
        self._resting_until = 0.0

    @property
    def embedder(self) -> str:
        """Empty if none is to be used."""
        return (
            self._bot.models.name("embedding")
            if self._bot.config.settings.documents_vectors
            else ""
        )

    def chosen(self) -> list[Document]:
        """Those that get vectors: the smallest, as many as fit."""
        chosen, left = [], MAX_PASSAGES
        for document in sorted(self._library.all("ready"), key=lambda d: d.passages):
            if (left := left - document.passages) >= 0:
                chosen.append(document)
        return chosen

    def made(self, document: Document) -> int:
        return document.embedded if document.embedder == self.embedder != "" else 0

    async def similar(
        self, documents: Sequence[Document], query: str, chat: Chat | None
    ) -> Similar | None:
        """None when there are no vectors or the model is down: words alone then decide."""
        if not query.strip() or not any(map(self.made, documents)):
            return None
        try:
            (vector,) = await self._bot.models.embed(
                [query[-QUERY_CHARS:]], chat, deadline=QUERY_SECONDS
            )
        except ModelError:
            return None
        return partial(_similar, vector, {d.id for d in self.chosen() if self.made(d)})

    async def tick(self) -> None:
        if not self._library.all("ready") or time.monotonic() < self._resting_until:
            return
        try:
            while name := self.embedder:
                if not (behind := [d for d in self.chosen() if self.made(d) < d.passages]):
                    break
                await self._advance(behind[0], name)
                self._bot.alerts.clear(ALERT)
        except UserError as error:
            self._resting_until, name = time.monotonic() + REST_SECONDS, self.embedder
            text = f"资料的向量还没做完，先只按字面查找：{error}"
            self._bot.alerts.report(
                ALERT, text, tell=False, lasts=lambda: self.embedder == name and self.chosen()
            )

    async def _advance(self, document: Document, name: str) -> None:
        """A batch that the provider refuses is left without vectors."""
        start, (first, last) = self.made(document), index.ends(document.id)
        batch = await self._library.read(lambda c: passages_of(c, document.id, start, BATCH))
        try:
            texts = [passage.shown for passage in batch]
            found = await self._bot.models.embed(texts, background=True)
        except ModelError as error:
            if error.kind != "refused":
                raise
            found = []

        def save(connection: sqlite3.Connection) -> None:
            advance = (
                "UPDATE documents SET embedder = ?, embedded = ? WHERE id = ? AND state = 'ready'"
            )
            reached = min(start + BATCH, document.passages)
            if connection.execute(advance, (name, reached, document.id)).rowcount:
                connection.execute(
                    "DELETE FROM vectors WHERE id BETWEEN ? AND ?", (first + start, last)
                )
                rows = enumerate(pack(found) if found else (), first + start)
                connection.executemany("INSERT INTO vectors VALUES (?, ?)", rows)

        await self._library.write(save)


def _similar(
    vector: Sequence[float],
    usable: Collection[int],
    connection: sqlite3.Connection,
    documents: Sequence[Document],
    found: Collection[int],
) -> dict[int, float]:
    ranges = json.dumps([index.ends(d.id) for d in documents if d.id in usable])
    rows = connection.execute(
        "SELECT vectors.id, vector FROM json_each(?) CROSS JOIN vectors"
        " WHERE vectors.id BETWEEN json_extract(value, '$[0]') AND json_extract(value, '$[1]')"
        " AND length(vector) = ?",
        (ranges, len(vector)),
    )
    cosines: dict[int, float] = {}
    while stored := dict(rows.fetchmany(SCANNED_AT_ONCE)):
        cosines |= cosines_to(vector, stored)
    return closeness(cosines, sorted(cosines, key=lambda id_: -cosines[id_])[:POOL], found)
