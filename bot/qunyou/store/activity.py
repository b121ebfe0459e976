"""How many lines were heard and said, from the hourly counts."""

from typing import Any, Literal

from sqlalchemy import func, select

from qunyou.chat.identity import Chat
from qunyou.store.database import Database
from qunyou.store.tables import activity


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
