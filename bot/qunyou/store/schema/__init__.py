"""Every table, a module for each feature. A change here needs a migration."""

from qunyou.store.schema import abilities, core, ledger, lore, memory, safety
from qunyou.store.schema.base import metadata

__all__ = ["abilities", "core", "ledger", "lore", "memory", "metadata", "safety"]
