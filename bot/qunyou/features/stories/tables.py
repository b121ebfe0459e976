"""What stories keep. None of it copies a line: lines are named by their ids."""

import json
import zlib
from typing import Any

from sqlalchemy import Dialect, TypeDecorator
from sqlalchemy.schema import Column, MetaData, Table
from sqlalchemy.types import JSON, BigInteger, Boolean, Float, LargeBinary, Text

from qunyou.store.tables import Id

metadata = MetaData()


class Packed(TypeDecorator[Any]):
    """JSON, compressed."""

    impl, cache_ok = LargeBinary, True

    def process_bind_param(self, value: Any, dialect: Dialect) -> bytes:
        return zlib.compress(json.dumps(value).encode())

    def process_result_value(self, value: Any, dialect: Dialect) -> Any:
        return json.loads(zlib.decompress(value))


# A group's lines that were said in role-play. All of a private chat's lines are its story's.
played = Table(
    "story_lines",
    metadata,
    Column("chat", Text, primary_key=True),
    Column("line_id", BigInteger, primary_key=True),
)

saves = Table(
    "story_saves",
    metadata,
    Column("id", Id, primary_key=True, autoincrement=False),
    Column("chat", Text, nullable=False, index=True),
    Column("name", Text, nullable=False),
    Column("automatic", Boolean, nullable=False),
    Column("user_id", Text, nullable=False),
    Column("time", Float, nullable=False),
    Column("card", Text, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("last", BigInteger, nullable=False),
    Column("reset", Float, nullable=False),
    Column("summary", JSON, nullable=False),
    Column("cited", JSON, nullable=False),
    Column("lines", Packed, nullable=False),
    Column("memories", JSON, nullable=False),
    Column("state", Packed, nullable=False),
)

# What a turn changed. `save` is 0 in the present story, and `asked` is the line that it answered.
# Where both are 0, the row holds what all of the present story has changed in the owner's tables.
changes = Table(
    "story_changes",
    metadata,
    Column("chat", Text, primary_key=True),
    Column("save", BigInteger, primary_key=True),
    Column("asked", BigInteger, primary_key=True),
    Column("cited", JSON, nullable=False),
    Column("deeds", JSON, nullable=False),
    Column("before", Packed, nullable=False),
    Column("after", Packed, nullable=False),
)

# The summary as it stood after each fold. `lines` are those that this fold read.
folds = Table(
    "story_folds",
    metadata,
    Column("id", Id, primary_key=True, autoincrement=False),
    Column("chat", Text, nullable=False, index=True),
    Column("until", Float, nullable=False),
    Column("time", Float, nullable=False),
    Column("lines", JSON, nullable=False),
    Column("people", JSON, nullable=False),
    Column("text", Text, nullable=False),
)
