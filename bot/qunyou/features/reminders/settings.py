"""Settings of reminders and scheduled tasks."""

from pydantic import Field

from qunyou.config.section import Section
from qunyou.config.settings import Settings


class ReminderRules(Section):
    """提醒和定时任务"""

    reminders_per_member: int = Field(
        5,
        ge=1,
        le=100,
        title="每人最多提醒",
        description="定时任务也算在内。在每个会话里分别计算；主人不受限制。",
    )
    reminders_from_others: int = Field(
        3,
        ge=0,
        le=100,
        title="每人最多被别人提醒",
        description="别人一天最多给他设几个，同时最多留几个；0 表示不能提醒别人。主人不受限制。",
    )
    tasks_by_members: bool = Field(
        False,
        title="普通群友也能建定时任务",
        description="关闭时，群里只有管理员和主人能建。每次执行都会调用模型。",
    )


class ReminderSettings(ReminderRules, Settings):
    pass
