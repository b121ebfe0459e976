"""The owner's webhook: where it is, and one notice in the form that its service takes."""

import asyncio
import base64
import hmac
import re
import time
import unicodedata
from typing import Annotated, Any, Literal, NamedTuple
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field
from yarl import URL

from qunyou.chat.types import UserError
from qunyou.config.settings import Settings
from qunyou.llm.http import Http
from qunyou.llm.parsing import loads

WebhookForm = Literal["auto", "json", "serverchan", "bark", "dingtalk", "feishu"]

SECONDS = 10
MAX_ANSWER_BYTES = 4096
HOSTS: dict[str, WebhookForm] = {
    "ftqq.com": "serverchan",
    "ft07.com": "serverchan",
    "day.app": "bark",
    "dingtalk.com": "dingtalk",
    "feishu.cn": "feishu",
    "larksuite.com": "feishu",
}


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


class Notice(NamedTuple):
    event: Literal["offline", "online", "test"]
    account: str
    title: str
    text: str


class UnreachableError(UserError):
    """The service did not take the notice, and may if it is asked again."""


def form_of(settings: OutageSettings) -> WebhookForm:
    if settings.webhook_form != "auto":
        return settings.webhook_form
    domain = ".".join((URL(settings.webhook_url).host or "").split(".")[-2:])
    return HOSTS.get(domain, "json")


def compose(settings: OutageSettings, notice: Notice, now: int) -> tuple[URL, dict[str, Any]]:
    url, secret = URL(settings.webhook_url), settings.webhook_secret.strip()
    whole = f"{notice.title}\n{notice.text}"
    match form_of(settings):
        case "serverchan":
            return url, {"title": notice.title, "desp": notice.text}
        case "bark":
            # The app's sample address ends in a message, which would take the place of ours.
            if url.host == "api.day.app":
                url = url.with_path("/".join(url.parts[1:2]), keep_query=True)
            return url, {"title": notice.title, "body": notice.text, "group": "群友"}
        case "dingtalk":
            if secret:
                sign = _sign(secret, f"{now * 1000}\n{secret}")
                url = url.update_query(timestamp=now * 1000, sign=sign)
            return url, {"msgtype": "text", "text": {"content": whole}}
        case "feishu":
            signed = {"timestamp": str(now), "sign": _sign(f"{now}\n{secret}", "")}
            body = {"msg_type": "text", "content": {"text": whole}}
            return url, body | signed if secret else body
        case _:
            return url, notice._asdict() | {"time": now}


async def deliver(http: Http, settings: OutageSettings, notice: Notice) -> None:
    """Raises `UserError`. The address holds a key, so no message repeats it."""
    import aiohttp

    if not settings.webhook_url:
        raise UserError("还没有填掉线通知地址")
    try:
        url, body = compose(settings, notice, int(time.time()))
        proxy = http.proxy(settings.webhook_url)
        async with (
            asyncio.timeout(SECONDS),
            http.session.post(url, json=body, proxy=proxy) as response,
        ):
            answer = await response.content.read(MAX_ANSWER_BYTES)
    except ValueError:
        raise UserError("掉线通知地址写得不对") from None
    except TimeoutError:
        raise UnreachableError(f"通知地址 {SECONDS} 秒内没有回应") from None
    except aiohttp.ClientError as error:
        raise UnreachableError(f"连不上通知地址（{type(error).__name__}）") from None
    if response.status >= 500 or response.status == 429:
        raise UnreachableError(f"通知地址返回了 HTTP {response.status}")
    complaint = "" if form_of(settings) == "json" else _complaint(answer)
    if complaint or not response.ok:
        for key in re.findall(r"[\w-]{12,}", f"{settings.webhook_url} {settings.webhook_secret}"):
            complaint = complaint.replace(key, "***")
        raise UserError(f"对方拒绝了通知：{complaint[:200] or f'HTTP {response.status}'}")


def _complaint(answer: bytes) -> str:
    """These services refuse with HTTP 200 and a code. Success is 0, or for Bark 200."""
    fields = loads(answer.decode("utf-8-sig", "replace"))
    if not isinstance(fields, dict):
        return ""
    code = fields.get("errcode", fields.get("code", 0))
    words = fields.get("errmsg") or fields.get("msg") or fields.get("message") or ""
    return "" if code in (0, 200) else f"{code} {words}".strip()


def _sign(key: str, message: str) -> str:
    return base64.b64encode(hmac.digest(key.encode(), message.encode(), "sha256")).decode()
