"""Settings for memory and jargon."""

import time

from pydantic import Field

from qunyou.config.section import GroupIds, Section
from qunyou.config.settings import Settings


class MemoryRules(Section):
    """记忆"""

    memory_digest: bool = Field(
        True,
        title="整理记忆",
        description="在后台用模型把聊天整理成事件、人物和黑话。关闭后原话照样能搜到。",
    )
    memory_hints: bool = Field(
        True, title="主动想起", description="回答时附上提问者的简介，和几条明显相关的旧消息。"
    )
    learn_expressions: bool = Field(
        False,
        title="学说话方式",
        description="整理记忆时顺便记下群里共用的口头禅和句式，回答时参考几条。不多调用模型。",
    )
    memory_links: GroupIds = Field(
        (),
        title="可以查阅的群",
        description="本群也能查到这些群的记忆和黑话。只对群有效，而且是单向的。",
    )
    memory_retention_days: int = Field(
        0,
        ge=0,
        le=36500,
        title="消息保留天数",
        description="更早的消息，连同从中整理出的记忆，会被永久删除；0 表示一直保留。",
        json_schema_extra={
            "erases": "永久删除 {} 天以前的消息（含导入的）和从中整理出的记忆？不能找回。"
        },
    )

    def has_expired(self, when: float) -> bool:
        days = self.memory_retention_days
        return bool(days) and when < time.time() - days * 86400


class MemorySettings(MemoryRules, Settings):
    """记忆"""

    memory_batch_lines: int = Field(
        80, ge=10, le=300, title="每批整理条数", description="攒够这么多条新消息就整理一次。"
    )
    memory_quiet_minutes: float = Field(
        30,
        ge=0,
        title="安静多久后整理（分钟）",
        description="不满一批、但已有 10 条时，等群里安静这么久再整理。",
    )
