"""掉线通知: where an outage is reported."""

from typing import cast

from fastapi import APIRouter, Response

from qunyou.chat.types import UserError
from qunyou.config.section import validate
from qunyou.features.outages import Outages, webhook_of
from qunyou.features.outages.webhook import OutageSettings
from qunyou_webui.forms import save_settings, settings_form
from qunyou_webui.page import Nav, Page

KEYS = ["webhook_url", "webhook_form", "webhook_secret", "outage_grace"]

router = APIRouter(prefix="/safety/outages")
NAV = Nav("掉线通知", "/webui/safety/outages", order=4, under="/webui/safety")


@router.get("")
async def show(page: Page[Outages]) -> Response:
    return page.render("outages/webhook.html", form=settings_form(page, KEYS))


@router.post("")
async def save(page: Page[Outages]) -> Response:
    try:
        save_settings(page, settings_form(page, KEYS))
    except UserError as error:
        return await show(page.reject(error))
    return page.redirect(NAV.href, "已保存，现在就生效")


@router.post("/test")
async def test_webhook(page: Page[Outages]) -> Response:
    """It goes to what is typed, and saves nothing: a working address outlives a mistyped one."""
    saved = page.config.settings
    values = {key: getattr(saved, key) for key in KEYS}
    for key in KEYS:
        if (text := page.text(key).strip()) or page.flag(f"_clear.{key}"):
            values[key] = text
    try:
        typed = validate(OutageSettings, values, "设置")
    except UserError as error:
        return await show(page.reject(error))
    await page.service.test(typed)
    if webhook_of(typed) == webhook_of(cast(OutageSettings, saved)):
        page.flash("已发出，看看手机收到没有")
    else:
        page.flash("已发出，用的是刚填的内容，还没有保存。手机收到了就点“保存”", "info")
    page.drawing.address = NAV.href
    return await show(page)
