"""The search index: an entry for each line and note, in a partition of its chat.

An entry's id is its partition's id followed by a running number. So a chat is a range of ids, and
lines that follow each other have ids that do.

SQLite's full-text index serves as bare lists of which entries hold which term. Terms are stored as
checksums, because FTS5 keeps a deleted term until its segments are merged. The partition's id
seeds the checksum, so that each partition has lists of its own.
"""

import json
import struct
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import repeat
from operator import itemgetter
from typing import Any, Literal, NamedTuple
from zlib import crc32

from sqlalchemy import Connection, bindparam, delete, func, insert, select, true, update
from sqlalchemy.sql import ColumnElement

from qunyou.features.memory.tables import entries, notes, partitions, tallies, vectors
from qunyou.store.sqlite import Prepared, fetch, listed
from qunyou.store.tables import lines

Kind = Literal["lines", "notes"]
Range = tuple[int, int, bool]
"""The lowest and highest id, and whether all entries between them are of a period."""
Span = tuple[float, float]

PARTITIONS = Prepared(select(partitions).where(partitions.c.chat.in_(listed("chats"))))
RESIZE = (
    update(partitions)
    .where(partitions.c.id == bindparam("of"))
    .values(
        last=partitions.c.last + bindparam("numbered"),
        size=partitions.c.size + bindparam("more"),
        length=partitions.c.length + bindparam("longer"),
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
    entries.c.partition == bindparam("partition"),
    entries.c.time >= bindparam("start"),
    entries.c.time < bindparam("end"),
)
DURING = Prepared(
    select(entries.c.id).where(*IN_SPAN).order_by(entries.c.time.desc()).limit(bindparam("limit"))
)
WAITING = entries.c.waiting == true()
WAITS_HERE = (entries.c.partition == partitions.c.id) & WAITING
BACKLOG = Prepared(
    select(
        partitions.c.chat,
        select(func.count())
        .select_from(
            select(entries.c.time)
            .where(WAITS_HERE)
            .correlate(partitions)
            .limit(bindparam("most"))
            .subquery()
        )
        .scalar_subquery(),
        select(func.max(entries.c.time)).where(WAITS_HERE).scalar_subquery(),
    ).where(partitions.c.kind == "lines")
)

NUMBER_BITS, BLOCK_BITS = 32, 10
DAY = 86400

BLOCKS = """
    SELECT min(low) FILTER (WHERE meets), max(high) FILTER (WHERE meets),
        min(earliest) >= :start AND max(latest) < :end
    FROM (SELECT *, latest >= :start AND earliest < :end AS meets
        FROM memory_stretches WHERE shelf = :partition)
    GROUP BY block HAVING max(meets) ORDER BY block DESC
"""
TALLY = """
    INSERT INTO memory_tallies VALUES (?, ?, ?, ?) ON CONFLICT (shelf, user_id)
    DO UPDATE SET size = size + excluded.size, latest = max(latest, excluded.latest)
"""
STRETCH = """
    INSERT INTO memory_stretches VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (shelf, day, block)
    DO UPDATE SET high = excluded.high,
        earliest = min(earliest, excluded.earliest), latest = max(latest, excluded.latest)
"""
ADD = "INSERT INTO memory_terms(rowid, terms) VALUES (?, ?)"
REMOVE = "INSERT INTO memory_terms(memory_terms, rowid, terms) VALUES ('delete', ?, ?)"
MERGE = "INSERT INTO memory_terms(memory_terms, rank) VALUES ('merge', ?)"
MATCH = """
    SELECT (SELECT json_group_array(id) FROM (
        SELECT memory_terms.rowid AS id FROM memory_terms {join}
        WHERE memory_terms MATCH wanted.value AND memory_terms.rowid BETWEEN ? AND ? {during}
        ORDER BY memory_terms.rowid DESC LIMIT ?
    )) FROM json_each(?) AS wanted
"""
ANY_TIME = MATCH.format(join="", during="")
IN_PERIOD = MATCH.format(
    join="CROSS JOIN memory_entries AS entry ON entry.id = memory_terms.rowid",
    during="AND entry.time >= ? AND entry.time < ?",
)
MERGE_PAGES = 200


class Partition(NamedTuple):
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
    def partition(self) -> int:
        return self.id >> NUMBER_BITS


def person_term(user_id: str) -> str:
    return f"@{user_id}"


def partitions_of(connection: Connection, chats: Iterable[str], kind: str = "") -> list[Partition]:
    found = map(Partition._make, PARTITIONS.rows(connection, chats=list(chats)))
    return [partition for partition in found if kind in ("", partition.kind)]


def is_line_of(chat: str) -> ColumnElement[bool]:
    query = select(partitions.c.id).filter_by(chat=chat, kind="lines")
    return entries.c.partition == query.scalar_subquery()


def add(connection: Connection, kind: Kind, documents: Sequence[Document]) -> None:
    by_chat: defaultdict[str, list[Document]] = defaultdict(list)
    for document in documents:
        by_chat[document.chat].append(document)
    if not by_chat:
        return
    found = {partition.chat: partition for partition in partitions_of(connection, by_chat, kind)}
    if missing := [{"chat": chat, "kind": kind} for chat in by_chat if chat not in found]:
        made = connection.execute(insert(partitions).returning(partitions), missing)
        found |= {row.chat: Partition._make(row) for row in made}
    rows, indexed, sizes = [], {}, []
    for chat, new in by_chat.items():
        partition = found[chat]
        for id_, document in enumerate(new, partition.entry(partition.last + 1)):
            _, ref, user_id, time, _, waiting = document
            row = {"id": id_, "partition": partition.id, "ref": ref, "user_id": user_id}
            rows.append(row | {"time": time, "waiting": waiting})
            indexed[id_] = _terms(document)
        longer = sum(len(document.terms) for document in new)
        sizes.append({"of": partition.id, "numbered": len(new), "more": len(new), "longer": longer})
    connection.execute(insert(entries), rows)
    connection.execute(RESIZE, sizes)
    _summarise(connection, rows)
    _write_terms(connection, ADD, indexed)


def remove(connection: Connection, documents: Sequence[Document]) -> None:
    """The terms must be those that were added. What was never added is passed over."""
    by_ref = {document.ref: document for document in documents}
    removing = delete(entries).where(entries.c.ref.in_(by_ref))
    if not (gone := connection.execute(removing.returning(entries)).all()):
        return
    _write_terms(connection, REMOVE, {row.id: _terms(by_ref[row.ref]) for row in gone})
    connection.execute(delete(vectors).where(vectors.c.id.in_([row.id for row in gone])))
    lengths: Counter[int] = Counter()
    for row in gone:
        lengths[row.partition] += len(by_ref[row.ref].terms)
    sizes = [
        {"of": partition, "numbered": 0, "more": -count, "longer": -lengths[partition]}
        for partition, count in Counter(row.partition for row in gone).items()
    ]
    connection.execute(RESIZE, sizes)
    fewer = Counter((row.partition, row.user_id) for row in gone)
    connection.exec_driver_sql(TALLY, [(*key, -count, 0) for key, count in fewer.items()])
    here = tallies.c.partition.in_(lengths)
    connection.execute(delete(tallies).where(here, tallies.c.size <= 0))


def give_to_bot(connection: Connection, refs: Sequence[int], user_id: str) -> None:
    """Lines of one chat that were entered as this member's."""
    theirs = entries.c.ref.in_(listed("refs")), entries.c.user_id == user_id
    moving = update(entries).where(*theirs).values(user_id="").returning(entries)
    if moved := connection.execute(moving, {"refs": json.dumps(refs)}).all():
        here, latest = moved[0].partition, max(row.time for row in moved)
        changes = [(here, user_id, -len(moved), 0), (here, "", len(moved), latest)]
        connection.exec_driver_sql(TALLY, changes)
        connection.execute(delete(tallies).where(tallies.c.partition == here, tallies.c.size <= 0))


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


def following(connection: Connection, partition: Partition, limit: int) -> list[Entry]:
    """The next entries that have no vector yet, in order."""
    first, last = partition.entry(partition.embedded + 1), partition.entry(partition.last)
    later = entries.c.id.between(first, last)
    rows = connection.execute(WITH_TEXT.where(later).order_by(entries.c.id).limit(limit))
    return [Entry._make(row) for row in rows]


def holding(
    connection: Connection,
    partition: Partition,
    groups: Sequence[Sequence[str]],
    limit: int,
    span: Span | None = None,
    ranges: Sequence[Range] | None = None,
) -> list[list[int]]:
    """For each group of terms, the latest entries that hold them all. `ranges` are the span's."""
    whole = (partition.entry(1), partition.entry(partition.last))
    spelled = [_spell(group, whole[0]) for group in groups]
    found: list[list[int]] = [[] for _ in groups]
    if ranges is None:
        ranges = ranges_of(connection, partition, span) if span else [(*whole, True)]
    for *ends, inside in ranges:
        if not (short := [place for place, ids in enumerate(found) if len(ids) < limit]):
            break
        most = limit - min(len(found[place]) for place in short)
        period = span if span and not inside else ()
        values = (*ends, *period, most, json.dumps([spelled[place] for place in short]))
        rows = fetch(connection, IN_PERIOD if period else ANY_TIME, values)
        for place, (ids,) in zip(short, rows, strict=True):
            found[place] += json.loads(ids)[: limit - len(found[place])]
    return found


def during(connection: Connection, partition: Partition, span: Span, limit: int) -> list[int]:
    """The latest entries of a period, newest first."""
    rows = DURING.rows(connection, partition=partition.id, start=span[0], end=span[1], limit=limit)
    return [id_ for (id_,) in rows]


def backlog(connection: Connection, most: int) -> list[tuple[str, int, float]]:
    """(chat, how many lines wait for a digest, up to `most`, the newest's time) where any do."""
    return [row for row in BACKLOG.rows(connection, most=most) if row[1]]


def waiting(connection: Connection, chat: str, limit: int) -> list[int]:
    """The ids of the oldest lines that wait for a digest."""
    query = select(entries.c.ref).where(is_line_of(chat), WAITING)
    return list(connection.scalars(query.order_by(entries.c.time, entries.c.id).limit(limit)))


def set_waiting(connection: Connection, line_ids: Collection[int], value: bool) -> None:
    if line_ids:
        marking = update(entries).where(entries.c.ref == bindparam("line")).values(waiting=value)
        connection.execute(marking, [{"line": id_} for id_ in line_ids])


def compact(connection: Connection, *, begin: bool) -> bool:
    """One short step of rewriting the index without what was removed. True if more is to do."""
    before = connection.exec_driver_sql("SELECT total_changes()").scalar_one()
    connection.exec_driver_sql(MERGE, (-MERGE_PAGES if begin else MERGE_PAGES,))
    return bool(connection.exec_driver_sql("SELECT total_changes()").scalar_one() - before > 1)


def _summarise(connection: Connection, rows: Sequence[dict[str, Any]]) -> None:
    """The rows of each partition are in the order of their ids."""
    said: defaultdict[tuple[int, str], list[float]] = defaultdict(list)
    days: defaultdict[tuple[int, int, int], dict[int, float]] = defaultdict(dict)
    for id_, partition, user_id, time in map(
        itemgetter("id", "partition", "user_id", "time"), rows
    ):
        said[partition, user_id].append(time)
        days[partition, int(time // DAY), id_ >> BLOCK_BITS][id_] = time
    connection.exec_driver_sql(TALLY, [(*key, len(at), max(at)) for key, at in said.items()])
    connection.exec_driver_sql(
        STRETCH,
        [(*k, min(at), max(at), min(at.values()), max(at.values())) for k, at in days.items()],
    )


def ranges_of(connection: Connection, partition: Partition, span: Span) -> list[Range]:
    """Those that hold a period's entries, highest first."""
    values = {"partition": partition.id, "start": span[0], "end": span[1]}
    ranges: list[Range] = []
    for low, high, inside in fetch(connection, BLOCKS, values):
        if ranges and (high + 1, inside) == (ranges[-1][0], ranges[-1][2]):
            high = ranges.pop()[1]
        ranges.append((low, high, inside))
    return ranges


def _terms(document: Document) -> set[str]:
    return {*document.terms, person_term(document.user_id)}


def _write_terms(connection: Connection, statement: str, terms_by_id: dict[int, set[str]]) -> None:
    # FTS5 starts a new segment whenever an id is lower than the one before.
    if rows := sorted((id_, _spell(terms, id_)) for id_, terms in terms_by_id.items()):
        connection.exec_driver_sql(statement, rows)


def _spell(terms: Iterable[str], id_: int) -> str:
    sums = [*map(crc32, map(str.encode, terms), repeat(id_ >> NUMBER_BITS))]
    return struct.pack(f">{len(sums)}I", *sums).hex(" ", 4)
