"""Each plugin's last errors, for its card. They go when the plugin is replaced."""

import logging
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from qunyou.chat.outgoing import SendError
from qunyou.chat.types import Chat, UserError
from qunyou.tools.catalog import Catalog
from qunyou.tools.invocation import OverdueError
from qunyou.tools.plugin import Function

log = logging.getLogger(__name__)
KEPT = 5
MAX_CHARS = 300


@dataclass
class Fault:
    function: str
    cause: str
    chat: Chat
    time: float
    times: int


class Faults:
    def __init__(self, catalog: Catalog, scrub: Callable[[str, str], str]) -> None:
        """`scrub(plugin, text)` takes the keys out."""
        self._catalog, self._scrub = catalog, scrub
        self._kept: dict[str, tuple[object, list[Fault]]] = {}

    def of(self, plugin: str) -> list[Fault]:
        """Newest first."""
        version = hash(self._catalog.plugins.get(plugin))
        if plugin not in self._kept or self._kept[plugin][0] != version:
            self._kept[plugin] = version, []
        return self._kept[plugin][1]

    def note(self, function: Function, chat: Chat, cause: BaseException | str) -> bool:
        """Return whether it is new. One that comes again is counted."""
        text = self._scrub(function.plugin, _describe(function, cause))[:MAX_CHARS]
        faults = self.of(function.plugin)
        same = next((f for f in faults if (f.function, f.cause) == (function.name, text)), None)
        fault = Fault(function.name, text, chat, time.time(), same.times + 1 if same else 1)
        faults[:] = [fault, *(other for other in faults if other is not same)][:KEPT]
        return not same

    def report(self, function: Function, chat: Chat, cause: BaseException | str) -> None:
        """Note it, and log it once."""
        if self.note(function, chat, cause):
            error = None if isinstance(cause, str | UserError | SendError) else cause
            text = self.of(function.plugin)[0].cause
            log.warning("插件 %s 的 %s：%s", function.plugin, function.name, text, exc_info=error)


def _describe(function: Function, cause: BaseException | str) -> str:
    if isinstance(cause, str | UserError | SendError | OverdueError):
        return str(cause)
    own = getattr(function.handler, "__globals__", {}).get("__file__")
    frames = [frame for frame in traceback.extract_tb(cause.__traceback__) if frame.filename == own]
    where = f"{Path(frames[-1].filename).name} 第 {frames[-1].lineno} 行 " if frames else ""
    return where + traceback.format_exception_only(cause)[0].strip()
