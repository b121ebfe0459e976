"""Reminders that have yet to fire."""

from sqlalchemy import BigInteger, Column, Float, Index, MetaData, Table, Text

from qunyou.store.tables import Id

metadata = MetaData()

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
