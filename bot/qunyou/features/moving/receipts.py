"""A checksum of each item that has come, so that what was deleted or changed since stays so."""

import hashlib
from collections import Counter
from zlib import crc32

from sqlalchemy import select
from sqlalchemy.schema import Column, MetaData, Table
from sqlalchemy.types import LargeBinary

from qunyou.chat.types import Chat, Line
from qunyou.store.database import Database
from qunyou.store.sqlite import insert_new

metadata = MetaData()
receipts = Table("moving_receipts", metadata, Column("digest", LargeBinary, primary_key=True))


class Days:
    """Lines are too many for a receipt each, so one stands for a chat's day."""

    def __init__(self) -> None:
        self.counts, self._sums = Counter[tuple[Chat, int]](), Counter[tuple[Chat, int]]()

    @staticmethod
    def of(line: Line) -> tuple[Chat, int]:
        return line.chat, int(line.time // 86400)

    def add(self, line: Line) -> Line:
        self.counts[day := self.of(line)] += 1
        self._sums[day] += crc32(ascii(line.alias).encode())
        return line

    def digest(self, day: tuple[Chat, int]) -> bytes:
        return digest_of((day, self._sums[day]))


def digest_of(item: object) -> bytes:
    return hashlib.sha256(ascii(item).encode()).digest()[:12]


async def all_digests(database: Database) -> set[bytes]:
    return await database.read_fresh(lambda c: set(c.scalars(select(receipts.c.digest))))


def keep(database: Database, digest: bytes) -> None:
    database.defer(lambda connection: insert_new(connection, receipts, [{"digest": digest}]))
