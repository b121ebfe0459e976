"""The owner's switches, and the settings of the functions that reach the web."""

from typing import Any, Literal

from pydantic import Field, field_validator

from qunyou.config.section import Section, Words


def _on_tabs(title: str) -> Any:
    return Field((), title=title, json_schema_extra={"own_page": True})


class Search(Section):
    """联网搜索"""

    enable: bool = Field(
        default=False, title="启用联网搜索", description="让它上网查新闻和拿不准的事。"
    )
    provider: Literal["tavily", "bocha", "searxng"] = Field(
        default="tavily",
        title="搜索服务",
        description="Tavily 和博查要填密钥，SearXNG 要填地址。",
        json_schema_extra={"labels": {"tavily": "Tavily", "bocha": "博查", "searxng": "SearXNG"}},
    )
    api_key: str = Field(
        default="",
        title="搜索 API 密钥",
        description="SearXNG 不需要。",
        json_schema_extra={"secret": True, "sent_to": ["url", "provider"]},
    )
    url: str = Field(
        default="", title="搜索地址", description="SearXNG 必填；其他服务留空就用官方地址。"
    )

    @field_validator("provider", mode="before")
    @classmethod
    def _blank_is_default(cls, provider: Any) -> Any:
        return provider or "tavily"


class ToolRules(Section):
    """功能"""

    chat_functions_disable: Words = Field(
        (),
        title="额外关闭的功能",
        description="在智能体页的开关之外，再在这里关掉一些功能或功能插件。",
        json_schema_extra={"own_page": True},
    )


class ToolSettings(Section):
    """功能"""

    function_plugin_disable: Words = _on_tabs("禁用的功能插件")
    function_calling_disable: Words = _on_tabs("禁用的功能")
    skills_disable: Words = _on_tabs("禁用的技能")
    skills_embed: Words = _on_tabs("内嵌的技能")
    skills_embed_seen: Words = _on_tabs("已经按文件里的 embed 内嵌过一次的技能")
    mcp_admin_tools: Words = _on_tabs("开放给群管理员的 MCP 功能")
    mcp_member_tools: Words = _on_tabs("开放给所有人的 MCP 功能")
    function_timeout: float = Field(
        30, gt=0, le=600, title="功能调用时限", description="秒。到时还没有结果就告诉模型超时了。"
    )
    search: Search = Field(default_factory=Search, title="联网搜索")
