"""Settings for stories."""

from pydantic import Field

from qunyou.config.section import Section, Words, own_page
from qunyou.config.settings import Settings


class StoryRules(Section):
    """故事"""

    story_cards: Words = Field(
        (),
        title="玩家可选的角色卡",
        description="玩家用 /选卡 从中挑一张，这个会话就换成它，并开启角色扮演。",
        json_schema_extra=own_page("stories"),
    )
    story_open: bool = Field(
        False,
        title="群里人人都能管故事",
        description="重来、存档、读档、开新故事这些命令，在群里原本只有管理员能用。",
    )
    story_summary_chars: int = Field(
        1000,
        ge=0,
        le=10_000,
        title="前情提要的长度（字）",
        description="角色扮演时，离开上下文的剧情会在后台并入提要；0 表示不写提要。",
    )


class StorySettings(StoryRules, Settings):
    pass
