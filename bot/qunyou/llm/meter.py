"""One model's way into the ledger: each exchange is reserved first, and settled after."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable
from typing import Any

from qunyou.config.providers import Model
from qunyou.llm.ledger import Ledger, Spent
from qunyou.llm.parsing import encoded
from qunyou.llm.types import Request, Usage

Json = dict[str, Any]
OUTPUT_CAPS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
USUAL_OUTPUT, LONGEST_OUTPUT = 1024, 16_384
"""What a request with no cap is taken to write: as a rule, and at worst."""
IMAGE = rb'data:image/[^"]+|"media_type":"image/\w+","data":"[^"]+'
WRITE_FACTOR = 1.25
"""What a token written to a cache costs, in input tokens, unless the owner gave its price."""
USUAL_IMAGE, LARGEST_IMAGE = 1000, 4000


class Meter:
    """Unless it is `capped`, its calls are counted but never held back."""

    def __init__(self, ledger: Ledger, model: Model, *, capped: bool) -> None:
        self._ledger, self._model, self._capped = ledger, model, capped
        self._surplus = 0
        """The most by which the provider has counted more than was reserved, as relays do."""

    async def wait(self, request: Request) -> float:
        """Wait for room under the caps, and return how long that took. Raises `ModelError`."""
        began = time.monotonic()
        if self._capped:
            await self._ledger.room(request)
        return time.monotonic() - began

    async def spend(
        self,
        request: Request,
        sent: Json,
        exchange: Callable[[], Awaitable[Json]],
        usage_of: Callable[[Json], Usage | None],
    ) -> tuple[Json, Usage | None]:
        """The response to `sent`, and its usage. If nobody waits for it, it costs its estimate."""
        await self.wait(request)
        likely, most = estimate(sent, request.role == "embedding")
        taken = most.input + self._surplus
        written = 0 if self._model.protocol == "openai" else taken
        held = priced(self._model, taken, 0, most.output, written)
        with self._ledger.reserved(request, held):
            try:
                body = await exchange()
            except asyncio.CancelledError:
                yuan = priced(self._model, likely.input, 0, likely.output).yuan
                spent = Spent(input=likely.input, output=likely.output, yuan=yuan)
                self._ledger.add(request, self._model.name, spent)
                raise
            if usage := usage_of(body):
                surplus = usage.input + usage.output - most.input - most.output
                self._surplus = max(self._surplus, surplus)
                self._ledger.record(request, self._model.name, usage)
        return body, usage

    def failed(self, request: Request) -> None:
        self._ledger.record(request, self._model.name, None)


def estimate(sent: Json, embedding: bool = False) -> tuple[Usage, Usage]:
    """The tokens that a request is likely to take, and the most: a token is at least a byte."""
    text, images = re.subn(IMAGE, b"", encoded(sent))
    cap = next((sent[name] for name in OUTPUT_CAPS if type(sent.get(name)) is int), 0)
    usual, longest = (cap, cap) if cap > 0 else (USUAL_OUTPUT, LONGEST_OUTPUT)
    if cap >= LONGEST_OUTPUT:  # As good as none: Anthropic requires one.
        usual = USUAL_OUTPUT
    if embedding:
        usual = longest = 0
    return (
        Usage((len(text) + 2) // 3 + images * USUAL_IMAGE, output=usual),
        Usage(len(text) + images * LARGEST_IMAGE, output=longest),
    )


def priced(model: Model, taken: int, cached: int, output: int, written: int = 0) -> Usage:
    if not (price := model.entry.pricing):
        return Usage(taken, cached, output)
    hit = price.input if price.cache_hit is None else price.cache_hit
    write = price.input * WRITE_FACTOR if price.cache_write is None else price.cache_write
    yuan = (taken - cached - written) * price.input + cached * hit + written * write
    return Usage(taken, cached, output, (yuan + output * price.output) / 1e6 + price.call)
