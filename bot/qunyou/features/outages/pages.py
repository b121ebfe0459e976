"""掉线通知: where an outage is reported."""

from fastapi import APIRouter, Response

from qunyou.chat.types import UserError
from qunyou.features.outages import Outages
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
    await page.service.test()
    return page.redirect(NAV.href, "已发出，看看手机收到没有")
