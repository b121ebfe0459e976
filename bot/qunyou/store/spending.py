"""The ledger's rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from sqlalchemy import Connection, bindparam, func, select

from qunyou.store.database import Database
from qunyou.store.sqlite import upsert
from qunyou.store.tables import spending

Grouping = Literal["day", "chat", "model", "purpose"]


class Heading(NamedTuple):
    day: str
    chat: str
    """A `Chat.key`, or "" for work that belongs to no chat."""
    model: str
    purpose: str
    background: bool


@dataclass
class Spent:
    calls: int = 0
    failures: int = 0
    input: int = 0
    cached: int = 0
    output: int = 0
    yuan: float = 0

    @property
    def tokens(self) -> int:
        return self.input + self.output

    @property
    def billed(self) -> int:
        """What counts towards a cap: a cached token is a tenth."""
        return self.tokens - self.cached * 9 // 10

    def add(self, other: "Spent") -> None:
        mine = vars(self)
        for name, amount in vars(other).items():
            mine[name] += amount


SUMS = [func.sum(column) for column in spending.c if not column.primary_key]
CALLS = select(func.sum(spending.c.calls)).where(spending.c.day == bindparam("day"))


class Spending:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._batch = database.batch(_save)

    def add(self, heading: Heading, spent: Spent) -> None:
        self._batch.add((heading, spent))

    def has_more(self, day: str, calls: int) -> bool:
        """Whether more calls than these are committed, and none of our own is waiting to be."""
        if self._batch.rows:
            return False
        return (self._database.peek(lambda c: c.scalar(CALLS, {"day": day})) or 0) > calls

    def of_day(self, day: str) -> list[tuple[str, bool, Spent]]:
        """What is committed, by chat and by whether it was background work."""
        keys = (spending.c.chat, spending.c.background)
        query = select(*keys, *SUMS).where(spending.c.day == day).group_by(*keys)
        rows = self._database.peek(lambda c: c.execute(query).all())
        return [(chat, background, Spent(*sums)) for chat, background, *sums in rows]

    async def totals(self, by: Grouping, since: str, chat: str | None) -> dict[str, Spent]:
        query = select(spending.c[by], *SUMS).where(spending.c.day >= since).group_by(by)
        if chat is not None:
            query = query.where(spending.c.chat == chat)
        rows = await self._database.read_fresh(lambda c: c.execute(query).all())
        return {key: Spent(*sums) for key, *sums in rows}


def _save(connection: Connection, entries: Sequence[tuple[Heading, Spent]]) -> None:
    rows = [heading._asdict() | vars(spent) for heading, spent in entries]
    upsert(connection, spending, rows, add=True)
