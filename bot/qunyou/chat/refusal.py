"""Finding the lines for which a provider refuses a request."""

from collections.abc import Awaitable, Callable, Sequence

from qunyou.chat.types import Line

MAX_PROBES = 24


async def find_refused(
    lines: Sequence[Line], is_refused: Callable[[Sequence[Line]], Awaitable[bool]]
) -> list[Line]:
    """Halve the lines until the refused ones are left.

    A span is returned whole when neither a half nor its middle is refused, or the probes run out.
    Nothing is returned when the lines pass, or when a probe without any is refused too.
    """
    probes = 0

    async def narrow(span: Sequence[Line]) -> list[Line]:
        nonlocal probes
        if len(span) == 1 or probes >= MAX_PROBES:
            return list(span)
        probes += 2
        halves = span[: len(span) // 2], span[len(span) // 2 :]
        refused = [half for half in halves if await is_refused(half)]
        if not refused and (quarter := len(span) // 4):
            probes += 1
            refused = [middle] if await is_refused(middle := span[quarter:-quarter]) else []
        return [line for half in refused for line in await narrow(half)] or list(span)

    if not lines or not await is_refused(lines) or await is_refused([]):
        return []
    return await narrow(lines)
