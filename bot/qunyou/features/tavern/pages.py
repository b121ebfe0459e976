"""人设: importing, choosing, editing and exporting, and the preview of a chat's request."""

import json
from typing import Any, Literal

from fastapi import APIRouter, Response

from qunyou.agent.trash import KEPT
from qunyou.chat.types import Chat, UserError
from qunyou.features.tavern import copies, findings
from qunyou.features.tavern.containers import MAX_FILE_BYTES
from qunyou.features.tavern.tavern import Tavern
from qunyou.prompt.card import Card
from qunyou.prompt.profile import CORE
from qunyou_webui.forms import Setting, save_settings, settings_form
from qunyou_webui.page import Nav, Page, Visit, url

router = APIRouter(prefix="/personas")
NAV = Nav("人设", "/webui/personas", "user", 21)
IMPORT = f"{NAV.href}/import"
SAVED = "已保存，下一条回复就生效"
Kind = Literal["card", "preset", "profile"]

CARD_FIELDS = ("name", "nickname", *findings.CARD_PARTS, "extensions.depth_prompt.prompt")
PROFILE_FIELDS = (
    "displayName",
    "description",
    "instructions.agentSystemPrompt",
    "tools.allow",
    "tools.maxRounds",
    "skills.visible",
    "skills.deny",
    "skills.maxReadCharsPerCall",
    "skills.maxReadCharsPerRun",
    "context.initialChatHistoryMessages",
    "context.includeActivatedWorldInfo",
    "output.speakThrough",
)


def choices(page: Visit[Tavern]) -> list[Setting]:
    folders = page.service.personas.folders
    options = {kind: folder.labels() for kind, folder in folders.items()}
    return settings_form(page, [*folders, "agent_mode", "roleplay"], page.chat(), options)


def download(page: Visit[Tavern], name: str, data: dict[str, Any]) -> Response:
    text = json.dumps(data, ensure_ascii=False, indent=2)
    return page.download(f"{name}.json", text.encode(errors="backslashreplace"))


@router.get("")
async def show(page: Page[Tavern]) -> Response:
    chat = page.chat()
    outcomes = page.console.uploads.outcomes(IMPORT, chat.key if chat else "")
    offered = {pair for report, _ in outcomes for pair in report.choices.items()}
    together = dict(sorted(offered)) if len(dict(offered)) == len(offered) else {}
    values: dict[str, Any] = {"form": choices(page), "chat": chat, "limit": MAX_FILE_BYTES}
    return page.render("tavern/list.html", outcomes=outcomes, together=together, **values)


@router.post("")
async def choose(page: Page[Tavern]) -> Response:
    save_settings(page, choices(page), page.chat())
    return page.redirect(url(NAV.href, chat=page.chat()), SAVED)


@router.post("/import")
async def upload(page: Page[Tavern]) -> Response:
    try:
        await page.console.uploads.take(page, page.service.import_upload, MAX_FILE_BYTES)
    except UserError as error:
        return await show(page.reject(error, "file"))
    return page.redirect(url(NAV.href, chat=page.chat()))


@router.post("/use")
async def use(page: Page[Tavern]) -> Response:
    folders = page.service.personas.folders
    chosen = {kind: name for kind in folders if (name := page.text(kind))}
    for kind, name in chosen.items():
        folders[kind].get(name)
    page.config.update(chosen, page.chat())
    return page.redirect(url(NAV.href, chat=page.chat()), "已启用，下一条回复就生效")


@router.post("/new")
async def new_card(page: Page[Tavern]) -> Response:
    name = page.text("name").strip()
    card = Card(name=name, description=page.text("identity"), personality=page.text("style"))
    try:
        stored = page.service.create("card", name, card)
    except UserError as error:
        return await show(page.reject(error, "name"))
    if page.flag("use"):
        page.config.update({"card": stored}, page.chat())
    return page.redirect(url(NAV.href, chat=page.chat()), f"已创建 {stored}")


@router.post("/copy/{kind}")
async def copy(page: Page[Tavern], kind: Kind) -> Response:
    source = page.service.personas.folders[kind].load(page.text("name"))
    name = page.service.create(kind, page.text("copy"), source)
    if kind == "card":
        page.service.skills.share(page.text("name"), name)
    return page.redirect(url(f"{NAV.href}/{kind}", name=name), f"已另存为 {name}")


@router.post("/delete/{kind}")
async def delete(page: Page[Tavern], kind: Kind) -> Response:
    name = page.text("name")
    await copies.delete(page.service, kind, name)
    restored = page.service.personas.folders[kind].is_shipped(name)
    return page.redirect(
        NAV.href, f"{'已恢复内置的内容，你改过的那份' if restored else '已删除，'}{KEPT}"
    )


@router.get("/export/{kind}")
async def export(page: Page[Tavern], kind: Kind, name: str = "") -> Response:
    return download(page, name, await page.service.export(kind, name))


@router.get("/picture")
async def export_picture(page: Page[Tavern], name: str = "") -> Response:
    return page.download(f"{name}.png", await page.service.card_picture(name))


@router.post("/bundle")
async def export_bundle(page: Page[Tavern]) -> Response:
    name = page.text("name")
    data = page.service.bundle(name, page.text("profile"), page.texts("skills"))
    return download(page, name, data)


@router.get("/preview")
async def preview(page: Page[Tavern]) -> Response:
    chat = page.chat() or next(iter(page.served()), Chat("group", "preview", "sandbox"))
    try:
        result = await page.service.preview(chat, replyer=page.text("stage") == "replyer")
    except UserError as error:
        return page.render("tavern/preview.html", chat=chat, problem=str(error))
    return page.render("tavern/preview.html", chat=chat, problem="", preview=result)


@router.get("/card")
async def show_card(page: Page[Tavern], name: str = "") -> Response:
    card = page.service.personas.cards.load(name)
    notes = list(findings.of_card(card))[1:]
    return page.render("tavern/card.html", kind="card", name=name, card=card, notes=notes)


@router.post("/card")
async def save_card(page: Page[Tavern], name: str = "") -> Response:
    changes = {key: page.text(key) for key in CARD_FIELDS if page.changed(key)}
    page.service.edit("card", name, lambda card: card.edited(changes))
    return page.redirect(url(f"{NAV.href}/card", name=name), SAVED)


@router.get("/profile")
async def show_profile(page: Page[Tavern], name: str = "") -> Response:
    profile = page.service.personas.profiles.load(name)
    functions = [key for key in page.service.tools.catalog.functions if key not in CORE]
    notes = list(findings.of_profile(profile))[1:]
    values = {"profile": profile, "functions": functions, "notes": notes}
    return page.render("tavern/profile.html", kind="profile", name=name, **values)


@router.post("/profile")
async def save_profile(page: Page[Tavern], name: str = "") -> Response:
    changes: dict[str, Any] = {k: page.text(k).strip() for k in PROFILE_FIELDS if page.changed(k)}
    if page.changed("tools.deny"):
        changes["tools.deny"] = page.texts("tools.deny")
    if page.changed("persist") and (rights := page.text("persist")):
        changes["workspace.visibleRoots"] = ["persist"] * (rights != "none")
        changes["workspace.writableRoots"] = ["persist"] * (rights == "write")
    try:
        page.service.edit("profile", name, lambda profile: profile.edited(changes))
    except UserError as error:
        return await show_profile(page.reject(error), name)
    return page.redirect(url(f"{NAV.href}/profile", name=name), SAVED)
