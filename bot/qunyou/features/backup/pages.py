"""备份: a download without secrets, and the room that the data takes."""

import asyncio
import tempfile
from collections.abc import Iterator
from pathlib import Path

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse

from qunyou.chat.types import UserError
from qunyou.features.backup.archive import default_name, write_backup
from qunyou.store.database import Database
from qunyou_webui.disk import disk_use
from qunyou_webui.forms import save_settings, settings_form
from qunyou_webui.page import MB, Nav, Page

router = APIRouter(prefix="/backup")
NAV = Nav("备份", "/webui/backup", "archive", 42)
KEYS = ["backup_limit_mb"]


@router.get("")
async def show(page: Page[Database]) -> Response:
    disk = await asyncio.to_thread(disk_use, page.config.paths)
    return page.render("backup/backup.html", disk=disk, form=settings_form(page, KEYS))


@router.post("")
async def save(page: Page[Database]) -> Response:
    try:
        save_settings(page, settings_form(page, KEYS))
    except UserError as error:
        return await show(page.reject(error))
    return page.redirect(NAV.href, "已保存")


@router.post("/download")
async def download(page: Page[Database]) -> Response:
    paths = page.config.paths
    await page.service.flush()
    # Not in the system's temporary folder, which may be small. If the download is dropped,
    # this one goes when it is collected.
    scratch = tempfile.TemporaryDirectory(prefix=".download-", dir=paths.data)
    file = Path(scratch.name, default_name())
    await asyncio.to_thread(write_backup, paths, file, secrets=False)

    def chunks() -> Iterator[bytes]:
        with scratch, file.open("rb") as source:
            while chunk := source.read(MB):
                yield chunk

    headers = {
        "content-disposition": f'attachment; filename="{file.name}"',
        "content-length": str(file.stat().st_size),
    }
    return StreamingResponse(chunks(), headers=headers, media_type="application/zip")
