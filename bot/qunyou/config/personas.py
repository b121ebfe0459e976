"""Which card, preset and Profile a chat uses."""

from pydantic import Field

from qunyou.config.section import Section

SHIPPED = "qunyou"
"""The name of the default card, preset and Profile."""


class PersonaRules(Section):
    """人设"""

    card: str = Field(
        SHIPPED,
        title="角色卡",
        description="它是谁，怎么说话。",
        json_schema_extra={"own_page": True},
    )
    preset: str = Field(
        SHIPPED,
        title="预设",
        description="提示词的内容和顺序，一般不用改。",
        json_schema_extra={"own_page": True},
    )
    profile: str = Field(
        SHIPPED,
        title="Agent Profile",
        description="它能用哪些功能，最多想几步。",
        json_schema_extra={"own_page": True},
    )
    agent_mode: bool = Field(
        True, title="Agent 模式", description="关闭后每次只做一次普通生成，不调用任何功能。"
    )
    roleplay: bool = Field(
        False,
        title="角色扮演",
        description="长回复整段发出，重置时说开场白，剧情不会被记成真人的事。",
    )
    agent_results_chars: int = Field(
        1500,
        ge=0,
        le=50_000,
        title="Agent Results 预算（字）",
        description="预设开启 Agent Results 时，最多带上这么多字的早先回复。",
    )
