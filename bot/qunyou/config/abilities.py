"""Settings for stickers and reminders."""

from pydantic import Field

from qunyou.config.section import Section


class AbilityRules(Section):
    """表情包与提醒"""

    sticker_repeats: int = Field(
        3,
        ge=0,
        title="收集表情包",
        description="同一个表情包在群里出现这么多次，就交给主人审核；0 表示不收集。",
    )
    reminders_per_member: int = Field(
        5, ge=1, le=100, title="每人最多提醒", description="在每个会话里分别计算；主人不受限制。"
    )


class AbilitySettings(Section):
    """表情包与提醒"""

    sticker_storage_mb: int = Field(
        100, ge=1, title="表情包空间（MB）", description="满了就丢掉最早的待审核表情包。"
    )
