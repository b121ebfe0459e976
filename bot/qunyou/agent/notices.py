"""Carrying alerts to the owner, in a private message."""

import asyncio
import time

from qunyou.agent.core import Core
from qunyou.chat.alerts import Alert

QUIET_SECONDS = 1800
"""A trouble that comes and goes is told once in this time."""


class Notices:
    """An alert that cannot be delivered waits for a connection, for as long as it stands."""

    def __init__(self, core: Core) -> None:
        self._core = core
        self._told: dict[str, float] = {}
        self._untold: set[str] = {alert.key for alert in core.alerts.active.values() if alert.tell}
        core.alerts.listeners.append(self._reported)
        # After the other listeners, which may withdraw what the new connection has cured.
        core.accounts.listeners.append(
            lambda _: asyncio.get_running_loop().call_soon(self._deliver)
        )

    def _reported(self, alert: Alert) -> None:
        if alert.tell and time.time() - self._told.get(alert.key, 0) > QUIET_SECONDS:
            self._untold.add(alert.key)
            self._deliver()

    def _deliver(self) -> None:
        core = self._core
        if not any(map(core.accounts.is_up, core.accounts.connected)):
            return
        untold, self._untold = self._untold, set()
        for alert in filter(None, map(core.alerts.active.get, sorted(untold))):
            self._told[alert.key] = time.time()
            core.jobs.start(core.outbox.tell_owners(core.models.scrub(alert.text)))
