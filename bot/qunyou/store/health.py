"""Noticing that a database file is damaged, empty or gone, and telling the owner what to do."""

import asyncio
import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from qunyou.chat.alerts import Alerts
from qunyou.config.paths import Paths, command
from qunyou.store.database import DAMAGED, StoreError
from qunyou.store.safeguards import Safeguards
from qunyou.store.snapshots import daily_backups
from qunyou.store.sqlite import SMALLEST_BYTES, Check, create_database

CHECKED_AT_START_BYTES = 16 << 20
"""A larger file is read through in the background, which keeps the start quick."""
REST = 1000
"""After reading a file through, wait this many times as long before doing so again."""
ANSWERING = (
    "机器人暂时用一个空的数据库继续回答：以前的聊天记录、记忆和提醒现在都用不上，"
    "这期间的新记录在恢复后也不会保留。"
)
OWNER_ONLY = "它不知道哪些会话被拒绝过、今天花了多少，所以在恢复之前只回答主人。"


class Health:
    """A file that was once found damaged is not used again before the next start."""

    def __init__(self, paths: Paths, alerts: Alerts, safeguards: Safeguards) -> None:
        self._paths, self._alerts, self._safeguards = paths, alerts, safeguards
        self._checks: dict[Path, Check] = {}
        self._passed: dict[Path, tuple[int, float]] = {}
        """When each file was last changed as it passed, and when it is due again."""
        self.damaged: dict[Path, str] = {}
        """What is wrong with each file that must not be used."""
        self.on_damage: list[Callable[[], None]] = []
        """Told when the bot's own database is found so."""

    def watch(self, file: Path) -> None:
        """Take on a database file, which need not exist yet."""
        self._checks[file] = Check(file)
        small = file.is_file() and file.stat().st_size <= CHECKED_AT_START_BYTES
        suspect = file == self._paths.database and self._paths.interim.exists()
        if cause := self._absence(file) or (self._read_through(file) if small or suspect else ""):
            self.found(file, cause)

    def prepare(self, file: Path) -> None:
        """Before opening a watched file, on any thread: make it if it is new. Raises `StoreError`.

        It is made whole under another name, so that an empty file is always a damaged one.
        """
        if cause := self.damaged.get(file) or self._absence(file):
            raise StoreError(self.advice(file, cause))
        if not file.exists():
            with FileLock(self._paths.moving_lock):
                create_database(file, wal=file == self._paths.database)
        self._safeguards.files.add(file)

    async def check(self, *, thoroughly: bool = False) -> None:
        for file in self._checks.keys() - self.damaged.keys():
            cause = self._absence(file)
            if not cause and file.exists():
                changed, due = self._passed.get(file, (0, 0))
                if thoroughly or (file.stat().st_mtime_ns != changed and time.monotonic() > due):
                    cause = await asyncio.to_thread(self._read_through, file)
            if cause:
                self.found(file, cause)

    def found(self, file: Path, cause: str = "") -> None:
        if file in self.damaged:
            return
        cause = cause or self._absence(file) or DAMAGED
        self.damaged[file], meanwhile = cause, "用到它的功能在恢复之前不可用。"
        if file == self._paths.database:
            for listener in self.on_damage:
                listener()
            meanwhile = OWNER_ONLY if self.owner_only else ANSWERING
        self._alerts.report(f"damaged {file.name}", self.advice(file, cause, meanwhile))

    @property
    def owner_only(self) -> bool:
        """Nothing says any more whom the bot may serve, or what it has spent."""
        lost = bool(self.damaged) and self._paths.database in self.damaged
        return lost and not self._safeguards.rows

    def advice(self, file: Path, cause: str, meanwhile: str = "") -> str:
        paths, backups = self._paths, daily_backups(self._paths.backups)
        name = f'"{backups[0]}"' if backups else "备份.zip"
        restore = command(f"restore {name} --only-damaged", paths)
        text = f"数据库 {file.name} {cause}。{meanwhile}\n请先停止机器人，"
        if backups:
            return f"{text}用最近的每日备份恢复（坏文件会留在 backups 文件夹里）：\n{restore}"
        afresh = command("discard-damaged", paths)
        return f"{text}用你的备份恢复：\n{restore}\n没有备份，就只能重新开始：\n{afresh}"

    def close(self) -> None:
        for check in self._checks.values():
            check.stop()

    def _absence(self, file: Path) -> str:
        """SQLite would take either for a new database."""
        try:
            return "被清空了" if file.stat().st_size < SMALLEST_BYTES else ""
        except FileNotFoundError:
            has_run = file == self._paths.database and self._paths.logs.is_dir()
            return "不见了" if has_run or file in self._safeguards.files else ""

    def _read_through(self, file: Path) -> str:
        began = time.thread_time()
        with suppress(OSError, sqlite3.Error):  # Locked or unreadable is not damaged.
            changed = file.stat().st_mtime_ns
            if not self._checks[file].passes():
                return DAMAGED
            self._passed[file] = changed, time.monotonic() + (time.thread_time() - began) * REST
            self._safeguards.files.add(file)
        return ""
