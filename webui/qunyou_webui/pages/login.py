"""Logging in and out."""

from fastapi import APIRouter, Response

from qunyou.chat.types import UserError
from qunyou_webui.guard import COOKIE, LOGIN
from qunyou_webui.page import Page, Visit, local
from qunyou_webui.password import SESSION_SECONDS, ThrottledError
from qunyou_webui.provider_editing import is_fresh

router = APIRouter()


@router.get("/login")
async def show(page: Page) -> Response:
    return page.render("login.html")


@router.post("/login")
async def log_in(page: Page) -> Response:
    try:
        await check_password(page, "password")
    except UserError as error:
        status = 429 if isinstance(error, ThrottledError) else 401
        return page.reject(error, "password").render("login.html", status)
    home = "/webui/setup" if is_fresh(page.runtime) else "/webui/"
    return with_session(page, page.redirect(local(page.text("next") or home)))


@router.post("/logout")
async def log_out(page: Page) -> Response:
    page.console.sessions.close_all()
    response = page.redirect(LOGIN)
    response.delete_cookie(COOKIE, path="/webui")
    return response


async def check_password(page: Visit, name: str) -> None:
    client = page.request.client
    await page.console.sessions.check(page.text(name), client.host if client else "")


def with_session(page: Visit, response: Response) -> Response:
    response.set_cookie(
        COOKIE,
        page.console.sessions.open(),
        max_age=SESSION_SECONDS,
        path="/webui",
        secure=page.request.url.scheme == "https",
        httponly=True,
        samesite="lax",
    )
    return response
