"""The tables of features that have no folder."""

from qunyou.store.schema import lore
from qunyou.store.schema.base import metadata

__all__ = ["lore", "metadata"]
