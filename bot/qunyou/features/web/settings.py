"""Settings for web search."""

from typing import Any, Literal

from pydantic import Field, field_validator

from qunyou.config.section import Section
from qunyou.config.settings import Settings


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


class WebSettings(Settings):
    search: Search = Field(default_factory=Search, title="联网搜索")
