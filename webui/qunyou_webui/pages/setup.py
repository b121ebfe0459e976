"""设置向导: from nothing to a first answer in a group."""

import asyncio
import contextlib
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Response

from qunyou.agent.runtime import Runtime
from qunyou.agent.trash import KEPT
from qunyou.chat.outgoing import SendError
from qunyou.chat.types import Chat, UserError
from qunyou.config.providers import Model, ModelEntry
from qunyou.config.section import validate
from qunyou.config.settings import Settings
from qunyou_webui.connection_test import list_models, try_model
from qunyou_webui.page import Nav, Page, Visit, url
from qunyou_webui.pages.models import add_provider, on_offer, typed_access, typed_model, usual_name
from qunyou_webui.provider_editing import VENDORS, Providers, wrong

router = APIRouter(prefix="/setup")
NAV = Nav("设置向导", "/webui/setup", "sparkle", 54)
STEPS = {
    "provider": "服务商",
    "model": "模型",
    "names": "名字和主人",
    "connect": "连接 QQ",
    "group": "第一个群",
}
GROUP_LIST_SECONDS = 3


def render(page: Visit, step: str, **values: Any) -> Response:
    return page.render(
        f"setup/{step}.html", step=step, steps=STEPS, done=progress(page.runtime), **values
    )


def progress(runtime: Runtime) -> dict[str, bool]:
    model, chats = runtime.models.has("think"), runtime.store.chats.all()
    return {
        "provider": model or runtime.config.paths.providers.exists(),
        "model": model,
        "names": bool(runtime.config.owners),
        "connect": bool(runtime.accounts.connected),
        "group": any(k.standing == "served" and _is_real_group(k.chat) for k in chats),
    }


def _is_real_group(chat: Chat) -> bool:
    return chat.is_group and not chat.is_simulated


def ask_about_new_chats(runtime: Runtime) -> None:
    """An account is often in many groups, and must not start to speak in all of them."""
    if "new_chats" not in runtime.config.settings.model_fields_set:
        runtime.config.update({"new_chats": "ask"})


@router.get("")
async def resume(page: Page) -> Response:
    step = next((step for step, done in progress(page.runtime).items() if not done), "group")
    return page.redirect(f"{NAV.href}/{step}")


@router.get("/provider")
async def show_provider(page: Page) -> Response:
    provider = Providers(page.runtime).get(label) if (label := page.text("provider")) else None
    return render(page, "provider", vendors=VENDORS, provider=provider)


async def change_provider(page: Visit, label: str) -> str:
    providers = Providers(page.runtime)
    base, keys, protocol = typed_access(page, old := providers.get(label))
    await list_models(page.runtime, base, providers.keys_for(label, base, keys), protocol)
    name = usual_name(base) if old.provider_name == usual_name(old.base) else old.provider_name
    if await providers.change(label, name, base, keys, protocol, more=False):
        page.flash(f"原来的地址和密钥 {KEPT}")
    return label


@router.post("/provider")
async def save_provider(page: Page) -> Response:
    try:
        label = page.text("provider")
        label = await (change_provider(page, label) if label else add_provider(page))
    except UserError as error:
        return await show_provider(page.reject(error))
    ask_about_new_chats(page.runtime)
    return page.redirect(url(f"{NAV.href}/model", provider=label))


@router.get("/model")
async def show_model(page: Page) -> Response:
    usable = {}
    with contextlib.suppress(UserError):
        usable = Providers(page.runtime).all()
    unfinished = (label for label, provider in reversed(usable.items()) if not provider.models)
    current = page.runtime.models.catalog.labels.get(page.runtime.models.name("think"), "")
    if (label := page.text("provider") or next(unfinished, current)) not in usable:
        return page.redirect(f"{NAV.href}/provider")
    provider = usable[label]
    return render(
        page, "model", label=label, provider=provider, listed=await on_offer(page, provider)
    )


@router.post("/model")
async def save_model(page: Page) -> Response:
    runtime, label = page.runtime, page.text("provider")
    providers = Providers(runtime)
    provider = providers.get(label)
    try:
        values = typed_model(page)
        name, entry = values["model"], ModelEntry.model_validate(values)
        keys, kinds = (*provider.secrets,), frozenset(entry.kinds)
        vendor, protocol = provider.provider_type, provider.protocol
        model = Model(name, label, provider.base, keys, kinds, entry, vendor, protocol)
        result = await try_model(runtime, model)
        values = {key: value for key, value in values.items() if value is not None}
        values |= {"tool_calls": "text"} if result.tools == "text" else {}
        old = name if any(known.title == name for known in provider.models) else ""
        if old:
            del values["type"]
        elif name in runtime.models.catalog.models:
            name = values["name"] = f"{label}/{name}"
        await providers.save_model(label, old, values)
    except UserError as error:
        return await show_model(page.reject(error))
    runtime.config.update({"model_think": name})
    return page.redirect(f"{NAV.href}/names", result.text, "ok" if result.flawless else "warn")


@router.get("/names")
async def show_names(page: Page) -> Response:
    return render(page, "names")


@router.post("/names")
async def save_names(page: Page) -> Response:
    keys = ("nicknames", "owners")
    try:
        typed = validate(Settings, {key: page.text(key) for key in keys}, "设置")
        if not typed.nicknames:
            raise wrong("nicknames", "给它起个名字吧")
        owners = (*typed.owners, *page.runtime.config.env.owners)
        added = {*typed.owners} - {*page.config.owners}
        if not owners or not all(owner.isdecimal() for owner in added):
            raise wrong("owners", "请填你自己的 QQ 号，只有数字")
        page.config.update({key: getattr(typed, key) for key in keys if not page.untouched(key)})
    except UserError as error:
        return await show_names(page.reject(error))
    ask_about_new_chats(page.runtime)
    return page.redirect(f"{NAV.href}/connect")


@router.get("/connect")
async def show_connect(page: Page) -> Response:
    return render(page, "connect", in_docker=Path("/.dockerenv").exists())


@router.get("/group")
async def show_group(page: Page) -> Response:
    runtime = page.runtime
    chats = [known for known in runtime.store.chats.all() if _is_real_group(known.chat)]
    runs = await runtime.store.runs.page(20)
    live = page.request.headers.get("x-scripted") == "live"
    return render(
        page,
        "group",
        pending=runtime.hooks.approver.pending() if runtime.hooks.approver else [],
        served=[known.chat for known in chats if known.standing == "served"],
        quiet={} if live else await quiet_groups(runtime),
        run=next((r for r in runs if r.kind == "reply" and _is_real_group(r.chat)), None),
    )


async def quiet_groups(runtime: Runtime) -> dict[Chat, str]:
    """The titles of groups that an account is in, but has heard nothing from."""
    found = {}
    for link in [link for link in runtime.accounts.connected.values() if link.transport.onebot]:
        with contextlib.suppress(SendError, TimeoutError):
            async with asyncio.timeout(GROUP_LIST_SECONDS):
                groups = await link.transport.call("get_group_list")
            for group in groups if isinstance(groups, list) else ():
                found[Chat("group", str(group.get("group_id")))] = str(group.get("group_name", ""))
    return {chat: title for chat, title in found.items() if not runtime.store.chats.get(chat)}


@router.post("/group")
async def approve(page: Page) -> Response:
    chat = Chat.parse(page.text("chat"))
    approver = page.runtime.hooks.approver
    said = await approver.accept(chat) if approver else "新的群不用同意"
    if title := page.text("title"):
        page.runtime.store.chats.put(chat, title=title)
    return page.redirect(f"{NAV.href}/group", said)
