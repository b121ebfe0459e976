"""设置: every setting without a page of its own, the password, and the log."""

import asyncio

from fastapi import APIRouter, Response

from qunyou.chat.types import UserError
from qunyou_webui.forms import Setting, generic_keys, save_settings, settings_form
from qunyou_webui.log_reading import recent_logs
from qunyou_webui.page import Nav, Page, Visit
from qunyou_webui.pages.login import check_password, with_session
from qunyou_webui.password import set_password

router = APIRouter(prefix="/settings")
NAV = Nav("设置", "/webui/settings", "settings", 59)


def groups(page: Visit) -> dict[str, list[Setting]]:
    keys = generic_keys(type(page.config.settings))
    return {title: settings_form(page, names) for title, names in keys.items()}


@router.get("")
async def show(page: Page) -> Response:
    return page.render("settings/general.html", groups=groups(page))


@router.post("")
async def save(page: Page) -> Response:
    try:
        save_settings(page, [setting for form in groups(page).values() for setting in form])
    except UserError as error:
        return await show(page.reject(error))
    return page.redirect(NAV.href, "已保存，现在就生效")


@router.get("/password")
async def show_password(page: Page) -> Response:
    return page.render("settings/password.html")


@router.post("/password")
async def change_password(page: Page) -> Response:
    try:
        await check_password(page, "current")
    except UserError as error:
        return await show_password(page.reject(error, "current"))
    if page.text("new") != page.text("again"):
        return await show_password(page.reject("两次输入的新密码不一样", "again"))
    try:
        await asyncio.to_thread(set_password, page.runtime.config, page.text("new"))
    except UserError as error:
        return await show_password(page.reject(error, "new"))
    done = page.redirect(f"{NAV.href}/password", "密码已修改，其他设备都已退出登录")
    return with_session(page, done)


@router.get("/logs")
async def show_logs(page: Page) -> Response:
    entries = recent_logs(page.runtime, troubles_only=page.flag("troubles"))
    return page.render("settings/logs.html", entries=entries)
