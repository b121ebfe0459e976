"""SQLite's full-text index, used as bare lists of which entries hold which term.

Terms are stored as checksums, because FTS5 keeps a deleted term until its segments are merged.
The high bits of an id seed the checksum, so that each shelf has lists of its own.
"""

import json
import struct
from collections.abc import Iterable, Sequence
from itertools import repeat
from zlib import crc32

from sqlalchemy import Connection

from qunyou.store.sqlite import fetch

NUMBER_BITS = 32
Document = tuple[int, Iterable[str]]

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


def add(connection: Connection, documents: Sequence[Document]) -> None:
    _write(connection, ADD, documents)


def remove(connection: Connection, documents: Sequence[Document]) -> None:
    """The terms must be those that were added."""
    _write(connection, REMOVE, documents)


def match(
    connection: Connection,
    groups: Sequence[Iterable[str]],
    ids: tuple[int, int],
    limit: int,
    period: tuple[float, float] | None = None,
) -> list[list[int]]:
    """For each group of terms, the highest ids in the range whose entries hold them all."""
    wanted = json.dumps([_spell(group, ids[0]) for group in groups])
    values = (*ids, *(period or ()), limit, wanted)
    rows = fetch(connection, IN_PERIOD if period else ANY_TIME, values)
    return [json.loads(found) for (found,) in rows]


def merge(connection: Connection, *, begin: bool) -> bool:
    """One short step of rewriting the index without what was removed. True if more is to do."""
    before = connection.exec_driver_sql("SELECT total_changes()").scalar_one()
    connection.exec_driver_sql(MERGE, (-MERGE_PAGES if begin else MERGE_PAGES,))
    return bool(connection.exec_driver_sql("SELECT total_changes()").scalar_one() - before > 1)


def _write(connection: Connection, statement: str, documents: Sequence[Document]) -> None:
    # FTS5 starts a new segment whenever an id is lower than the one before.
    if rows := sorted((id_, _spell(terms, id_)) for id_, terms in documents):
        connection.exec_driver_sql(statement, rows)


def _spell(terms: Iterable[str], id_: int) -> str:
    sums = [*map(crc32, map(str.encode, terms), repeat(id_ >> NUMBER_BITS))]
    return struct.pack(f">{len(sums)}I", *sums).hex(" ", 4)
