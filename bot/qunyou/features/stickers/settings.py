"""Settings for stickers."""

from pydantic import Field

from qunyou.config.section import Section
from qunyou.config.settings import Settings


class StickerRules(Section):
    """表情包与提醒"""

    sticker_repeats: int = Field(
        3,
        ge=0,
        title="收集表情包",
        description="同一个表情包在群里出现这么多次，就交给主人审核；0 表示不收集。",
    )


class StickerSettings(StickerRules, Settings):
    """表情包与提醒"""

    sticker_storage_mb: int = Field(
        100, ge=1, title="表情包空间（MB）", description="满了就丢掉最早的待审核表情包。"
    )
