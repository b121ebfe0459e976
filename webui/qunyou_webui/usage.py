"""What the bot heard, said and spent, for the overview."""

from dataclasses import dataclass
from datetime import datetime, time, timedelta
from typing import Any, Literal

from sqlalchemy import func, select

from qunyou.agent.core import Core
from qunyou.chat.types import Chat
from qunyou.llm.ledger import Grouping, Spent
from qunyou.store.database import Database
from qunyou.store.tables import activity


@dataclass
class Tally:
    key: str
    spent: Spent
    heard: int = 0
    said: int = 0

    @property
    def cache_share(self) -> float:
        return self.spent.cached / (self.spent.input or 1)


async def usage(core: Core, by: Grouping, days: int, chat: Chat | None = None) -> list[Tally]:
    """The last `days`, today included: each day in order, or else the dearest first."""
    database, zone = core.store.database, core.config.settings.zone
    spent = await core.models.ledger.totals(by, days, chat)
    tallies = {key: Tally(key, amount) for key, amount in spent.items()}
    first = datetime.now(zone).date() - timedelta(days - 1)
    since = datetime.combine(first, time(), zone).timestamp()
    if by == "chat":
        for key, (heard, said) in (await count_lines(database, "chat", since, chat)).items():
            tally = tallies.setdefault(key, Tally(key, Spent()))
            tally.heard, tally.said = heard, said
    elif by == "day":
        for hour, (heard, said) in (await count_lines(database, "hour", since, chat)).items():
            if day := tallies.get(str(datetime.fromtimestamp(hour * 3600, zone).date())):
                day.heard += heard
                day.said += said
    return list(tallies.values())


async def count_lines(
    database: Database, by: Literal["hour", "chat"], since: float, chat: Chat | None = None
) -> dict[Any, tuple[int, int]]:
    """(heard, said), by hours since the epoch or by chat key."""
    query = (
        select(activity.c[by], func.sum(activity.c.heard), func.sum(activity.c.said))
        .where(activity.c.hour >= -(-since // 3600))
        .group_by(activity.c[by])
    )
    if chat:
        query = query.where(activity.c.chat == chat.key)
    rows = await database.read(lambda connection: connection.execute(query).all())
    return {key: (heard, said) for key, heard, said in rows}
