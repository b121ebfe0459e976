"""What the bot's runs delivered."""

from sqlalchemy import select

from qunyou.chat.line import Line
from qunyou.store.database import Database
from qunyou.store.lines import NEWEST_FIRST, as_lines
from qunyou.store.tables import lines

MAX_LINES_SEARCHED = 2000


async def replies_before(database: Database, first: Line, since: float) -> list[Line]:
    """The visible lines that runs surely delivered between `since` and `first`, newest first."""
    earlier = (
        select(lines)
        .where(lines.c.chat == first.chat.key, lines.c.position.between(since, first.position))
        .where((lines.c.position < first.position) | (lines.c.id < first.id))
        .order_by(*NEWEST_FIRST)
        .limit(MAX_LINES_SEARCHED)
        .subquery()
    )
    line = earlier.c
    query = (
        select(earlier)
        .where(line.bot, line.run_id.is_not(None), line.hidden == "", line.verdict == "")
        .order_by(line.position.desc(), line.id.desc())
    )
    await database.flush()
    return await database.read(lambda c: as_lines(c.execute(query), first.chat))
