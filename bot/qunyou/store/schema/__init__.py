"""The tables of features that have no folder."""

from qunyou.store.schema import abilities, lore, memory, safety
from qunyou.store.schema.base import metadata

__all__ = ["abilities", "lore", "memory", "metadata", "safety"]
