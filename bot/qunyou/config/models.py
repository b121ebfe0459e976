"""Settings for which model does what, and what a chat may spend."""

from typing import Any

from pydantic import Field

from qunyou.config.section import Section, Words

OWN_PAGE: dict[str, Any] = {"own_page": True}


def _role(title: str, description: str) -> Any:
    return Field("", title=title, description=description, json_schema_extra=OWN_PAGE)


class ModelRules(Section):
    """会话预算"""

    chat_daily_tokens: int = Field(
        0,
        ge=0,
        title="单个会话每日 token 上限",
        description="用完后这个会话当天不再调用模型；命中缓存的按一成计；0 表示不限。",
    )
    chat_daily_yuan: float = Field(
        0,
        ge=0,
        title="单个会话每日花费上限（元）",
        description="需要先给模型填上价格；0 表示不限。",
    )


class ModelSettings(Section):
    """模型"""

    model_think: str = _role("思考", "决定查什么、说什么，用得最多")
    model_chat: str = _role("回复", "按人设写较长的回复")
    model_judge: str = _role("判断", "拿不准要不要接话时问它，便宜的就行")
    model_memory: str = _role("记忆", "在后台整理聊天记录")
    model_lore: str = _role("世界书", "挑选这一轮用得上的条目")
    model_skillify: str = _role("Skill化", "给世界书条目写触发说明")
    model_image: str = _role("识图", "看群里发的图片，需要视觉模型")
    model_embedding: str = _role("向量", "按意思搜索记忆，没有也能用")
    model_fallbacks: Words = Field(
        (), title="备用模型", description="出错时按顺序改用它们。", json_schema_extra=OWN_PAGE
    )
    model_thinking: Words = Field(
        (),
        title="深度思考",
        description="这些分工开启深度思考，如 think、chat：更慢，也更贵。",
        json_schema_extra=OWN_PAGE,
    )
    model_timeout: float = Field(
        90,
        gt=0,
        le=3600,
        title="等待模型的秒数",
        description="一次调用连同重试、备用模型一共等多久；后台任务等两倍。",
    )
