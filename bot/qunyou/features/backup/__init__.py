"""Backups, restoring, and the bound on the automatic snapshots."""

import asyncio
import shutil
from pathlib import Path

from pydantic import Field

from qunyou.agent.feature import Feature, Host
from qunyou.config.settings import Settings
from qunyou.store.database import Database
from qunyou.store.snapshots import PREFIX
from qunyou_webui.disk import size_of


class BackupSettings(Settings):
    """安全"""

    backup_limit_mb: int = Field(
        2048,
        ge=1,
        title="自动快照上限（MB）",
        description="升级和恢复前留下的快照超过这个大小就删掉最旧的；最新的一份总会保留。",
    )


def prune_snapshots(backups: Path, limit: int) -> None:
    """Delete the oldest beyond `limit` bytes. The newest stays, as do the owner's own files."""
    total = 0
    for place, path in enumerate(sorted(backups.glob(f"{PREFIX}[0-9]*"), reverse=True)):
        total += size_of(path)
        if place and total > limit:
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()


def setup(bot: Host[BackupSettings]) -> Database:
    async def prune() -> None:
        limit = bot.config.settings.backup_limit_mb << 20
        await asyncio.to_thread(prune_snapshots, bot.config.paths.backups, limit)

    bot.every(3600, prune)
    return bot.store.database


FEATURE = Feature(
    "backup", setup, settings=BackupSettings, pages=(f"{__name__}.pages",), cli=f"{__name__}.cli"
)
