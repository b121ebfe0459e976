"""How a drawing reads in history. Its caption repeats the request, and so goes with it."""

from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import Connection, select

from qunyou.chat.types import Line
from qunyou.store.lines import Lines, Reason, as_lines
from qunyou.store.tables import lines as table

OPENING, BARE = "[图片：", "[图片]"
MAX_CHARS = 100
LATEST_SECONDS = 3600
"""No picture follows its request by more."""


def caption(prompt: str) -> str:
    return f"{OPENING}{prompt[:MAX_CHARS]}]"


def forgetting(lines: Lines, connection: Connection, going: Sequence[Line], reason: Reason) -> None:
    """After retention, the picture's own turn comes a moment later."""
    asking = [line for line in going if line.run_id and not line.bot and reason != "retention"]
    for chat in {line.chat for line in asking}:
        times = [line.time for line in asking]
        pictures = select(table).where(
            table.c.chat == chat.key,
            table.c.time.between(min(times), max(times) + LATEST_SECONDS),
            table.c.run_id.in_({line.run_id for line in asking}),
            table.c.id.not_in([line.id for line in going]),
            table.c.bot & table.c.text.contains(OPENING),
        )
        for line in as_lines(connection.execute(pictures)):
            lines.reword_in(connection, replace(line, text=line.text.partition(OPENING)[0] + BARE))
