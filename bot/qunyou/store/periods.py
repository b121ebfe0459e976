"""The lines of a period."""

from qunyou.chat.identity import Chat
from qunyou.chat.line import Line
from qunyou.store.database import Database
from qunyou.store.lines import VISIBLE_SINCE, as_lines
from qunyou.store.schema.core import lines


async def lines_between(
    database: Database, chat: Chat, start: float, end: float, limit: int
) -> list[Line]:
    """The latest visible ones, newest first."""
    query = VISIBLE_SINCE.where(lines.c.time < end)
    values = {"chat": chat.key, "since": start, "limit": limit}
    await database.flush()
    return await database.read(lambda c: as_lines(c.execute(query, values), chat))
