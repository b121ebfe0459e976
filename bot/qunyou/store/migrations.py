"""The steps from each database format to the next. `STEPS[0]` turns format 1 into format 2.

A step spells out its own tables and columns, because their declarations move on. Features
share this one order. Once released it is never changed.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

from sqlalchemy import JSON, BigInteger, Boolean, Column, Float, Integer, Text

if TYPE_CHECKING:
    from alembic.operations import Operations

Step = Callable[["Operations"], object]


def _add_positions_and_bookmarks(op: "Operations") -> None:
    op.add_column("lines", Column("position", Float, nullable=False, server_default="0"))
    op.execute("UPDATE lines SET position = time")
    op.create_index("lines_by_position", "lines", ["chat", "position"])
    op.create_table(
        "bookmarks",
        Column("chat", Text, primary_key=True),
        Column("alias", Text, nullable=False),
        Column("time", Float, nullable=False),
    )


def _total_memory_entries(op: "Operations") -> None:
    op.create_table(
        "memory_tallies",
        Column("shelf", Integer, primary_key=True),
        Column("user_id", Text, primary_key=True),
        Column("size", Integer, nullable=False),
        Column("latest", Float, nullable=False),
    )
    op.execute("""INSERT INTO memory_tallies
        SELECT shelf, user_id, count(*), max(time) FROM memory_entries GROUP BY user_id, shelf""")
    op.create_table(
        "memory_stretches",
        Column("shelf", Integer, primary_key=True),
        Column("day", Integer, primary_key=True),
        Column("block", BigInteger, primary_key=True),
        *(Column(name, BigInteger, nullable=False) for name in ("low", "high")),
        *(Column(name, Float, nullable=False) for name in ("earliest", "latest")),
    )
    op.execute("""INSERT INTO memory_stretches
        SELECT shelf, CAST(time / 86400 AS INTEGER), id >> 10,
            min(id), max(id), min(time), max(time)
        FROM memory_entries GROUP BY 3, 2, 1""")
    op.create_index("jargon_by_time", "jargon", ["chat", "time", "status"])


def _add_memory_rulings(op: "Operations") -> None:
    op.add_column("memory_notes", Column("outdated", Boolean, nullable=False, server_default="0"))
    op.execute("""UPDATE memory_notes SET outdated = 1 WHERE id IN (SELECT id FROM (
        SELECT id, row_number() OVER theirs - 1
            + (speaker != subject) * total(speaker = subject) OVER anyones AS newer
        FROM memory_notes WHERE kind = 'fact' AND topic != '' WINDOW
        theirs AS (PARTITION BY chat, subject, topic, speaker ORDER BY time DESC, id DESC),
        anyones AS (PARTITION BY chat, subject, topic ORDER BY time DESC, id DESC)
    ) WHERE newer > 0)""")
    texts = ("chat", "kind", "subject", "speaker", "topic", "text")
    op.create_table(
        "memory_rulings",
        Column("id", BigInteger, nullable=False),
        *(Column(name, Text, nullable=False) for name in texts),
        Column("checksum", BigInteger, nullable=False),
        Column("time", Float, nullable=False),
    )
    op.create_index("memory_rulings_by_id", "memory_rulings", ["id"])
    op.create_index("memory_rulings_by_subject", "memory_rulings", ["chat", "subject", "time"])
    op.execute("""INSERT INTO memory_rulings
        SELECT -id, chat, kind, subject, speaker, '', '', 0, time FROM memory_notes
        WHERE origin = 'owner' UNION ALL
        SELECT -id, chat, 'term', '', '', '', '', 0, time FROM jargon WHERE status = 'rejected'""")
    op.execute("""INSERT INTO memory_sources SELECT -derived_id, line_id FROM memory_sources
        WHERE derived_id IN (SELECT -id FROM memory_rulings)""")


def _add_tasks(op: "Operations") -> None:
    for name, kind, default in (
        ("for_id", Text(), ""),
        ("for_name", Text(), ""),
        ("is_task", Boolean(), "0"),
        ("paused", Text(), ""),
        ("failures", Integer(), "0"),
        ("runs", JSON(), "[]"),
    ):
        op.add_column("reminders", Column(name, kind, nullable=False, server_default=default))


def _make_format_2(op: "Operations") -> None:
    _add_positions_and_bookmarks(op)
    _total_memory_entries(op)
    _add_memory_rulings(op)
    op.add_column("lines", Column("written", Text))
    _add_tasks(op)


STEPS: tuple[Step, ...] = (_make_format_2,)
