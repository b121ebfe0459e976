"""Long work goes in short steps, and answers have the time between them."""

import asyncio
import time
from collections.abc import Awaitable
from typing import TypeVar

T = TypeVar("T")
LONGEST_REST = 0.06
"""Longer than SQLite sleeps between its first tries at a lock that another process holds."""


async def paced(step: Awaitable[T]) -> T:
    """Rest after a step for as long as it took. Meanwhile the GIL and the database are free."""
    start = time.monotonic()
    result = await step
    await asyncio.sleep(min(time.monotonic() - start, LONGEST_REST))
    return result
