"""Trying a provider or a model out, with a plain account of what is wrong."""

import asyncio
import re
import time
from dataclasses import replace
from typing import NamedTuple

from qunyou.agent.core import Core
from qunyou.chat.alerts import Alerts
from qunyou.chat.types import UserError
from qunyou.config.providers import Model, is_local
from qunyou.llm.failures import TryError
from qunyou.llm.models import MEDIA, ROLES, route
from qunyou.llm.parsing import mappings
from qunyou.llm.protocols import translator
from qunyou.llm.types import Request
from qunyou.llm.wire import exchange
from qunyou_webui.provider_editing import wrong

LIST_SECONDS = 10
ANSWER_SECONDS = 60
MAX_LISTED = 2000
GONE = ("Shutdown", "retired")
"""Ark and Anthropic go on listing models that no longer answer."""
NOT_CHAT = re.compile("embed|bge-|rerank|tts|asr|whisper|voice|image", re.IGNORECASE)
TOOL = {
    "type": "function",
    "function": {
        "name": "report",
        "description": "报告一个数",
        "parameters": {"properties": {"number": {"type": "integer"}}, "type": "object"},
    },
}


class ModelCheck(NamedTuple):
    text: str
    tools: str = "auto"
    """How it calls tools: `auto`, `text`, or "" if it did not."""
    flawless: bool = True


async def list_models(core: Core, url: str, keys: list[str], protocol: str) -> list[str]:
    """The ids on offer; empty if the provider keeps no list. The error names the field to blame."""
    if not keys and url.startswith("https:") and not is_local(url):
        raise wrong("key", "请粘贴服务商给你的 API 密钥")
    dialect = translator(protocol)
    headers = dialect.headers(url, keys[0] if keys else "")
    try:
        async with asyncio.timeout(LIST_SECONDS):
            body = await exchange(core.http, url + dialect.models_path, headers=headers)
    except TimeoutError:
        raise wrong("url", f"{url} 过了 {LIST_SECONDS} 秒还没有回应，请检查网络和代理") from None
    except TryError as error:
        if error.kind in ("auth", "balance"):
            raise wrong("key", error.explain(keys)) from None
        if error.detail and error.status >= 400:
            return []
        raise wrong("url", f"{url}：{error.explain(keys)}") from None
    listed = [item for item in mappings(body.get("data")) if item.get("id")]
    ids = {str(m["id"]) for m in listed if (m.get("status") or m.get("lifecycle")) not in GONE}
    names = {name.removeprefix("models/") for name in ids}
    return sorted(names, key=lambda name: (bool(NOT_CHAT.search(name)), name.lower()))[:MAX_LISTED]


def talks(core: Core, model: Model) -> bool:
    """Whether it is there for chat or vectors, and not only for media, which a test pays for."""
    roles = {r for r in ROLES if model in route(core.models.catalog, core.config.settings, r)}
    if roles:
        return not roles <= {*MEDIA}
    return not model.types <= {*MEDIA}


async def try_model(core: Core, model: Model) -> ModelCheck:
    """Raises `UserError` if it does not answer. A check raises no alerts, but is in the ledger."""
    if not talks(core, model):
        listed = await list_models(core, model.url, [*model.keys], model.protocol)
        checked = "地址和密钥正常" if listed else "地址连得上"
        return ModelCheck(f"{checked}，但没有实际调用。请到 WebUI 的“模型”页试用")
    alerts = Alerts()
    result = await _try(core, model, alerts)
    lines = [result.text, *(alert.text for alert in alerts.active.values())]
    return ModelCheck("\n".join(lines), result.tools, bool(result.tools) and not alerts.active)


async def _try(core: Core, model: Model, alerts: Alerts) -> ModelCheck:
    started = time.monotonic()
    client = core.models.client(model, alerts)
    try:
        if "embedding" in model.types:
            (vector,) = await client.embed(Request("embedding", "测试", ()), ["你好"], LIST_SECONDS)
            return ModelCheck(f"向量正常（{len(vector)} 维，{time.monotonic() - started:.1f} 秒）")
        hello = Request("chat", "测试", [{"role": "user", "content": "请只回答两个字：你好"}])
        answer = await client.ask(hello, ANSWER_SECONDS, retry=False)
    except TryError as error:
        endpoint = f"{model.url}/embeddings" if "embedding" in model.types else model.endpoint
        cause = core.models.scrub(error.explain(model.keys))
        raise UserError(f"{cause}\n请求的是 {endpoint}") from None
    if not answer.text:
        raise UserError("连上了，但模型什么也没说。它可能不是对话模型，请换一个")
    chats = f"对话正常（{time.monotonic() - started:.1f} 秒）"
    if not model.chats:
        return ModelCheck(chats)
    if tools := await _tool_style(core, model, alerts):
        how = "正常" if tools == "auto" else "可以用文字协议"
        return ModelCheck(f"{chats}，工具调用{how}", tools)
    return ModelCheck(
        f"{chats}，但它没有调用工具：能聊天，查不了记忆，也用不了功能，建议换一个", ""
    )


async def _tool_style(core: Core, model: Model, alerts: Alerts) -> str:
    asking = [{"role": "user", "content": "请调用 report 函数，number 填 7。"}]
    request = Request("think", "测试", asking, tools=[TOOL])
    for style in dict.fromkeys((model.entry.tool_calls, "text")):
        entry = model.entry.model_copy(update={"tool_calls": style})
        client = core.models.client(replace(model, entry=entry), Alerts())
        try:
            answer = await client.ask(request, ANSWER_SECONDS)
        except TryError as error:
            if error.status not in (400, 404, 422, 500) or style == "text":
                cause = core.models.scrub(error.explain(model.keys))
                raise UserError(f"对话正常，但测试工具调用时出错了：{cause}") from None
            continue
        if any(call.name == "report" and not call.problem for call in answer.calls):
            if advice := client.dialect.advice(
                thinking="think" in core.config.settings.model_thinking
            ):
                alerts.report("protocol", f"它{advice}")
                return "auto"  # Once the advice is taken, text would be a loss.
            return "text" if "text_tools" in client.dialect.adjustments else "auto"
    return ""
