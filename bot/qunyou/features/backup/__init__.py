"""Backups, restoring, and the bound on the automatic snapshots."""

import asyncio

from qunyou.agent.feature import Feature, Host
from qunyou.features.backup.settings import BackupSettings
from qunyou.store.database import Database
from qunyou.store.snapshots import prune_snapshots


def setup(bot: Host[BackupSettings]) -> Database:
    async def prune() -> None:
        limit = bot.config.settings.backup_limit_mb << 20
        await asyncio.to_thread(prune_snapshots, bot.config.paths.backups, limit)

    bot.every(3600, prune)
    return bot.store.database


FEATURE = Feature(
    "backup", setup, settings=BackupSettings, pages=(f"{__name__}.pages",), cli=f"{__name__}.cli"
)
