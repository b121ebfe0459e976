"""The end of the log file, for the owner."""

import io
import re

from qunyou.agent.runtime import Runtime

TAIL_BYTES, MAX_ENTRIES = 256 << 10, 300
ENTRY_START = re.compile(r"(?m)^(?=\[?(?:\d{4}-)?\d\d-\d\d )")
TROUBLE = re.compile(r"\b(WARNING|ERROR|CRITICAL)\b")


def recent_logs(runtime: Runtime, *, troubles_only: bool = False) -> list[tuple[str, str]]:
    """(`WARNING`, `ERROR`, `CRITICAL` or "", text) for each entry, newest first, without keys."""
    try:
        with (runtime.config.paths.logs / "qunyou.log").open("rb") as file:
            start = file.seek(max(0, file.seek(0, io.SEEK_END) - TAIL_BYTES))
            text = runtime.models.scrub(file.read().decode(errors="replace"))
    except OSError:
        return []
    entries = [entry.rstrip() for entry in ENTRY_START.split(text)[bool(start) :] if entry.strip()]
    graded = [(found[1] if (found := TROUBLE.search(e[:60])) else "", e) for e in reversed(entries)]
    return [entry for entry in graded if entry[0] or not troubles_only][:MAX_ENTRIES]
