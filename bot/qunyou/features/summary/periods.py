"""The lines of a period."""

from qunyou.chat.identity import Chat
from qunyou.chat.line import Line
from qunyou.store.database import Database
from qunyou.store.lines import IN_CHAT, as_lines
from qunyou.store.tables import lines


async def lines_between(
    database: Database, chat: Chat, start: float, end: float, limit: int
) -> list[Line]:
    """The latest visible ones, newest first."""
    query = (
        IN_CHAT.where(lines.c.time >= start, lines.c.time < end, lines.c.hidden == "")
        .order_by(lines.c.time.desc(), lines.c.id.desc())
        .limit(limit)
    )
    values = {"chat": chat.key}
    await database.flush()
    return await database.read(lambda c: as_lines(c.execute(query, values), chat))
