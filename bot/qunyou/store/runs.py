"""Traces of runs: what the owner reads to learn why the bot spoke or kept quiet."""

import hashlib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NotRequired, TypedDict

from sqlalchemy import ColumnElement, Connection, delete, insert, or_, select, update

from qunyou.chat.types import Chat, Line
from qunyou.store.database import Database
from qunyou.store.lines import Reason
from qunyou.store.sqlite import insert_new, upsert
from qunyou.store.tables import prompt_blocks, run_sources, runs

FORGOTTEN = "（相关消息已被遗忘）"
SHARED_CHARS = 200
"""A text this long is stored once for all the runs of a chat, and a fixed one once for all."""

Outcome = Literal["running", "replied", "silent", "withheld", "cancelled", "failed", "judged"]
EventKind = Literal["request", "answer", "call", "sent", "lore", "note", "error"]


class Piece(TypedDict):
    """A block of a request: `text`, or the ids of `lines`, or the hash of a shared `block`."""

    label: str
    role: str
    text: NotRequired[str]
    fixed: NotRequired[bool]
    block: NotRequired[str]
    lines: NotRequired[list[int]]


class Details(TypedDict, total=False):
    """Only `text` may hold chat or model text: it is blanked when a line is forgotten."""

    text: str
    pieces: list[Piece]
    lines: list[int]
    tokens: int
    cached: int
    yuan: float


class Event(Details):
    at: float
    """Seconds since the run began."""
    kind: EventKind
    label: str


@dataclass
class Run:
    id: int
    chat: Chat
    time: float
    kind: Literal["reply", "judge"]
    reason: str
    outcome: Outcome = "running"
    seconds: float = 0
    tokens: int = 0
    yuan: float = 0
    since: float = 0
    """The time of the oldest line in its history."""
    triggers: list[int] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    sources: set[int] = field(default_factory=set)
    """Lines outside its history that it saw, or that what it saw was derived from."""


class Runs:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._finished = database.batch(_save)

    def add(self, run: Run) -> None:
        self._finished.add(run)

    async def page(
        self,
        limit: int,
        chat: Chat | None = None,
        outcome: str = "",
        before: float | None = None,
    ) -> list[Run]:
        """Newest first, without their events."""
        query = select(*(column for column in runs.c if column is not runs.c.events))
        if chat:
            query = query.where(runs.c.chat == chat.key)
        if outcome:
            query = query.where(runs.c.outcome == outcome)
        if before is not None:
            query = query.where(runs.c.time < before)
        query = query.order_by(runs.c.time.desc()).limit(limit)
        return await self._database.read_fresh(lambda c: [*map(_run, c.execute(query).mappings())])

    async def get(self, run_id: int) -> Run | None:
        """One run, with the text of its shared blocks put back."""

        def load(connection: Connection) -> Run | None:
            row = connection.execute(select(runs).where(runs.c.id == run_id)).mappings().first()
            if not row:
                return None
            run = _run(row)
            shared = [piece for piece in _pieces(run.events) if "block" in piece]
            wanted = prompt_blocks.c.hash.in_({piece["block"] for piece in shared})
            texts = {
                r.hash: r.text for r in connection.execute(select(prompt_blocks).where(wanted))
            }
            for piece in shared:
                piece["text"] = texts.get(piece["block"], FORGOTTEN)
            return run

        return await self._database.read_fresh(load)

    async def trim(self, keep: int) -> None:
        def remove(connection: Connection) -> None:
            newest = select(runs.c.time).order_by(runs.c.time.desc())
            if (edge := connection.scalar(newest.offset(keep).limit(1))) is None:
                return
            old = select(runs.c.id).where(runs.c.time <= edge)
            connection.execute(delete(run_sources).where(run_sources.c.run_id.in_(old)))
            connection.execute(delete(runs).where(runs.c.time <= edge))
            connection.execute(delete(prompt_blocks).where(prompt_blocks.c.used < edge))

        await self._database.write(remove)

    def forgetting(self, connection: Connection, going: Sequence[Line], reason: Reason) -> None:
        saw: list[ColumnElement[bool]] = []
        for chat in {line.chat for line in going}:
            times = [line.time for line in going if line.chat == chat]
            ended = runs.c.time + runs.c.seconds
            saw.append(
                (runs.c.chat == chat.key) & (runs.c.since <= max(times)) & (ended >= min(times))
            )
        self.blank_those_that_saw(connection, [line.id for line in going], *saw)

    def blank_those_that_saw(
        self, connection: Connection, ids: Collection[int], *others: ColumnElement[bool]
    ) -> None:
        told = select(run_sources.c.run_id).where(run_sources.c.line_id.in_(ids))
        saw = or_(runs.c.id.in_(told), *others)
        for row in connection.execute(select(runs.c.id, runs.c.events).where(saw)).all():
            own = [p for p in _pieces(row.events) if "block" in p and p.get("fixed") is False]
            if own:
                hashes = [piece.pop("block") for piece in own]
                connection.execute(delete(prompt_blocks).where(prompt_blocks.c.hash.in_(hashes)))
            for piece in own:
                piece["text"] = ""
            if blank(row.events):
                connection.execute(update(runs).where(runs.c.id == row.id), {"events": row.events})
        connection.execute(delete(run_sources).where(run_sources.c.line_id.in_(ids)))


def blank(events: Sequence[Event]) -> bool:
    """Remove all chat and model text from the events; return whether there was any."""
    holders: list[Event | Piece] = [*events, *(p for p in _pieces(events) if not p.get("fixed"))]
    holding = [item for item in holders if item.get("text", FORGOTTEN) != FORGOTTEN]
    for item in holding:
        item["text"] = FORGOTTEN
    return bool(holding)


def _pieces(events: Iterable[Event]) -> list[Piece]:
    return [piece for event in events for piece in event.get("pieces", ())]


def _run(row: Any) -> Run:
    return Run(**{**row, "chat": Chat.parse(row["chat"])})


def _save(connection: Connection, finished: Sequence[Run]) -> None:
    blocks: dict[str, bytes] = {}

    def share(chat: Chat, piece: Piece) -> Piece:
        if not (fixed := piece.get("fixed", False)) and len(piece.get("text", "")) < SHARED_CHARS:
            return piece
        text, scope = piece["text"].encode(errors="replace"), b"" if fixed else chat.key.encode()
        blocks[key := hashlib.blake2b(scope + text, digest_size=10).hexdigest()] = text
        return {"label": piece["label"], "role": piece["role"], "block": key, "fixed": fixed}

    def slim(chat: Chat, event: Event) -> Event:
        pieces = [share(chat, piece) for piece in event.get("pieces", ())]
        return {**event, "pieces": pieces} if pieces else event

    rows = [
        {name: getattr(run, name) for name in runs.c.keys()}  # noqa: SIM118
        | {"chat": run.chat.key, "events": [slim(run.chat, event) for event in run.events]}
        for run in finished
    ]
    connection.execute(insert(runs), rows)
    used = max(run.time + run.seconds for run in finished)
    shared = [{"hash": key, "text": text.decode(), "used": used} for key, text in blocks.items()]
    upsert(connection, prompt_blocks, shared)
    sources = [{"line_id": line, "run_id": run.id} for run in finished for line in run.sources]
    insert_new(connection, run_sources, sources)
