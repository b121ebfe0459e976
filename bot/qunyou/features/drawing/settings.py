"""How many pictures a day."""

from pydantic import Field

from qunyou.config.section import Section
from qunyou.config.settings import Settings


class DrawingRules(Section):
    """画图"""

    draw_daily_per_member: int = Field(
        5, ge=0, title="每人每天最多画几张", description="所有会话合计；主人不受限。0 表示不限。"
    )
    draw_daily_per_chat: int = Field(
        20, ge=0, title="每个会话每天最多画几张", description="0 表示不限。"
    )


class DrawingSettings(DrawingRules, Settings):
    pass
