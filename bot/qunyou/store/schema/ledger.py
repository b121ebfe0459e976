"""What models were asked, summed by day, so that its size does not follow the number of calls."""

from sqlalchemy import BigInteger, Boolean, Column, Float, Table, Text

from qunyou.store.schema.base import metadata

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
