"""Agent Results: replies that were delivered, and have since left the history."""

import hashlib
from collections.abc import Sequence
from itertools import groupby

from qunyou.chat.line import Line
from qunyou.prompt.transcript import as_data

HEADING = "你更早发出的回复："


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
