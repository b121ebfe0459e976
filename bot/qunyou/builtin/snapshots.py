"""Keeps the automatic snapshots within their bound."""

import asyncio

from qunyou.agent.core import Core
from qunyou.store.snapshots import prune_snapshots


def declare(core: Core) -> None:
    async def prune() -> None:
        limit = core.config.settings.backup_limit_mb << 20
        await asyncio.to_thread(prune_snapshots, core.config.paths.backups, limit)

    core.jobs.every(3600, prune)
