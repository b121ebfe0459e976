"""What the bot has put in the backups folder by itself, and which of it is to go."""

import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from qunyou.store.snapshots import DAILY, PREFIX, STAMP
from qunyou_webui.disk import size_of

NAME = re.compile(rf"{PREFIX}(\d{{8}}-\d{{6}})-(.+?)(-\d+)*(\.db|\.zip)?")
TITLES = {
    DAILY: "每日备份",
    "format": "升级前的数据库",
    "before-restore": "恢复时换下来的数据",
    "interim": "数据库损坏期间的记录",
}


class Snapshot(NamedTuple):
    path: Path
    time: float
    kind: str
    size: int

    @property
    def title(self) -> str:
        return TITLES[self.kind]


def snapshots_in(backups: Path) -> list[Snapshot]:
    """Newest first. What the owner has put there, or has renamed, is not among them."""
    found = []
    for path in sorted(backups.glob(f"{PREFIX}*"), reverse=True):
        if (name := NAME.fullmatch(path.name)) and name[2] in TITLES:
            with suppress(ValueError):
                made = datetime.strptime(name[1], STAMP).timestamp()
                found.append(Snapshot(path, made, name[2], size_of(path)))
    return found


def surplus(snapshots: list[Snapshot], limit: int, dailies: int, now: float) -> list[Snapshot]:
    """The oldest beyond `limit` bytes. Daily ones get only the room that the others leave.

    The newest daily one stays, and the newest other. A date in the future counts as old.
    """
    ordered = sorted(snapshots, key=lambda snapshot: abs(now - snapshot.time))
    going, total = [], 0
    for daily in (False, True):
        full = False
        for place, snapshot in enumerate(s for s in ordered if (s.kind == DAILY) == daily):
            full |= bool(place) and (total + snapshot.size > limit or (daily and place >= dailies))
            if full:
                going.append(snapshot)
            else:
                total += snapshot.size
    return going
