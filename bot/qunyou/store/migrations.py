"""The steps from each database format to the next. `STEPS[0]` turns format 1 into format 2.

A step spells out its own tables and columns, because their declarations move on. Features
share this one order. Once released it is never changed.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

from sqlalchemy import Column, Float, Text

if TYPE_CHECKING:
    from alembic.operations import Operations

Step = Callable[["Operations"], object]


def _add_positions_and_bookmarks(op: "Operations") -> None:
    op.add_column("lines", Column("position", Float, nullable=False, server_default="0"))
    op.execute("UPDATE lines SET position = time")
    op.create_index("lines_by_position", "lines", ["chat", "position"])
    op.create_table(
        "bookmarks",
        Column("chat", Text, primary_key=True),
        Column("alias", Text, nullable=False),
        Column("time", Float, nullable=False),
    )


STEPS: tuple[Step, ...] = (_add_positions_and_bookmarks,)
