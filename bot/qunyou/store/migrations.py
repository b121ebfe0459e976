"""The steps from each database format to the next. `STEPS[0]` turns format 1 into format 2.

A step spells out its own tables and columns, because `schema/` moves on and the step must not.
Once released it is never changed.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from alembic.operations import Operations

Step = Callable[["Operations"], object]

STEPS: tuple[Step, ...] = ()
