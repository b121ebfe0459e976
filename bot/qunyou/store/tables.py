"""The core's tables. `chat` is always a `Chat.key`. A change here needs a migration."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Float,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
)

metadata = MetaData()
Id = BigInteger().with_variant(Integer, "sqlite")

id_blocks = Table("id_blocks", metadata, Column("id", Id, primary_key=True))

chats = Table(
    "chats",
    metadata,
    Column("chat", Text, primary_key=True),
    Column("title", Text, nullable=False),
    Column("account", Text, nullable=False),
    Column("standing", Text, nullable=False),
    Column("created", Float, nullable=False),
)

lines = Table(
    "lines",
    metadata,
    Column("id", Id, primary_key=True, autoincrement=False),
    Column("chat", Text, nullable=False),
    Column("time", Float, nullable=False),
    Column("user_id", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("bot", Boolean, nullable=False),
    Column("alias", Text, nullable=False),
    Column("quote_id", BigInteger),
    Column("media", Text, nullable=False),
    Column("verdict", Text, nullable=False),
    Column("run_id", BigInteger),
    Column("hidden", Text, nullable=False),
    Column("fingerprint", BigInteger),
    Column("position", Float, nullable=False, server_default="0"),
    Column("written", Text),
    Index("lines_by_time", "chat", "time"),
    Index("lines_by_position", "chat", "position"),
    Index("lines_by_alias", "chat", "alias"),
)

bookmarks = Table(
    "bookmarks",
    metadata,
    Column("chat", Text, primary_key=True),
    Column("alias", Text, nullable=False),
    Column("time", Float, nullable=False),
)

# Only what format 1 left here is read. Sends under way are now kept in a file.
sends = Table(
    "sends",
    metadata,
    Column("id", Id, primary_key=True, autoincrement=False),
    Column("chat", Text, nullable=False),
    Column("time", Float, nullable=False),
    Column("user_id", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("run_id", BigInteger),
    Column("hidden", Text, nullable=False),
)

names = Table(
    "names",
    metadata,
    Column("chat", Text, primary_key=True),
    Column("user_id", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("time", Float, nullable=False),
)

activity = Table(
    "activity",
    metadata,
    Column("hour", BigInteger, primary_key=True),
    Column("chat", Text, primary_key=True),
    Column("heard", Integer, nullable=False),
    Column("said", Integer, nullable=False),
)

chat_values = Table(
    "chat_values",
    metadata,
    Column("chat", Text, primary_key=True),
    Column("space", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("value", Text, nullable=False),
)

runs = Table(
    "runs",
    metadata,
    Column("id", Id, primary_key=True, autoincrement=False),
    Column("chat", Text, nullable=False),
    Column("time", Float, nullable=False),
    Column("kind", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("seconds", Float, nullable=False),
    Column("tokens", Integer, nullable=False),
    Column("yuan", Float, nullable=False),
    Column("since", Float, nullable=False),
    Column("triggers", JSON, nullable=False),
    Column("events", JSON, nullable=False),
    Index("runs_by_time", "time"),
    Index("runs_by_chat", "chat", "time"),
    Index("runs_by_outcome", "outcome", "time"),
)

run_sources = Table(
    "run_sources",
    metadata,
    Column("line_id", BigInteger, primary_key=True),
    Column("run_id", BigInteger, primary_key=True),
    Index("run_sources_by_run", "run_id"),
)

prompt_blocks = Table(
    "prompt_blocks",
    metadata,
    Column("hash", Text, primary_key=True),
    Column("text", Text, nullable=False),
    Column("used", Float, nullable=False),
)

# What models were asked, summed by day, so that its size does not follow the number of calls.
spending = Table(
    "spending",
    metadata,
    Column("day", Text, primary_key=True),
    Column("chat", Text, primary_key=True),
    Column("model", Text, primary_key=True),
    Column("purpose", Text, primary_key=True),
    Column("background", Boolean, primary_key=True),
    Column("calls", BigInteger, nullable=False),
    Column("failures", BigInteger, nullable=False),
    Column("input", BigInteger, nullable=False),
    Column("cached", BigInteger, nullable=False),
    Column("output", BigInteger, nullable=False),
    Column("yuan", Float, nullable=False),
)

stamp = Table("database_format", metadata, Column("version", Integer, nullable=False))
