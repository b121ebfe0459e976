"""Tables of the memory: the search index, notes, jargon, rulings, and what is not to be kept."""

from sqlalchemy import event, text
from sqlalchemy.schema import DDL, Column, Index, MetaData, Table
from sqlalchemy.types import BigInteger, Boolean, Float, Integer, LargeBinary, Text

from qunyou.store.tables import Id

metadata = MetaData()

CREATE_FULLTEXT = (
    "CREATE VIRTUAL TABLE IF NOT EXISTS memory_terms USING "
    "fts5(terms, content='', detail=none, tokenize='ascii')"
)

partitions = Table(
    "memory_shelves",
    metadata,
    Column("id", Id, primary_key=True),
    Column("chat", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("last", BigInteger, nullable=False, default=0),
    Column("size", Integer, nullable=False, default=0),
    Column("length", BigInteger, nullable=False, default=0),
    Column("embedder", Text, nullable=False, default=""),
    Column("width", Integer, nullable=False, default=0),
    Column("embedded", BigInteger, nullable=False, default=0),
    Index("memory_shelves_by_chat", "chat", "kind", unique=True),
)

entries = Table(
    "memory_entries",
    metadata,
    Column("id", Id, primary_key=True, autoincrement=False),
    Column("shelf", Integer, key="partition", nullable=False),
    Column("ref", BigInteger, nullable=False),
    Column("user_id", Text, nullable=False),
    Column("time", Float, nullable=False),
    Column("waiting", Boolean, nullable=False),
    Index("memory_entries_by_ref", "ref"),
    Index("memory_entries_by_time", "partition", "time"),
    Index("memory_entries_waiting", "partition", "time", sqlite_where=text("waiting = 1")),
)
event.listen(entries, "after_create", DDL(CREATE_FULLTEXT))  # type: ignore[no-untyped-call]

# Totals of the entries, kept as they are added, since a chat may have too many to count.
tallies = Table(
    "memory_tallies",
    metadata,
    Column("shelf", Integer, key="partition", primary_key=True),
    Column("user_id", Text, primary_key=True),
    Column("size", Integer, nullable=False),
    Column("latest", Float, nullable=False),
)

# Where each day's entries lie, within each block of 1,024 ids.
stretches = Table(
    "memory_stretches",
    metadata,
    Column("shelf", Integer, key="partition", primary_key=True),
    Column("day", Integer, primary_key=True),
    Column("block", BigInteger, primary_key=True),
    Column("low", BigInteger, nullable=False),
    Column("high", BigInteger, nullable=False),
    Column("earliest", Float, nullable=False),
    Column("latest", Float, nullable=False),
)

vectors = Table(
    "memory_vectors",
    metadata,
    Column("id", Id, primary_key=True, autoincrement=False),
    Column("vector", LargeBinary, nullable=False),
)

notes = Table(
    "memory_notes",
    metadata,
    Column("id", Id, primary_key=True, autoincrement=False),
    Column("chat", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("time", Float, nullable=False),
    Column("topic", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Column("speaker", Text, nullable=False),
    Column("origin", Text, nullable=False),
    Column("outdated", Boolean, nullable=False, server_default="0"),
    Index("memory_notes_by_subject", "chat", "subject", "topic"),
    Index("memory_notes_by_time", "chat", "kind", "time"),
)

rulings = Table(
    "memory_rulings",
    metadata,
    Column("id", BigInteger, nullable=False),
    Column("chat", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Column("speaker", Text, nullable=False),
    Column("topic", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("checksum", BigInteger, nullable=False),
    Column("time", Float, nullable=False),
    Index("memory_rulings_by_id", "id"),
    Index("memory_rulings_by_subject", "chat", "subject", "time"),
)

jargon = Table(
    "jargon",
    metadata,
    Column("id", Id, primary_key=True, autoincrement=False),
    Column("chat", Text, nullable=False),
    Column("key", Text, nullable=False),
    Column("word", Text, nullable=False),
    Column("meaning", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("time", Float, nullable=False),
    Index("jargon_by_word", "chat", "key", unique=True),
    Index("jargon_by_time", "chat", "time", "status"),
)

expressions = Table(
    "expressions",
    metadata,
    Column("id", Id, primary_key=True, autoincrement=False),
    Column("chat", Text, nullable=False),
    Column("key", Text, nullable=False),
    Column("style", Text, nullable=False),
    Column("situation", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("time", Float, nullable=False),
    Index("expressions_by_key", "chat", "key", unique=True),
)

sources = Table(
    "memory_sources",
    metadata,
    Column("derived_id", BigInteger, primary_key=True),
    Column("line_id", BigInteger, primary_key=True),
    Index("memory_sources_by_line", "line_id"),
)

forgotten_imports = Table(
    "memory_forgotten_imports",
    metadata,
    Column("chat", Text, primary_key=True),
    Column("alias", Text, primary_key=True),
    Column("by_owner", Boolean, nullable=False),
)

barred_periods = Table(
    "memory_barred_periods",
    metadata,
    Column("chat", Text, primary_key=True),
    Column("user_id", Text, primary_key=True),
    Column("start", Float, primary_key=True),
    Column("by_owner", Boolean, primary_key=True),
    Column("end", Float, nullable=False),
)

# Ranges of the ids of imported lines that the owner has not asked to have digested.
undigested = Table(
    "memory_undigested",
    metadata,
    Column("first", Id, primary_key=True, autoincrement=False),
    Column("last", BigInteger, nullable=False),
    Column("chat", Text, nullable=False),
    Column("lines", BigInteger),  # As imported. Both are null once a line of the range has gone.
    Column("chars", BigInteger),
)

opt_outs = Table(
    "opt_outs",
    metadata,
    Column("chat", Text, primary_key=True),
    Column("user_id", Text, primary_key=True),
)

# The last of the requests in forgotten.jsonl that this database has met.
last_erasure = Table("memory_last_erasure", metadata, Column("id", Text, nullable=False))
