"""Settings for web search, and for reading pages."""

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


class Reading(Section):
    """读网页"""

    fake_ip: bool = Field(
        default=False,
        title="代理开着 fake-IP",
        description="Clash 等的 TUN 模式会把域名都解析成假地址，网页就读不了。"
        "打开后改向下面的 DNS 查真地址，仍然只读公网上的网页。",
    )
    dns_url: str = Field(
        default="https://dns.alidns.com/resolve",
        title="加密 DNS 的地址",
        description="要支持 JSON 格式的 DoH。只在上一项打开时使用，要读的域名会发给它。",
    )


class WebSettings(Settings):
    search: Search = Field(default_factory=Search, title="联网搜索")
    read_url: Reading = Field(default_factory=Reading, title="读网页")
