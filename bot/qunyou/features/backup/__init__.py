"""Backups, daily and on request, restoring, and the bound on what is kept."""

from qunyou.agent.feature import Feature
from qunyou.features.backup.daily import Backups, BackupSettings

FEATURE = Feature(
    "backup", Backups, settings=BackupSettings, pages=(f"{__name__}.pages",), cli=f"{__name__}.cli"
)
