"""回收站: what was replaced or deleted, and bringing it back."""

from fastapi import APIRouter, Response

from qunyou.chat.types import UserError
from qunyou.features.trash.copies import GONE, KEEP_SECONDS, MAX_BYTES, Copies
from qunyou_webui.page import Nav, Page

router = APIRouter(prefix="/trash")
NAV = Nav("回收站", "/webui/trash", "trash", 53)
PAGE_SIZE = 50


@router.get("")
async def show(page: Page[Copies], p: int = 1) -> Response:
    rows, used = await page.service.listing(page.text("kind"))
    p = min(max(p, 1), (len(rows) - 1) // PAGE_SIZE + 1 or 1)
    return page.render(
        "trash/list.html",
        rows=rows[(p - 1) * PAGE_SIZE : p * PAGE_SIZE],
        total=len(rows),
        p=p,
        used=used,
        limit=MAX_BYTES,
        seconds=KEEP_SECONDS,
        titles={kind: restorer.title for kind, restorer in page.service.kinds.items()},
    )


@router.get("/picture")
async def picture(page: Page[Copies]) -> Response:
    data, mime = await page.service.picture(page.text("id"))
    return Response(data, media_type=mime)


@router.post("/restore")
async def restore(page: Page[Copies]) -> Response:
    return page.back(await page.service.restore(page.text("id")), "info")


@router.post("/destroy")
async def destroy(page: Page[Copies]) -> Response:
    if not await page.service.destroy(page.text("id")):
        raise UserError(GONE)
    return page.back("已彻底删除")
