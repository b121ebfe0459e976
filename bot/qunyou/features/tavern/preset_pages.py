"""人设: arranging and editing a preset."""

import uuid
from collections.abc import Callable

from fastapi import APIRouter, Response

from qunyou.agent.trash import KEPT
from qunyou.chat.types import UserError
from qunyou.features.tavern.copies import delete_prompt
from qunyou.features.tavern.preset_order import (
    CHANGED_ELSEWHERE,
    completed,
    having,
    order_mark,
    reordered,
)
from qunyou.features.tavern.tavern import Tavern
from qunyou.prompt.preset import NEUTRAL, Preset, Slot
from qunyou_webui.page import Page, Visit, url

router = APIRouter(prefix="/personas/preset")

SLOT_FIELDS = (
    "name",
    "role",
    "content",
    "injection_position",
    "injection_depth",
    "injection_order",
)
SAMPLERS = (*NEUTRAL, "openai_max_tokens")


def change(
    page: Visit[Tavern], name: str, edit: Callable[[Preset], Preset], flash: str = ""
) -> Response:
    page.service.edit("preset", name, edit)
    here = url("/webui/personas/preset", name=name, profile=page.text("profile"))
    return page.redirect(here, flash)


def chosen_slot(page: Visit[Tavern], preset: Preset) -> Slot:
    if not (key := page.text("key")):
        return Slot(identifier=str(uuid.uuid4()))
    if slot := next((slot for slot, _ in preset.rows if slot.identifier == key), None):
        return slot
    raise UserError("这条提示词已经不在预设里了，请刷新页面")


@router.get("")
async def show(page: Page[Tavern], name: str = "") -> Response:
    tavern = page.service
    preset, profiles = tavern.personas.presets.load(name), tavern.personas.profiles
    profile = profiles.find(page.text("profile") or tavern.config.settings.profile)
    profile = profile or profiles.names()[0]
    return page.render(
        "tavern/preset.html",
        kind="preset",
        name=name,
        preset=preset,
        profile=profile,
        missing=completed(preset)[1],
        checks=tavern.checklist(name, profile),
        order=order_mark(preset),
        samplers=SAMPLERS,
        visible=profiles.get(profile).narrowing.visible_skills or (),
    )


@router.post("/order")
async def reorder(page: Page[Tavern], name: str = "") -> Response:
    def edit(preset: Preset) -> Preset:
        if page.text("seen", order_mark(preset)) != order_mark(preset):
            raise UserError(CHANGED_ELSEWHERE)
        return reordered(preset, page.texts("order"))

    return change(page, name, edit)


@router.post("/switch")
async def switch(page: Page[Tavern], name: str = "") -> Response:
    return change(page, name, lambda preset: having(preset, chosen_slot(page, preset), page.flag()))


@router.post("/complete")
async def complete(page: Page[Tavern], name: str = "") -> Response:
    return change(page, name, lambda preset: completed(preset)[0], "已补回")


@router.post("/script")
async def switch_script(page: Page[Tavern], name: str = "", at: int = 0) -> Response:
    def edit(preset: Preset) -> Preset:
        named = [script.script_name for script in preset.extensions.scripts[at : at + 1]]
        if not named or page.text("script", named[0]) != named[0]:
            raise UserError(CHANGED_ELSEWHERE)
        scripts = [
            script.edited({"disabled": not page.flag()}) if place == at else script
            for place, script in enumerate(preset.extensions.scripts)
        ]
        return preset.edited({"extensions.regex_scripts": scripts})

    return change(page, name, edit)


@router.post("/samplers")
async def save_samplers(page: Page[Tavern], name: str = "") -> Response:
    changes = {key: page.text(key).strip() for key in SAMPLERS if page.changed(key)}
    try:
        return change(page, name, lambda preset: preset.edited(changes), "已保存")
    except UserError as error:
        return await show(page.reject(error), name)


@router.get("/prompt")
async def show_slot(page: Page[Tavern], name: str = "") -> Response:
    slot = chosen_slot(page, page.service.personas.presets.load(name))
    return page.render("tavern/prompt.html", name=name, slot=slot)


@router.post("/prompt")
async def save_slot(page: Page[Tavern], name: str = "") -> Response:
    changes = {key: page.text(key) for key in SLOT_FIELDS if page.changed(key)}
    try:
        return change(
            page, name, lambda p: having(p, chosen_slot(page, p).edited(changes)), "已保存"
        )
    except UserError as error:
        return await show_slot(page.reject(error), name)


@router.post("/prompt/delete")
async def delete_slot(page: Page[Tavern], name: str = "") -> Response:
    await delete_prompt(page.service, name, page.text("key"))
    return page.redirect(url("/webui/personas/preset", name=name), f"已删除，{KEPT}")
