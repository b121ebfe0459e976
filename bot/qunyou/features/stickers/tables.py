"""Stickers, and the lines in which they were seen."""

from sqlalchemy import BigInteger, Column, Index, Integer, LargeBinary, MetaData, Table, Text

from qunyou.store.tables import Id

metadata = MetaData()

# `chat` and `ref` are empty for the owner's uploads, which serve every chat.
stickers = Table(
    "stickers",
    metadata,
    Column("id", Id, primary_key=True),
    Column("chat", Text, nullable=False),
    Column("ref", Text, nullable=False),
    Column("digest", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("tags", Text, nullable=False),
    Column("mime", Text, nullable=False),
    Column("size", Integer, nullable=False),
    Column("data", LargeBinary, nullable=False),
    Index("stickers_by_chat", "chat", "state"),
    Index("stickers_by_ref", "chat", "ref"),
    sqlite_autoincrement=True,
)

sticker_lines = Table(
    "sticker_lines",
    metadata,
    Column("line_id", BigInteger, primary_key=True),
    Column("ref", Text, primary_key=True),
    Column("chat", Text, nullable=False),
    Index("sticker_lines_by_ref", "chat", "ref"),
)
