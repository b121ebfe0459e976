"""`call`, the way to the rare functions."""

from typing import Any

from qunyou.agent.core import Core
from qunyou.tools.plugin import Builtins


def declare(core: Core) -> Builtins:
    builtins = Builtins()

    @builtins.function()
    async def call(function: str, args: dict[str, Any] | None = None) -> None:
        """调用不常用功能"""
        # Only its schema and its switch are used: `Tools.resolve` unwraps each call.

    return builtins
