"""Settings for world books."""

from typing import Any, Literal

from pydantic import Field

from qunyou.config.section import Section, Words, own_page
from qunyou.config.settings import Settings

Mode = Literal["off", "observe", "agent"]
MODES: dict[str, Any] = {"off": "关闭", "observe": "仅观察", "agent": "Agent 接管"}


class LoreRules(Section):
    """世界书"""

    lore_mode: Mode = Field(
        "off",
        title="世界书模式",
        description="由关键词还是由模型决定激活哪些条目。会话的设置优先于世界书的，再其次是全局的。",
        json_schema_extra={"labels": MODES},
    )
    lore_books: Words = Field(
        (),
        title="使用的世界书",
        description="会话的世界书加在全局的之上。",
        json_schema_extra=own_page("lore"),
    )


def _number(default: float, low: float, high: float, title: str, description: str) -> Any:
    return Field(
        default,
        ge=low,
        le=high,
        title=title,
        description=description,
        json_schema_extra=own_page("lore/tuning"),
    )


def _prompt(title: str) -> Any:
    return Field("", max_length=20_000, title=title, json_schema_extra=own_page("lore/tuning"))


class Tuning(Section):
    """世界书"""

    lore_candidates: int = _number(
        100, 1, 300, "决策世界书候选数", "条目更多时，先从整本书里挑出最相关的这么多条。"
    )
    lore_max_picks: int = _number(20, 1, 300, "每轮最多选中条目数", "一起激活的条目不另算。")
    lore_min_tokens: int = _number(
        0, 0, 2_000_000, "绿灯最小 TK 预算", "提示模型别选太少；0 表示不提示，最省钱。"
    )
    lore_max_tokens: int = _number(
        80_000, 1, 2_000_000, "绿灯最大 TK 预算", "不会超过按模型上下文算出的世界书预算。"
    )
    lore_context_turns: int = _number(2, 1, 20, "最近上下文层数", "决策时读最近几轮对话。")
    lore_search_messages: int = _number(
        3, 1, 20, "世界书扫描消息数", "挑候选时回看几段发言。连续的群友发言算一段。"
    )
    lore_attempts: int = _number(
        2, 1, 10, "Agent AI 最大尝试次数", "决策或 Skill 化的回答不能用时，最多问几次。"
    )
    lore_timeout: float = _number(8, 0.1, 120, "决策最长等待秒数", "超时后这一轮改用关键词。")
    lore_skillify_limit: int = _number(
        0, 0, 100_000, "Skill 化最大条目数", "一次最多处理多少条；0 表示不限。"
    )
    lore_skillify_concurrency: int = _number(
        3, 1, 20, "Skill 化 API 并发数", "调高更快，但更容易被限流。"
    )
    lore_decide_prompt: str = _prompt("Agent 决策提示词")
    lore_skillify_prompt: str = _prompt("Skill 化提示词")


class LoreSettings(Tuning, LoreRules, Settings):
    """世界书"""

    lore_card_books: dict[str, Words] = Field(
        default_factory=dict, title="角色卡另外绑定的世界书", json_schema_extra=own_page("lore")
    )
    lore_budget_percent: int = Field(
        25, ge=1, le=100, title="世界书预算（%）", description="条目最多占模型上下文的百分之几。"
    )
    lore_budget_tokens: int = Field(
        0, ge=0, title="世界书预算上限（token）", description="0 表示只按百分比。"
    )
    lore_scan_depth: int = Field(
        2,
        ge=1,
        le=1000,
        title="私聊扫描深度",
        description="私聊里在最近几段发言中找关键词。群里只看机器人上次发言之后的消息。",
    )
    lore_scan_passes: int = Field(
        10,
        ge=1,
        le=100,
        title="最多扫描轮数",
        description="已激活条目的正文可以再触发别的条目（递归）；1 表示不递归。",
    )
    lore_min_activations: int = Field(
        0,
        ge=0,
        le=100,
        title="最少激活条目数",
        description="不够时往前多看一段发言，每看一段算一轮扫描；0 表示不要求。",
    )
    lore_case_sensitive: bool = Field(
        False, title="关键词区分大小写", description="条目自己的设置优先。"
    )
    lore_whole_words: bool = Field(
        True, title="关键词整词匹配", description="AI 不会命中 Maine；不影响中文句子里的中文词。"
    )
    lore_group_scoring: bool = Field(
        False, title="分组按命中数取胜", description="同组条目里，命中关键词最多的留下。"
    )
