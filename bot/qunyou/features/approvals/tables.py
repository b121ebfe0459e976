"""Friend requests and group invitations that wait for the owner."""

from sqlalchemy import Column, Float, MetaData, Table, Text

metadata = MetaData()

join_requests = Table(
    "join_requests",
    metadata,
    Column("chat", Text, primary_key=True),
    Column("account", Text, primary_key=True),
    Column("flag", Text, nullable=False),
    Column("user_id", Text, nullable=False),
    Column("comment", Text, nullable=False),
    Column("time", Float, nullable=False),
)
