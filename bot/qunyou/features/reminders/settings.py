"""Settings for reminders."""

from pydantic import Field

from qunyou.config.section import Section
from qunyou.config.settings import Settings


class ReminderRules(Section):
    """表情包与提醒"""

    reminders_per_member: int = Field(
        5, ge=1, le=100, title="每人最多提醒", description="在每个会话里分别计算；主人不受限制。"
    )


class ReminderSettings(ReminderRules, Settings):
    pass
