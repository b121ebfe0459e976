"""A whole running bot, as adapters, commands and pages are given it."""

from __future__ import annotations

import asyncio
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from qunyou.agent.core import Core

if TYPE_CHECKING:
    from collections.abc import Callable
    from contextlib import AbstractAsyncContextManager
    from pathlib import Path

    from qunyou.agent.agent import Agent
    from qunyou.agent.router import Router
    from qunyou.config.environment import Environment
    from qunyou.services.approvals import Approvals
    from qunyou.services.outages import Outages


@dataclass(eq=False, repr=False)
class Runtime(Core):
    agent: Agent = field(init=False)
    router: Router = field(init=False)
    approvals: Approvals = field(init=False)
    outages: Outages = field(init=False)
    open_another: Callable[[Path, Environment], AbstractAsyncContextManager[Runtime]] = field(
        init=False
    )
    """Opens a second bot on another data folder, for an eval."""
    started: float = field(default_factory=time.time)
    reloading: asyncio.Lock = field(default_factory=asyncio.Lock)

    def serve(self) -> None:
        """Take up the duties of the one process that holds the instance lock."""
        self.store.sends.recover()
        self.jobs.serve()
