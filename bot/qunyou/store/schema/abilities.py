"""What pictures show, stickers, and reminders."""

from sqlalchemy import BigInteger, Column, Float, Index, Integer, LargeBinary, Table, Text

from qunyou.store.schema.base import metadata
from qunyou.store.tables import Id

# A row for each line in which the picture was seen, so that it lasts as long as one of them.
pictures = Table(
    "pictures",
    metadata,
    Column("line_id", BigInteger, primary_key=True),
    Column("ref", Text, primary_key=True),
    Column("digest", Text, nullable=False),
    Column("description", Text, nullable=False),
    Index("pictures_by_digest", "digest"),
)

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

reminders = Table(
    "reminders",
    metadata,
    Column("id", Id, primary_key=True),
    Column("chat", Text, nullable=False),
    Column("user_id", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("due", Float, nullable=False),
    Column("repeat", Text, nullable=False),
    Column("line_id", BigInteger),
    Index("reminders_by_due", "due"),
    Index("reminders_by_line", "line_id"),
    sqlite_autoincrement=True,
)
