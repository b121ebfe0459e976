"""What pictures show."""

from sqlalchemy import BigInteger, Column, Index, MetaData, Table, Text

metadata = MetaData()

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
