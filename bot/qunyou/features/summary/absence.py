"""Since when a member has been away."""

import math
import time
from collections.abc import Collection

from sqlalchemy import select

from qunyou.chat.types import Chat
from qunyou.store.store import Store
from qunyou.store.tables import lines

GREETING_SECONDS = 120
AWAY_SECONDS = 1800
LINES_READ = 20


async def absent_since(store: Store, chat: Chat, user_id: str, asking: Collection[int]) -> float:
    """Just after their last line, or 0. A hello on coming back does not count as that line."""
    query = (
        select(lines.c.time)
        .where(lines.c.chat == chat.key, lines.c.user_id == user_id, lines.c.id.not_in(asking))
        .order_by(lines.c.time.desc())
        .limit(LINES_READ)
    )
    if not (spoke := await store.database.read_fresh(lambda c: c.scalars(query).all())):
        return 0
    now = time.time()
    before = next((when for when in spoke if now - when > GREETING_SECONDS), now)
    return math.nextafter(before if now - before > AWAY_SECONDS else spoke[0], math.inf)
