"""备份: a download without secrets, the daily backups, and the room that the data takes."""

import asyncio
import tempfile
from collections.abc import Iterator
from pathlib import Path

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse

from qunyou.chat.types import UserError
from qunyou.features.backup.archive import default_name, write_backup
from qunyou.features.backup.daily import Backups
from qunyou.features.backup.snapshots import snapshots_in
from qunyou_webui.disk import disk_use
from qunyou_webui.forms import save_settings, settings_form
from qunyou_webui.page import MB, Nav, Page

router = APIRouter(prefix="/backup")
NAV = Nav("备份", "/webui/backup", "archive", 52)
KEYS = ["daily_backup", "daily_backups_kept", "backup_limit_mb"]


@router.get("")
async def show(page: Page[Backups]) -> Response:
    disk = await asyncio.to_thread(disk_use, page.config.paths)
    snapshots = await asyncio.to_thread(snapshots_in, page.config.paths.backups)
    health = page.service.store.health
    return page.render(
        "backup/backup.html",
        disk=disk,
        form=settings_form(page, KEYS),
        snapshots=snapshots,
        going=page.service.surplus(snapshots),
        damage=[health.advice(file, cause) for file, cause in health.damaged.items()],
    )


@router.post("")
async def save(page: Page[Backups]) -> Response:
    try:
        save_settings(page, settings_form(page, KEYS))
    except UserError as error:
        return await show(page.reject(error))
    return page.redirect(NAV.href, "已保存")


@router.post("/download")
async def download(page: Page[Backups]) -> Response:
    paths, store = page.config.paths, page.service.store
    if store.health.damaged:
        raise UserError("数据库已损坏，这时做出的备份不能用，请先恢复")
    await store.database.settle()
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
