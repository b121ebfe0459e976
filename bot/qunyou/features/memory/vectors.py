"""Vectors, which let a search find what was said in other words. Memory works without them."""

import asyncio
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from sqlalchemy import Connection, bindparam, select, update

from qunyou.agent.feature import Host
from qunyou.chat.types import Chat, UserError
from qunyou.config.blocked import blocked_word
from qunyou.features.memory import index
from qunyou.features.memory.hits import forgotten
from qunyou.features.memory.index import Entry, Partition
from qunyou.features.memory.matching import Matcher, Within
from qunyou.features.memory.pacing import paced
from qunyou.features.memory.settings import MemorySettings
from qunyou.features.memory.tables import entries, partitions, vectors
from qunyou.llm.types import ModelError
from qunyou.store.database import StoreError
from qunyou.store.sqlite import Prepared, listed, upsert
from qunyou.text.vectors import closeness, cosines_to, pack

BATCH = 32
WAIT_SECONDS = 15
"""How long a line waits for others to share its request."""
REST_SECONDS = 60
QUERY_SECONDS = 3
MAX_CHARS = 400
SCANNED, SCANNED_AT_ONCE = 20_000, 1000
CANDIDATES = 60

MADE = select(vectors).where(vectors.c.id.between(bindparam("first"), bindparam("last")))
LATEST = Prepared(MADE.order_by(vectors.c.id.desc()).limit(bindparam("limit")))
BY_IDS = Prepared(select(vectors).where(vectors.c.id.in_(listed("ids"))))


@dataclass(frozen=True)
class Meaning:
    """A query's vector."""

    embedder: str
    vector: Sequence[float]

    def similar(self, matcher: Matcher, within: Within, found: Collection[int]) -> dict[int, float]:
        """From 0 for an average entry to 1 for the closest, for the closest and those `found`."""
        cosines: dict[int, float] = {}
        for partition in matcher.partitions.values():
            if (partition.embedder, partition.width) != (self.embedder, len(self.vector)):
                continue
            for stored in filter(None, _load(matcher.connection, partition, found)):
                cosines |= cosines_to(self.vector, stored)
        closest = sorted(cosines, key=cosines.__getitem__, reverse=True)
        admitted = filter(within.admits, matcher.load(closest[: CANDIDATES * 4]))
        return closeness(cosines, [entry.id for entry in admitted][:CANDIDATES], found)


class Vectors:
    def __init__(self, bot: Host[MemorySettings]) -> None:
        self._config, self._database = bot.config, bot.store.database
        self._models, self._alerts, self._going = bot.models, bot.alerts, bot.store.lines.going
        self._resting_until = 0.0
        self._seen: tuple[str, int] | None = None

    async def meaning(self, chat: Chat, text: str) -> Meaning | None:
        """None when there is no model or it is down: the search then goes by words alone."""
        if not self._usable() or not text.strip() or chat.is_simulated:
            return None
        name = self._models.name("embedding")
        try:
            (vector,) = await self._models.embed([text[:MAX_CHARS]], chat, deadline=QUERY_SECONDS)
        except ModelError as error:
            if error.kind != "refused":
                self._rest(error)
            return None
        self._notice(name, len(vector))
        return Meaning(name, vector)

    async def tick(self) -> None:
        # What cannot be stored would be paid for again.
        if self._usable() and "store" not in self._alerts.active:
            try:
                await self.catch_up(patient=True)
            except (ModelError, StoreError) as error:
                self._rest(error)

    async def catch_up(
        self, *, patient: bool = False, progress: Callable[[int], None] = lambda _: None
    ) -> None:
        """Embed what has no vector of the present model, a batch of each chat in turn."""
        working = True
        while working and (name := self._models.name("embedding")):
            working = False
            for partition in await self._database.read(partial(_behind, embedder=name)):
                if partition.embedder != name:
                    partition = partition._replace(embedder=name, width=0, embedded=0)
                step = self._advance(partition, patient)
                if done := await (paced(step) if patient else step):
                    progress(done)
                    working = True

    async def _advance(self, partition: Partition, patient: bool) -> int:
        batch = await self._database.read(lambda c: index.following(c, partition, BATCH))
        if patient and 0 < len(batch) < BATCH and 0 <= time.time() - batch[0].time < WAIT_SECONDS:
            return 0
        chat, settings = Chat.parse(partition.chat), self._config.settings
        gone = self._database.peek(lambda c: forgotten(c, self._going))
        wanted = [e for e in batch if e.ref not in gone and not blocked_word(settings, e.text)]
        made = {} if chat.is_simulated else await self._embed(chat, wanted)
        width = len(next(iter(made.values()))) if made else partition.width
        reached = batch[-1].id - partition.entry(0) if len(batch) == BATCH else partition.last
        if made:
            self._notice(partition.embedder, width)
        if partition.width not in (0, width):
            made, reached = {}, 0
        advanced = partition._replace(width=width, embedded=reached)
        await self._database.write(lambda c: _save(c, advanced, made))
        return len(batch)

    async def _embed(self, chat: Chat, batch: Sequence[Entry]) -> dict[int, bytes]:
        """A text that the provider refuses is left without a vector."""
        if not batch:
            return {}
        try:
            texts = [entry.text[:MAX_CHARS] for entry in batch]
            found = await self._models.embed(texts, chat, background=True)
        except ModelError as error:
            if error.kind != "refused":
                raise
            if not (half := len(batch) // 2):
                return {}
            return await self._embed(chat, batch[:half]) | await self._embed(chat, batch[half:])
        self._alerts.clear("vectors")
        packed = await asyncio.to_thread(pack, found)
        return {entry.id: vector for entry, vector in zip(batch, packed, strict=True)}

    def _notice(self, name: str, width: int) -> None:
        """A provider can change the model behind a name."""
        if self._seen != (name, width):
            self._database.defer(lambda c: _restart(c, name, width))
            self._seen = name, width

    def _usable(self) -> bool:
        return self._models.has("embedding") and time.monotonic() >= self._resting_until

    def _rest(self, error: UserError) -> None:
        self._resting_until = time.monotonic() + REST_SECONDS
        name = self._models.name("embedding")
        self._alerts.report(
            "vectors",
            f"向量模型暂时不能用，记忆先只按字面查找：{error}",
            tell=False,
            lasts=lambda: self._models.name("embedding") == name,
        )


def _behind(connection: Connection, embedder: str) -> list[Partition]:
    lagging = (partitions.c.embedder != embedder) | (partitions.c.embedded < partitions.c.last)
    return [Partition(*row) for row in connection.execute(select(partitions).where(lagging))]


def _save(connection: Connection, partition: Partition, made: Mapping[int, bytes]) -> None:
    """Store the vectors of entries that still exist, and the progress that `partition` states."""
    alive = connection.scalars(select(entries.c.id).where(entries.c.id.in_(made)))
    upsert(connection, vectors, [{"id": id_, "vector": made[id_]} for id_ in alive])
    progress = {
        "embedder": partition.embedder,
        "width": partition.width,
        "embedded": partition.embedded,
    }
    connection.execute(update(partitions).where(partitions.c.id == partition.id).values(progress))


def _restart(connection: Connection, embedder: str, width: int) -> None:
    """Begin again wherever a model of this name once gave another width."""
    changed = (partitions.c.embedder == embedder) & (partitions.c.width != width)
    connection.execute(update(partitions).where(changed).values(width=width, embedded=0))


def _load(
    connection: Connection, partition: Partition, more: Collection[int]
) -> Iterator[dict[int, bytes]]:
    """The vectors of those in `more`, then of the latest entries, a few at a time."""
    first, last = partition.entry(1), partition.entry(partition.embedded)
    rows = BY_IDS.rows(connection, ids=[id_ for id_ in more if first <= id_ <= last])
    yield {id_: vector for id_, vector in rows if len(vector) == partition.width}
    for _ in range(SCANNED // SCANNED_AT_ONCE):
        if not (rows := LATEST.rows(connection, first=first, last=last, limit=SCANNED_AT_ONCE)):
            return
        last = rows[-1][0] - 1
        yield {id_: vector for id_, vector in rows if len(vector) == partition.width}
