"""Backups, restoring, and the bound on the automatic snapshots."""

import asyncio

from pydantic import Field

from qunyou.agent.feature import Feature, Host
from qunyou.config.settings import Settings
from qunyou.store.database import Database
from qunyou.store.snapshots import prune_snapshots


class BackupSettings(Settings):
    """安全"""

    backup_limit_mb: int = Field(
        2048,
        ge=1,
        title="自动快照上限（MB）",
        description="升级和恢复前留下的快照超过这个大小就删掉最旧的；最新的一份总会保留。",
    )


def setup(bot: Host[BackupSettings]) -> Database:
    async def prune() -> None:
        limit = bot.config.settings.backup_limit_mb << 20
        await asyncio.to_thread(prune_snapshots, bot.config.paths.backups, limit)

    bot.every(3600, prune)
    return bot.store.database


FEATURE = Feature(
    "backup", setup, settings=BackupSettings, pages=(f"{__name__}.pages",), cli=f"{__name__}.cli"
)
