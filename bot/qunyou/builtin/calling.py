"""`call`, the way to the rare functions."""

from typing import Any

from qunyou.agent.parts import Parts
from qunyou.capabilities.plugin import Builtins


def declare(parts: Parts) -> Builtins:
    builtins = Builtins()

    @builtins.function()
    async def call(function: str, args: dict[str, Any] | None = None) -> None:
        """调用不常用功能"""
        # Only its schema and its switch are used: `Capabilities.resolve` unwraps each call.

    return builtins
