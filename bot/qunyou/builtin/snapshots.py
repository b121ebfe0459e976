"""Keeps the automatic snapshots within their bound."""

import asyncio

from qunyou.agent.parts import Parts
from qunyou.store.snapshots import prune_snapshots


def declare(parts: Parts) -> None:
    async def prune() -> None:
        limit = parts.config.settings.backup_limit_mb << 20
        await asyncio.to_thread(prune_snapshots, parts.config.paths.backups, limit)

    parts.jobs.every(3600, prune)
