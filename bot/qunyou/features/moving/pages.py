"""搬家: choose the old bot, see what would come, and bring it."""

from fastapi import APIRouter, Response
from starlette.datastructures import UploadFile

from qunyou.chat.types import Chat, UserError
from qunyou.features.moving.moving import Moving
from qunyou_webui.page import MB, Nav, Page

router = APIRouter(prefix="/setup/moving")
NAV = Nav("从 AstrBot 或 MaiBot 搬家", "/webui/setup/moving", "archive", under="/webui/setup")
MAX_BACKUP_BYTES = 120 * MB


@router.get("")
async def show(page: Page[Moving]) -> Response:
    return page.render("moving/moving.html", limit=MAX_BACKUP_BYTES)


@router.post("")
async def look(page: Page[Moving]) -> Response:
    file = page.form.get("backup")
    upload = (file.filename, file.file) if isinstance(file, UploadFile) and file.filename else None
    try:
        await page.service.look(page.text("folder"), upload)
    except UserError as error:
        if page.service.running:
            raise
        return await show(page.reject(error, "backup" if upload else "folder"))
    return page.redirect(NAV.href)


@router.post("/go")
async def go(page: Page[Moving]) -> Response:
    page.service.go(page.text("number"), [*map(Chat.parse, page.texts("facts_to"))])
    return page.redirect(NAV.href)


@router.post("/stop")
async def stop(page: Page[Moving]) -> Response:
    await page.service.stop()
    return page.redirect(NAV.href)


@router.post("/clear")
async def clear(page: Page[Moving]) -> Response:
    await page.service.clear()
    return page.redirect(NAV.href)
