"""Settings of writing first."""

from pydantic import Field

from qunyou.config.section import Section
from qunyou.config.settings import Settings


class FirstRules(Section):
    """主动开口"""

    write_first: bool = Field(
        False,
        title="主动开口",
        description="记得有事可说时，主动私聊同意了的人，或者在冷清的群里起个话头。",
    )
    write_first_per_day: int = Field(
        1,
        ge=1,
        le=10,
        title="每天最多主动开口",
        description="每个会话分别计算；模型想了想决定不说的也算。",
    )
    write_first_private_days: float = Field(
        3,
        ge=0,
        le=365,
        title="私聊几天没说话才问候",
        description="0 表示不问候，只在对方提过的日子问问结果。",
    )
    write_first_group_hours: float = Field(
        24,
        ge=0,
        le=8760,
        title="群里冷清几小时才起话头",
        description="至少按 1 小时算；0 表示不在群里主动开口。",
    )


class FirstSettings(FirstRules, Settings):
    pass
