"""模型: providers, their models, and which does what."""

import json
import re
from typing import Any
from urllib.parse import urlsplit

from fastapi import APIRouter, HTTPException, Response

from qunyou.agent.trash import KEPT
from qunyou.chat.types import UserError
from qunyou.config.files import parse_json
from qunyou.config.providers import CHAT_TYPES, ModelEntry, ProviderEntry
from qunyou.config.section import validate
from qunyou.config.settings import Settings
from qunyou.llm.models import MEDIA, MISSING, ROLES, automatic
from qunyou_webui.connection_test import list_models, talks, try_model
from qunyou_webui.page import Nav, Page, Visit, url
from qunyou_webui.provider_editing import VENDORS, Providers, Vendor, read_access, wrong

router = APIRouter(prefix="/models")
NAV = Nav("模型", "/webui/models", "chip", 50)
TABS = (Nav("服务商和分工", NAV.href, under=NAV.href),)
KINDS = {"chat": "对话", "image": "识图", "embedding": "向量"}
KINDS |= {"transcribe": "语音识别", "speech": "语音合成", "draw": "画图"}
PRICES = ("input", "cache_hit", "output", "call")


def kinds(model: ModelEntry, provider: ProviderEntry | None = None) -> list[str]:
    if provider and provider.provider_type == "embedding":
        return ["embedding"]
    plain = {"chat" if kind in CHAT_TYPES else kind for kind in model.kinds}
    return [kind for kind in KINDS if kind in plain]


async def add_provider(page: Visit) -> str:
    """From the shared form. It is saved only if the address and the key hold up."""
    vendor, typed = VENDORS.get(page.text("vendor")), page.text("url").strip()
    typed = typed or (vendor.url if vendor else "")
    chosen = page.text("protocol") or usual_protocol(typed, vendor)
    base, keys, protocol = read_access(typed, page.text("key"), chosen)
    await list_models(page.runtime, base, keys, protocol)
    return await Providers(page.runtime).add(usual_name(base), base, keys, protocol)


def usual_protocol(typed: str, vendor: Vendor | None) -> str:
    """Anthropic's own address, or another vendor's `/anthropic`, outranks the choice of vendor."""
    if re.search(r"(?i)api\.anthropic\.com|/anthropic(/v1)?/?$", typed):
        return "anthropic"
    return vendor.protocol if vendor else ""


def typed_access(page: Visit, old: ProviderEntry) -> tuple[str, list[str], str]:
    return read_access(page.text("url"), page.text("key"), page.text("protocol") or old.protocol)


def usual_name(base: str) -> str:
    names = {vendor.url: vendor.name for vendor in VENDORS.values()}
    return names.get(base) or urlsplit(base).hostname or base


async def on_offer(page: Visit, provider: ProviderEntry) -> list[str]:
    try:
        return await list_models(page.runtime, provider.base, provider.secrets, provider.protocol)
    except UserError:
        return []


def typed_model(page: Visit, old: ModelEntry | None = None) -> dict[str, Any]:
    """The form's values as provider.yml writes them, with None for those left empty."""
    names = ("name", "temperature", "context_size", "tool_calls", "data")
    values: dict[str, Any] = {name: page.text(name).strip() or None for name in names}
    values["model"] = page.text("model").strip() or page.text("listed")
    if not values["model"]:
        raise wrong("model", "请选一个模型，或者填上它的名字")
    try:
        values["data"] = values["data"] and parse_json(values["data"], "附加参数")
    except UserError as error:
        raise wrong("data", error) from None
    prices = {name: page.text(f"pricing.{name}").strip() or None for name in PRICES}
    values |= {"pricing": prices if any(prices.values()) else None}
    values |= {"stream": page.flag("stream") or None}
    if "type" in page.form and not page.texts("type"):
        raise wrong("type", "至少选一种用途")
    if not old or page.texts("type") != kinds(old):
        values["type"] = page.texts("type") or ["chat"]
    tidy = validate(ModelEntry, values, "模型").model_dump(
        mode="json", exclude={"pricing": {"cache_write"}}
    )
    values = {name: None if value is None else tidy[name] for name, value in values.items()}
    if values["pricing"] and not prices["call"] and not old:
        del values["pricing"]["call"]
    if not old:
        return values
    touched = [name for name in PRICES if not page.untouched(f"pricing.{name}")]
    if not touched:
        del values["pricing"]
    elif values["pricing"]:
        values["pricing"] = {name: prices[name] and values["pricing"][name] for name in touched}
    return {name: value for name, value in values.items() if not page.untouched(name)}


@router.get("")
async def show(page: Page) -> Response:
    catalog, settings = page.runtime.models.catalog, page.runtime.config.settings
    problems = list(catalog.problems.values())
    try:
        providers = Providers(page.runtime).all()
    except UserError as error:
        providers, problems = {}, [*problems, str(error)]
    return page.render(
        "models/list.html",
        providers=providers,
        problems=[*map(page.runtime.models.scrub, dict.fromkeys(problems))],
        roles={role: Settings.model_fields[f"model_{role}"] for role in ROLES},
        automatic={role: automatic(catalog, settings, role) for role in ROLES},
        spares=[m.name for m in catalog.models.values() if m.chats or "image" in m.types],
        media=MEDIA,
        special=MISSING,
        silent=[m.name for m in catalog.models.values() if not talks(page.runtime, m)],
        vendors=VENDORS,
        kinds=kinds,
        labels=KINDS,
    )


@router.post("/providers/add")
async def add(page: Page) -> Response:
    try:
        label = await add_provider(page)
    except UserError as error:
        return await show(page.reject(error))
    return page.redirect(url(f"{NAV.href}/edit", provider=label), "连上了，接着选一个模型")


@router.post("/providers/change")
async def change(page: Page) -> Response:
    try:
        providers, label = Providers(page.runtime), page.text("provider")
        access = typed_access(page, providers.get(label))
        kept = await providers.change(label, page.text("name"), *access, page.flag("more"))
    except UserError as error:
        return await show(page.reject(error))
    return page.redirect(
        NAV.href, f"已保存。原来的地址和密钥 {KEPT}" if kept else "已保存，现在就生效"
    )


@router.post("/providers/remove")
async def remove(page: Page) -> Response:
    await Providers(page.runtime).remove(page.text("provider"))
    return page.redirect(NAV.href, f"已删除，{KEPT}")


def chosen(page: Visit) -> tuple[ProviderEntry, ModelEntry | None]:
    if not (provider := Providers(page.runtime).all().get(page.text("provider"))):
        raise HTTPException(404)
    models = {model.title: model for model in reversed(provider.models)}
    if (old := page.text("old")) and old not in models:
        raise UserError(f"没有模型 {old}，它可能刚被删掉或改了名字")
    return provider, models.get(old)


@router.get("/edit")
async def edit(page: Page) -> Response:
    provider, model = chosen(page)
    return page.render(
        "models/edit.html",
        provider=provider,
        model=model,
        data=json.dumps(model.data, ensure_ascii=False) if model and model.data else "",
        listed=[] if model else await on_offer(page, provider),
        kinds=kinds(model or ModelEntry(model=""), provider),
        labels=KINDS,
    )


@router.post("/edit")
async def save(page: Page) -> Response:
    try:
        values = typed_model(page, chosen(page)[1])
        if values:
            await Providers(page.runtime).save_model(
                page.text("provider"), page.text("old"), values
            )
    except UserError as error:
        return await edit(page.reject(error))
    return page.redirect(NAV.href, "已保存，现在就生效")


@router.post("/remove")
async def remove_model(page: Page) -> Response:
    await Providers(page.runtime).remove_model(page.text("provider"), page.text("old"))
    return page.redirect(NAV.href, f"已删除，{KEPT}")


@router.post("/try")
async def try_out(page: Page) -> Response:
    if not (model := page.runtime.models.catalog.models.get(page.text("name"))):
        raise UserError("这个模型还没有启用")
    try:
        result = await try_model(page.runtime, model)
    except UserError as error:
        return page.redirect(NAV.href, f"{model.name}：{error}", "bad")
    page.runtime.models.renew(model.name)
    text = f"{model.name}：{result.text}\n接口是 {model.url}"
    if result.tools == "text" != model.entry.tool_calls:
        text += "\n建议点“编辑”，把工具调用改成文字协议"
    return page.redirect(NAV.href, text, "info" if result.flawless else "warn")


@router.post("/roles")
async def assign(page: Page) -> Response:
    values: dict[str, Any] = {f"model_{role}": page.text(f"model_{role}") for role in ROLES}
    values["model_thinking"] = [role for role in ROLES if role in page.texts("thinking")]
    values["model_fallbacks"] = list(dict.fromkeys(page.texts("fallback")))
    fields = {"model_thinking": "thinking", "model_fallbacks": "fallback"}
    page.config.update({k: v for k, v in values.items() if not page.untouched(fields.get(k, k))})
    return page.redirect(NAV.href, "已保存，现在就生效")
