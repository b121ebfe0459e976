"""What every model call cost, and the daily caps."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import partial
from typing import Literal, NamedTuple

from sqlalchemy import Connection, bindparam, func, select

from qunyou.chat.alerts import Alerts
from qunyou.chat.types import Chat
from qunyou.config.current import Config
from qunyou.llm.types import ModelError, Request, Usage
from qunyou.store.database import Database
from qunyou.store.sqlite import upsert
from qunyou.store.tables import spending

Grouping = Literal["day", "chat", "model", "purpose"]
NEAR = 0.8
"""From this share of a cap on, the owner is told and background work stops."""
BACKGROUND = 0.3
FRESH_SECONDS = 5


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


Totals = dict[tuple[str | None, bool], Spent]
"""By chat (None: all), and by whether only background work is counted."""
SUMS = [func.sum(column) for column in spending.c if not column.primary_key]
INPUT = select(func.sum(spending.c.input)).where(spending.c.day == bindparam("day"))


class Spending:
    """The ledger's rows."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._batch = database.batch(_save)

    def add(self, heading: Heading, spent: Spent) -> None:
        self._batch.add((heading, spent))

    def has_more(self, day: str, tokens: int) -> bool:
        """Whether more input than this is committed, and none of our own is waiting to be."""
        if self._batch.rows:
            return False
        return (self._database.peek(lambda c: c.scalar(INPUT, {"day": day})) or 0) > tokens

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


class Cap(NamedTuple):
    chat: Chat | None
    unit: str
    limit: float
    used: float
    background: float

    @property
    def share(self) -> float:
        return self.used / self.limit

    def stops(self, background: bool) -> bool:
        if background:
            return self.share >= NEAR or self.background >= self.limit * BACKGROUND
        return self.share >= 1

    def __str__(self) -> str:
        digits = 2 if self.unit == "元" else 0
        amounts = f"{self.used:,.{digits}f} / {self.limit:,.{digits}f} {self.unit}"
        return f"{f'会话 {self.chat} ' if self.chat else ''}今天的额度（{amounts}）"


class Ledger:
    def __init__(self, config: Config, database: Database, alerts: Alerts) -> None:
        self._config = config
        self._alerts = alerts
        self._spending = Spending(database)
        self._day = ""
        self._fresh = (0.0, 0.0)
        """The time for which the totals hold. It never spans midnight."""
        self._totals: Totals = {}
        self._reserved: Totals = defaultdict(Spent)
        """The most that the calls under way can cost."""
        self._settled = asyncio.Event()

    def today(self, chat: Chat | None = None) -> Spent:
        self._catch_up()
        return self._totals[chat.key if chat else None, False]

    def caps(self, chat: Chat | None = None) -> Iterator[Cap]:
        """The caps in force overall, and then the chat's."""
        self._catch_up()
        settings = self._config.settings
        scopes: list[tuple[Chat | None, float, float]] = [
            (None, settings.limits.daily_tokens, settings.limits.daily_yuan)
        ]
        if chat:
            rules = settings.of(chat)
            scopes.append((chat, rules.chat_daily_tokens, rules.chat_daily_yuan))
        for scope, tokens, yuan in scopes:
            key = scope.key if scope else None
            if tokens:
                spent, background = self._totals[key, False], self._totals[key, True]
                yield Cap(scope, "token", tokens, spent.billed, background.billed)
            if yuan:
                spent, background = self._totals[key, False], self._totals[key, True]
                yield Cap(scope, "元", yuan, spent.yuan, background.yuan)

    def refusal(self, chat: Chat | None = None, background: bool = False) -> str:
        """Why no call may be made now, or ""."""
        for cap in self.caps(chat):
            self._announce(cap)
            if cap.share >= 1:
                return f"{cap}用完了"
            if cap.stops(background):
                return f"{cap}剩下的留给聊天，后台任务明天继续"
        return ""

    async def room(self, request: Request) -> None:
        """Return when the call may be made, whatever the calls under way turn out to cost.

        Only what is really spent refuses it, with `ModelError`; reservations make it wait.
        """
        while not (refusal := self.refusal(request.chat, request.background)):
            if not any(
                self._at_worst(c).stops(request.background) for c in self.caps(request.chat)
            ):
                return
            await self._settled.wait()
        raise ModelError("cap", refusal)

    @contextmanager
    def reserved(self, request: Request, most: Usage) -> Iterator[None]:
        """Enter it straight after `room`, and record the real cost before leaving."""
        chat = request.chat.key if request.chat else ""
        held = Spent(1, input=most.input + most.output, yuan=most.yuan)
        _count(self._reserved, chat, request.background, held)
        try:
            yield
        finally:
            freed = Spent(-1, input=-held.input, yuan=-held.yuan)
            _count(self._reserved, chat, request.background, freed)
            self._settled.set()
            self._settled.clear()

    def record(self, request: Request, model: str, usage: Usage | None) -> None:
        """Count one try. A failed one has no usage."""
        spent = Spent(failures=1)
        if usage:
            spent = Spent(1, 0, usage.input, usage.cached, usage.output, usage.yuan)
        self.add(request, model, spent)

    def add(self, request: Request, model: str, spent: Spent) -> None:
        self._catch_up()
        chat = request.chat.key if request.chat else ""
        heading = Heading(self._day, chat, model, request.purpose, request.background)
        self._spending.add(heading, spent)
        _count(self._totals, chat, request.background, spent)
        for cap in self.caps(request.chat):
            self._announce(cap)

    async def totals(
        self, by: Grouping, days: int = 30, chat: Chat | None = None
    ) -> dict[str, Spent]:
        """The last `days`, today included: every day in order, or else the dearest first."""
        self._catch_up()
        today = date.fromisoformat(self._day)
        span = [str(today - timedelta(back)) for back in reversed(range(days))]
        found = await self._spending.totals(by, span[0], chat.key if chat else None)
        if by == "day":
            return {day: found.get(day) or Spent() for day in span}
        return dict(sorted(found.items(), key=lambda item: (-item[1].yuan, -item[1].billed)))

    def _at_worst(self, cap: Cap) -> Cap:
        """The cap as it will be if each call under way costs all that it reserved."""
        key = cap.chat.key if cap.chat else None
        held, background = (
            (spent.yuan if cap.unit == "元" else spent.input) if spent.calls else 0
            for spent in (self._reserved[key, False], self._reserved[key, True])
        )
        return cap._replace(used=cap.used + held, background=cap.background + background)

    def _catch_up(self) -> None:
        """Notice a new day, and what another process has spent on the same data."""
        if self._fresh[0] <= (now := time.time()) < self._fresh[1]:
            return
        self._fresh = now, (now // FRESH_SECONDS + 1) * FRESH_SECONDS
        day = str(datetime.fromtimestamp(now, self._config.settings.zone).date())
        if day == self._day and not self._spending.has_more(day, self._totals[None, False].input):
            return
        self._day, self._totals = day, defaultdict(Spent)
        for row in self._spending.of_day(day):
            _count(self._totals, *row)

    def _announce(self, cap: Cap) -> None:
        for full in (False, True):
            key = f"cap {cap.chat or ''} {cap.unit} {'full' if full else 'near'}"
            if cap.share >= NEAR or key in self._alerts.active:
                self._alerts.follow(key, partial(self._trouble, cap.chat, cap.unit, full))

    def _trouble(self, chat: Chat | None, unit: str, full: bool) -> str:
        cap = next((c for c in self.caps(chat) if (c.chat, c.unit) == (chat, unit)), None)
        if not cap or cap.share < NEAR or full != (cap.share >= 1):
            return ""
        if full:
            return f"{cap}用完了，明天之前不再调用模型。调高上限可以马上恢复。"
        return f"{cap}快用完了，后台任务已暂停，用完后将不再回复。"


def _count(totals: Totals, chat: str, background: bool, spent: Spent) -> None:
    for key in (None, chat):
        totals[key, False].add(spent)
        if background:
            totals[key, True].add(spent)


def estimate_tokens(text: str) -> int:
    """On the high side: a token for each Chinese character, and one for three of ASCII."""
    return (len(text.encode(errors="replace")) + 2) // 3
