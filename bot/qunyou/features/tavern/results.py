"""Agent Results: replies that were delivered, and have since left the history."""

import hashlib
from collections.abc import Sequence
from itertools import groupby

from sqlalchemy import select

from qunyou.chat.types import Line
from qunyou.prompt.transcript import as_data
from qunyou.store.database import Database
from qunyou.store.lines import NEWEST_FIRST, as_lines
from qunyou.store.tables import lines

MAX_LINES_SEARCHED = 2000

HEADING = "你更早发出的回复："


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
    await database.settle()
    return await database.read(lambda c: as_lines(c.execute(query), first.chat))


def recount(replies: Sequence[Line], budget: int) -> tuple[str, list[int]]:
    """The newest runs that fit in `budget` characters, oldest first, and the ids of their lines.

    `replies` are the bot's lines, newest first.
    """
    entries: list[str] = []
    shown: list[int] = []
    room = budget - len(HEADING)
    for run_id, group in groupby(replies, lambda line: line.run_id):
        lines = list(group)[::-1]
        workspace = hashlib.sha256(lines[0].chat.key.encode()).hexdigest()[:16]
        ids = f"runId={run_id} workspaceId=chat_{workspace} checkpointId=cp_{lines[-1].id}"
        entry = f"\n[{ids}]\n  " + as_data("\n".join(line.text for line in lines))
        if (room := room - len(entry)) < 0:
            break
        entries.insert(0, entry)
        shown += [line.id for line in lines]
    return (HEADING + "".join(entries) if entries else ""), shown
