"""Troubles that the owner should hear of: once each, and for just as long as they last."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

log = logging.getLogger(__name__)
Cause = Callable[[], str]
"""Says what is wrong now, or "" when nothing is."""


@dataclass(frozen=True)
class Alert:
    key: str
    cause: Cause
    time: float
    tell: bool
    """Worth a private message, not only a place on the overview."""
    anew: bool
    """Its cause had gone, so it is news however lately it was told."""

    @property
    def text(self) -> str:
        return self.cause()

    def __repr__(self) -> str:
        return f"Alert({self.text!r})"


@dataclass(eq=False)
class Active(Mapping[str, Alert]):
    """Whoever looks at an alert asks its cause, so none is ever seen after its cause has gone."""

    alerts: dict[str, Alert] = field(default_factory=dict)
    lapsed: set[str] = field(default_factory=set)

    def __getitem__(self, key: str) -> Alert:
        if not self.alerts[key].text:
            del self.alerts[key]
            self.lapsed.add(key)
        return self.alerts[key]

    def __iter__(self) -> Iterator[str]:
        return iter([key for key in list(self.alerts) if key in self])

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def values(self) -> list[Alert]:  # type: ignore[override]
        """Each is asked once, so none can lapse between being listed and being fetched."""
        return [alert for key in list(self.alerts) if (alert := self.get(key))]


class Alerts:
    """A trouble is announced when first reported, and again only after it has ended."""

    def __init__(self) -> None:
        self.active = Active()
        self.listeners: list[Callable[[Alert], None]] = []

    def report(
        self, key: str, text: str, *, tell: bool = True, lasts: Callable[[], object] = lambda: True
    ) -> None:
        """It ends with `clear`, when what failed has worked, or as soon as `lasts()` is false."""
        self.follow(key, lambda: text if lasts() else "", tell=tell)

    def follow(self, key: str, cause: Cause, *, tell: bool = True) -> None:
        """For a trouble that can be looked at. Nothing is reported unless it is there now."""
        active = self.active
        known = key in active
        if not (text := cause()):
            return
        alert = active.alerts[key] = Alert(key, cause, time.time(), tell, key in active.lapsed)
        active.lapsed.discard(key)
        if not known:
            log.warning("%s", text)
            for listener in self.listeners:
                listener(alert)

    def clear(self, key: str) -> None:
        self.active.alerts.pop(key, None)
