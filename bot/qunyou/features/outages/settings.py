"""Where an outage is reported."""

import unicodedata
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from qunyou.config.settings import Settings

WebhookForm = Literal["auto", "json", "serverchan", "bark", "dingtalk", "feishu"]


def _web_address(url: str) -> str:
    url = unicodedata.normalize("NFKC", url).strip()
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if url and not usable:
        raise ValueError("应该是 http:// 或 https:// 开头的完整网址")
    return url


class OutageSettings(Settings):
    """安全"""

    webhook_url: Annotated[str, AfterValidator(_web_address)] = Field(
        "",
        repr=False,
        title="掉线通知地址",
        description="QQ 掉线和恢复时各通知一次。支持 Server酱、Bark、钉钉、飞书和普通 JSON。",
        json_schema_extra={"secret": True},
    )
    webhook_form: WebhookForm = Field(
        "auto",
        title="通知格式",
        description="自己搭建的 Bark 等服务认不出来，需要在这里指定。",
        json_schema_extra={
            "labels": {
                "auto": "按地址判断",
                "json": "普通 JSON",
                "serverchan": "Server酱",
                "bark": "Bark",
                "dingtalk": "钉钉",
                "feishu": "飞书",
            }
        },
    )
    webhook_secret: str = Field(
        "",
        repr=False,
        title="加签密钥",
        description="钉钉或飞书的机器人开了“加签”才需要填。",
        json_schema_extra={"secret": True},
    )
    outage_grace: float = Field(
        15,
        ge=0,
        le=3600,
        title="掉线多久才通知（秒）",
        description="这段时间里自己恢复了就不通知，比如重启 NapCat。",
    )
