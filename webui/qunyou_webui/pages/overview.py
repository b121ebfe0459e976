"""概览."""

from fastapi import APIRouter, Response

from qunyou_webui.page import Nav, Page

router = APIRouter()
NAV = Nav("概览", "/webui/", "home", 10, lambda runtime: len(runtime.alerts.active))


@router.get("/")
async def show(page: Page) -> Response:
    return page.render("overview.html")
