"""The log: bounded in size, and free of keys."""

import contextlib
import logging
from collections.abc import Iterator
from datetime import datetime
from logging.handlers import RotatingFileHandler

from qunyou.agent.runtime import Runtime
from qunyou.config.section import Section

FILE_BYTES = 2 * 1024 * 1024
OLD_FILES = 3


class Scrubbing(logging.Formatter):
    def __init__(self, runtime: Runtime, pattern: str) -> None:
        super().__init__(pattern)
        self._runtime = runtime
        self._token = runtime.config.onebot_token

    def formatTime(self, record: logging.LogRecord, datefmt: str | None = None) -> str:
        zone = self._runtime.config.settings.zone
        return f"{datetime.fromtimestamp(record.created, zone):%Y-%m-%d %H:%M:%S}"

    def format(self, record: logging.LogRecord) -> str:
        text = self._runtime.models.scrub(super().format(record))
        for secret in (self._token, *secrets_in(self._runtime.config.settings)):
            text = text.replace(secret, "***") if len(secret) > 5 else text
        return text


class LogFile(RotatingFileHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        """A full disk is reported once by the store, not by a traceback for every entry."""


@contextlib.contextmanager
def logging_to(runtime: Runtime, console: logging.Handler, logger: str = "") -> Iterator[None]:
    """Send the named logger's entries to `console` and to the data folder."""
    folder = runtime.config.paths.logs
    with contextlib.suppress(OSError):
        folder.mkdir(exist_ok=True)
    file = LogFile(folder / "qunyou.log", "a", FILE_BYTES, OLD_FILES, "utf-8", delay=True)
    dated = "%(asctime)s %(levelname)s %(message)s"
    file.setFormatter(Scrubbing(runtime, dated))
    console.setFormatter(Scrubbing(runtime, "%(message)s" if logger else dated))
    logging.getLogger("qunyou").setLevel(logging.INFO)
    target = logging.getLogger(logger)
    target.addHandler(file)
    target.addHandler(console)
    try:
        yield
    finally:
        target.removeHandler(file)
        target.removeHandler(console)
        with contextlib.suppress(OSError):
            file.close()


def secrets_in(section: Section) -> Iterator[str]:
    """The values of the fields that are marked as secret."""
    for name, info in type(section).model_fields.items():
        if isinstance(value := getattr(section, name), Section):
            yield from secrets_in(value)
        elif isinstance(info.json_schema_extra, dict) and info.json_schema_extra.get("secret"):
            yield value
