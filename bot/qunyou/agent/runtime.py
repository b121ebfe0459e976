"""A whole running bot, as the adapters, the core's commands and the core's pages are given it."""

from __future__ import annotations

import asyncio
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar, cast

from qunyou.agent.core import Core
from qunyou.agent.hooks import ALERT
from qunyou.chat.types import UserError
from qunyou.config.providers import read_providers

if TYPE_CHECKING:
    from collections.abc import Callable
    from contextlib import AbstractAsyncContextManager
    from pathlib import Path

    from qunyou.agent.agent import Agent
    from qunyou.agent.feature import Feature
    from qunyou.agent.router import Router

T = TypeVar("T")


@dataclass(eq=False, repr=False)
class Runtime(Core):
    open_another: Callable[[Path], AbstractAsyncContextManager[Runtime]]
    """Opens a second bot on another data folder."""
    one_off: bool
    """It was opened for a command, and will talk to nobody."""
    agent: Agent = field(init=False)
    router: Router = field(init=False)
    services: dict[Feature[Any], Any] = field(default_factory=dict)
    started: float = field(default_factory=time.time)
    _reloading: asyncio.Lock = field(default_factory=asyncio.Lock)

    def service(self, feature: Feature[T]) -> T:
        return cast(T, self.services[feature])

    def serve(self) -> None:
        """Take up the duties of the one process that holds the instance lock."""
        self.store.serve(self.jobs)
        self.jobs.serve()

    async def reload(self) -> list[str]:
        """Say what changed. A `UserError` names what could not be read, and keeps its old state.

        If either configuration file does not parse, nothing changes at all.
        """
        async with self._reloading:
            read_providers(self.config.paths.providers)
            changes, causes = self.config.reload(), []
            for key in [key for key in self.alerts.active if key.startswith(ALERT)]:
                self.alerts.clear(key)
            for step in self.hooks.reload:
                try:
                    changes += await step() or ()
                except UserError as error:
                    causes.append(str(error))
        if causes:
            rest = ["其余的已重载：", *changes] if changes else []
            raise UserError("\n".join([*causes, *rest]))
        return changes
