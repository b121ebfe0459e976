"""The daily backup."""

import asyncio
import shutil
import threading
import time

from pydantic import Field

from qunyou.agent.feature import Host
from qunyou.chat.types import UserError
from qunyou.config.settings import Settings
from qunyou.features.backup.archive import remove, write_backup
from qunyou.features.backup.snapshots import Snapshot, snapshots_in, surplus
from qunyou.store.snapshots import DAILY, snapshot_path
from qunyou_webui.disk import size_of

ALERT = "daily backup"
CHECK_SECONDS = 60
HOUR, DAY = 3600, 86400
SPARE_BYTES = 100 << 20


class BackupSettings(Settings):
    """安全"""

    daily_backup: bool = Field(
        True,
        title="每日备份",
        description="每天在 backups 文件夹里留一份，不含密钥。关掉之后，已有的不会删除。",
    )
    daily_backups_kept: int = Field(
        3,
        ge=1,
        le=365,
        title="每日备份留几份",
        description="多出来的旧备份会被删除。群友撤回和要求忘掉的话，也会在备份里多留这么多天。",
    )
    backup_limit_mb: int = Field(
        2048,
        ge=1,
        title="自动快照上限（MB）",
        description="每日备份加上升级、恢复前留下的快照超过这个大小，就删除最旧的；两类各自最新的一份总会保留。",
    )


class Backups:
    def __init__(self, bot: Host[BackupSettings]) -> None:
        self._bot, self._paths = bot, bot.config.paths
        self.store = bot.store
        self._stopping = threading.Event()
        self._next_round = 0.0
        bot.every(CHECK_SECONDS, self._tick)
        bot.on_close(self._stop)

    @property
    def trouble(self) -> str:
        """Why the last daily backup was not made."""
        alert = self._bot.alerts.active.get(ALERT)
        return alert.text if alert else ""

    def surplus(self, snapshots: list[Snapshot]) -> list[Snapshot]:
        """Nothing goes while a database is damaged: any of them may be the one that is needed."""
        settings = self._bot.config.settings
        limit, kept = settings.backup_limit_mb << 20, settings.daily_backups_kept
        return [] if self.store.health.damaged else surplus(snapshots, limit, kept, time.time())

    async def keep_up(self) -> None:
        """Make today's backup if it is due, and only then delete what is too much."""
        if self.store.health.damaged:
            return
        await self.store.database.settle()
        try:
            await asyncio.to_thread(self._back_up_and_prune)
        except (UserError, OSError) as error:
            await self.store.health.check(thoroughly=True)
            if not self.store.health.damaged:
                self._bot.alerts.report(ALERT, f"每日备份没有做成，一小时后再试：{error}")
        else:
            self._bot.alerts.clear(ALERT)

    async def _tick(self) -> None:
        if not self._bot.config.settings.daily_backup:
            self._bot.alerts.clear(ALERT)
        if time.monotonic() >= self._next_round:
            self._next_round = time.monotonic() + HOUR
            await self.keep_up()

    async def _stop(self) -> None:
        self._stopping.set()

    def _back_up_and_prune(self) -> None:
        paths = self._paths
        self._remove_leftovers()
        ages = [abs(time.time() - s.time) for s in snapshots_in(paths.backups) if s.kind == DAILY]
        if self._bot.config.settings.daily_backup and min(ages, default=DAY) >= DAY:
            needed = 2 * size_of(paths.database) + size_of(paths.agent) + SPARE_BYTES
            if shutil.disk_usage(paths.data).free < needed:
                raise UserError(f"磁盘空间不够，需要 {needed >> 20} MB")
            target = snapshot_path(paths.backups, DAILY, ".zip")
            write_backup(paths, target, secrets=False, stop=self._stopping)
        for snapshot in self.surplus(snapshots_in(paths.backups)):
            remove(snapshot.path)

    def _remove_leftovers(self) -> None:
        """A backup or a restore that was killed leaves a copy of the data in a hidden folder."""
        for pattern in (".restore-*", ".download-*", "backups/.backup-*"):
            for folder in self._paths.data.glob(pattern):
                if pattern == ".restore-*" or time.time() - folder.stat().st_mtime > HOUR:
                    shutil.rmtree(folder, ignore_errors=True)
