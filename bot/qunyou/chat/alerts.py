"""Troubles that the owner should hear of, once each."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Alert:
    key: str
    text: str
    time: float
    tell: bool
    """Worth a private message, not only a place on the overview."""


class Alerts:
    """A trouble is announced when first reported, and again only after it has cleared."""

    def __init__(self) -> None:
        self.active: dict[str, Alert] = {}
        self.listeners: list[Callable[[Alert], None]] = []

    def report(self, key: str, text: str, *, tell: bool = True) -> None:
        known = key in self.active
        alert = self.active[key] = Alert(key, text, time.time(), tell)
        if not known:
            log.warning("%s", text)
            for listener in self.listeners:
                listener(alert)

    def clear(self, key: str) -> None:
        self.active.pop(key, None)
