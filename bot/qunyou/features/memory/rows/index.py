"""The search index: an entry for each line and note, on a shelf of its chat.

An entry's id is its shelf's id followed by a running number. So a chat is a range of ids, and
lines that follow each other have ids that do.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Literal, NamedTuple

from sqlalchemy import (
    Connection,
    bindparam,
    delete,
    func,
    insert,
    select,
    true,
    update,
)

from qunyou.features.memory.rows import fulltext
from qunyou.features.memory.rows.fulltext import NUMBER_BITS
from qunyou.features.memory.tables import entries, notes, shelves, vectors
from qunyou.store.sqlite import Prepared, listed
from qunyou.store.tables import lines

Kind = Literal["lines", "notes"]
Span = tuple[float, float]

SHELVES = Prepared(select(shelves).where(shelves.c.chat.in_(listed("chats"))))
RESIZE = (
    update(shelves)
    .where(shelves.c.id == bindparam("shelf"))
    .values(
        last=shelves.c.last + bindparam("numbered"),
        size=shelves.c.size + bindparam("more"),
        length=shelves.c.length + bindparam("longer"),
    )
)
WITH_TEXT = select(
    *(entries.c[name] for name in ("id", "ref", "user_id", "time")),
    func.coalesce(lines.c.text, notes.c.topic + " " + notes.c.text),
).select_from(
    entries.outerjoin(lines, lines.c.id == entries.c.ref).outerjoin(
        notes, notes.c.id == entries.c.ref
    )
)
BY_IDS = Prepared(WITH_TEXT.where(entries.c.id.in_(listed("ids"))))
SPEAKERS = Prepared(
    select(entries.c.id, entries.c.user_id, entries.c.time).where(entries.c.id.in_(listed("ids")))
)
IN_SPAN = (
    entries.c.shelf == bindparam("shelf"),
    entries.c.time >= bindparam("start"),
    entries.c.time < bindparam("end"),
)
ENDS = Prepared(select(func.min(entries.c.id), func.max(entries.c.id)).where(*IN_SPAN))
DURING = Prepared(
    select(entries.c.id).where(*IN_SPAN).order_by(entries.c.time.desc()).limit(bindparam("limit"))
)
WAITING = entries.c.waiting == true()


class Shelf(NamedTuple):
    id: int
    chat: str
    kind: Kind
    last: int
    """The running number of the newest entry. None is used twice."""
    size: int
    length: int
    """Of all its entries together, in terms."""
    embedder: str
    width: int
    embedded: int
    """Entries up to this running number have a vector of `width` made by `embedder`."""

    def entry(self, number: int) -> int:
        return self.id << NUMBER_BITS | number


class Document(NamedTuple):
    """A line or a note, as it is added and again when it is removed."""

    chat: str
    ref: int
    user_id: str
    """Who said the line, or whom the note is about. Empty for the bot and for episodes."""
    time: float
    terms: Sequence[str]
    waiting: bool = False
    """Whether a digest has yet to read it."""


class Entry(NamedTuple):
    id: int
    ref: int
    user_id: str
    time: float
    text: str

    @property
    def shelf(self) -> int:
        return self.id >> NUMBER_BITS


def person_term(user_id: str) -> str:
    return f"@{user_id}"


def shelves_of(connection: Connection, chats: Iterable[str]) -> list[Shelf]:
    return [Shelf(*row) for row in SHELVES.rows(connection, chats=list(chats))]


def add(connection: Connection, kind: Kind, documents: Sequence[Document]) -> None:
    by_chat: defaultdict[str, list[Document]] = defaultdict(list)
    for document in documents:
        by_chat[document.chat].append(document)
    if not by_chat:
        return
    found = {shelf.chat: shelf for shelf in shelves_of(connection, by_chat) if shelf.kind == kind}
    if missing := [{"chat": chat, "kind": kind} for chat in by_chat if chat not in found]:
        made = connection.execute(insert(shelves).returning(shelves), missing)
        found |= {row.chat: Shelf._make(row) for row in made}
    rows, indexed, sizes = [], [], []
    for chat, new in by_chat.items():
        shelf = found[chat]
        for id_, document in enumerate(new, shelf.entry(shelf.last + 1)):
            _, ref, user_id, time, _, waiting = document
            row = {"id": id_, "shelf": shelf.id, "ref": ref, "user_id": user_id, "time": time}
            rows.append(row | {"waiting": waiting})
            indexed.append((id_, _terms(document)))
        longer = sum(len(document.terms) for document in new)
        sizes.append({"shelf": shelf.id, "numbered": len(new), "more": len(new), "longer": longer})
    connection.execute(insert(entries), rows)
    connection.execute(RESIZE, sizes)
    fulltext.add(connection, indexed)


def remove(connection: Connection, documents: Sequence[Document]) -> None:
    """Those that were never added are passed over."""
    by_ref = {document.ref: document for document in documents}
    removing = delete(entries).where(entries.c.ref.in_(by_ref))
    gone = connection.execute(
        removing.returning(entries.c.id, entries.c.shelf, entries.c.ref)
    ).all()
    if not gone:
        return
    fulltext.remove(connection, [(row.id, _terms(by_ref[row.ref])) for row in gone])
    connection.execute(delete(vectors).where(vectors.c.id.in_([row.id for row in gone])))
    lengths: Counter[int] = Counter()
    for row in gone:
        lengths[row.shelf] += len(by_ref[row.ref].terms)
    sizes = [
        {"shelf": shelf, "numbered": 0, "more": -count, "longer": -lengths[shelf]}
        for shelf, count in Counter(row.shelf for row in gone).items()
    ]
    connection.execute(RESIZE, sizes)


def load(connection: Connection, ids: Collection[int]) -> dict[int, Entry]:
    rows = BY_IDS.rows(connection, ids=list(ids)) if ids else ()
    return {row[0]: Entry._make(row) for row in rows}


def speakers(connection: Connection, ids: Collection[int]) -> dict[int, tuple[str, float]]:
    """(user id, time) of entries. Unlike their texts, these lie side by side on the disk."""
    rows = SPEAKERS.rows(connection, ids=list(ids))
    return {id_: (user_id, time) for id_, user_id, time in rows}


def ids_of(connection: Connection, refs: Collection[int]) -> list[int]:
    query = select(entries.c.id).where(entries.c.ref.in_(refs)).order_by(entries.c.id)
    return list(connection.scalars(query))


def following(connection: Connection, shelf: Shelf, limit: int) -> list[Entry]:
    """The next entries that have no vector yet, in order."""
    later = entries.c.id.between(shelf.entry(shelf.embedded + 1), shelf.entry(shelf.last))
    rows = connection.execute(WITH_TEXT.where(later).order_by(entries.c.id).limit(limit))
    return [Entry._make(row) for row in rows]


def holding(
    connection: Connection,
    shelf: Shelf,
    groups: Sequence[Sequence[str]],
    limit: int,
    span: Span | None = None,
) -> list[list[int]]:
    """For each group of terms, the latest entries that hold them all."""
    first, last = shelf.entry(1), shelf.entry(shelf.last)
    if span:
        ((first, last),) = ENDS.rows(connection, shelf=shelf.id, start=span[0], end=span[1])
        if first is None:
            return [[] for _ in groups]
    return fulltext.match(connection, groups, (first, last), limit, span)


def during(connection: Connection, shelf: Shelf, span: Span, limit: int) -> list[int]:
    """The latest entries of a period, newest first."""
    rows = DURING.rows(connection, shelf=shelf.id, start=span[0], end=span[1], limit=limit)
    return [id_ for (id_,) in rows]


def backlog(connection: Connection) -> list[tuple[str, int, float]]:
    """(chat, how many lines wait for a digest, the time of the newest) where any do."""
    counts = (
        select(entries.c.shelf, func.count().label("lines"), func.max(entries.c.time).label("time"))
        .where(WAITING)
        .group_by(entries.c.shelf)
        .subquery()
    )
    query = select(shelves.c.chat, counts.c.lines, counts.c.time)
    rows = connection.execute(query.join_from(counts, shelves, shelves.c.id == counts.c.shelf))
    return [(chat, count, time) for chat, count, time in rows]


def waiting(connection: Connection, chat: str, limit: int) -> list[int]:
    """The ids of the oldest lines that wait for a digest."""
    shelf = select(shelves.c.id).where(shelves.c.chat == chat, shelves.c.kind == "lines")
    query = select(entries.c.ref).where(entries.c.shelf == shelf.scalar_subquery(), WAITING)
    return list(connection.scalars(query.order_by(entries.c.time, entries.c.id).limit(limit)))


def set_waiting(connection: Connection, line_ids: Collection[int], value: bool) -> None:
    if line_ids:
        marking = update(entries).where(entries.c.ref == bindparam("line")).values(waiting=value)
        connection.execute(marking, [{"line": id_} for id_ in line_ids])


def _terms(document: Document) -> set[str]:
    return {*document.terms, person_term(document.user_id)}
