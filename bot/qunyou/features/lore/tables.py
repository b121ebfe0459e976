"""The lore judge's log, and the vectors of entries' metadata."""

from sqlalchemy import JSON, Column, Float, Index, LargeBinary, MetaData, Table, Text

from qunyou.store.tables import Id

metadata = MetaData()

lore_decisions = Table(
    "lore_decisions",
    metadata,
    Column("id", Id, primary_key=True),
    Column("chat", Text, nullable=False),
    Column("time", Float, nullable=False),
    Column("mode", Text, nullable=False),
    Column("lines", JSON, nullable=False),
    Column("keywords", JSON, nullable=False),
    Column("picks", JSON, nullable=False),
    Column("problem", Text, nullable=False),
    Index("lore_decisions_by_chat", "chat", "time"),
)

lore_vectors = Table(
    "lore_vectors",
    metadata,
    Column("book", Text, primary_key=True),
    Column("digest", Text, primary_key=True),
    Column("vector", LargeBinary, nullable=False),
)
