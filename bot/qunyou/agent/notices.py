"""Carrying alerts to the owner, in a private message."""

import time

from qunyou.agent.parts import Parts
from qunyou.chat.alerts import Alert

QUIET_SECONDS = 1800
"""A trouble that comes and goes is told once in this time."""


class Notices:
    """An alert that cannot be delivered waits for a connection, for as long as it stands."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._told: dict[str, float] = {}
        self._untold: set[str] = {alert.key for alert in parts.alerts.active.values() if alert.tell}
        parts.alerts.listeners.append(self._reported)
        parts.accounts.listeners.append(lambda _: self._deliver())

    def _reported(self, alert: Alert) -> None:
        if alert.tell and time.time() - self._told.get(alert.key, 0) > QUIET_SECONDS:
            self._untold.add(alert.key)
            self._deliver()

    def _deliver(self) -> None:
        parts = self._parts
        if not any(map(parts.accounts.is_up, parts.accounts.connected)):
            return
        untold, self._untold = self._untold, set()
        for alert in filter(None, map(parts.alerts.active.get, sorted(untold))):
            self._told[alert.key] = time.time()
            parts.jobs.start(parts.outbox.tell_owners(parts.models.scrub(alert.text)))
