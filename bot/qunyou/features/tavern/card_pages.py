"""人设: editing a card or a Profile."""

from typing import Any

from fastapi import APIRouter, Response

from qunyou.chat.errors import UserError
from qunyou.features.tavern import findings
from qunyou.features.tavern.tavern import Tavern
from qunyou.prompt.profile import CORE
from qunyou_webui.page import Page, url

router = APIRouter(prefix="/personas")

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


@router.get("/card")
async def show_card(page: Page[Tavern], name: str = "") -> Response:
    card = page.service.personas.cards.get(name)
    notes = list(findings.of_card(card))[1:]
    return page.render("tavern/card.html", kind="card", name=name, card=card, notes=notes)


@router.post("/card")
async def save_card(page: Page[Tavern], name: str = "") -> Response:
    changes = {key: page.text(key) for key in CARD_FIELDS if key in page.form}
    page.service.personas.cards.edit(name, lambda card: card.edited(changes))
    return page.redirect(url("/webui/personas/card", name=name), "已保存，下一条回复就生效")


@router.get("/profile")
async def show_profile(page: Page[Tavern], name: str = "") -> Response:
    profile = page.service.personas.profiles.get(name)
    functions = [key for key in page.service.tools.catalog.functions if key not in CORE]
    notes = list(findings.of_profile(profile))[1:]
    values = {"profile": profile, "functions": functions, "notes": notes}
    return page.render("tavern/profile.html", kind="profile", name=name, **values)


@router.post("/profile")
async def save_profile(page: Page[Tavern], name: str = "") -> Response:
    changes: dict[str, Any] = {k: page.text(k).strip() for k in PROFILE_FIELDS if k in page.form}
    if "tools.deny" in page.form:
        changes["tools.deny"] = page.texts("tools.deny")
    if rights := page.text("persist"):
        changes["workspace.visibleRoots"] = ["persist"] * (rights != "none")
        changes["workspace.writableRoots"] = ["persist"] * (rights == "write")
    try:
        page.service.personas.profiles.edit(name, lambda profile: profile.edited(changes))
    except UserError as error:
        return await show_profile(page.reject(error), name)
    return page.redirect(url("/webui/personas/profile", name=name), "已保存，下一条回复就生效")
