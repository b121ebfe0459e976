"""The room that snapshots may take."""

from pydantic import Field

from qunyou.config.settings import Settings


class BackupSettings(Settings):
    """安全"""

    backup_limit_mb: int = Field(
        2048,
        ge=1,
        title="自动快照上限（MB）",
        description="升级和恢复前留下的快照超过这个大小就删掉最旧的；最新的一份总会保留。",
    )
