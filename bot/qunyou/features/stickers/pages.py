"""表情: the stickers in use, and the queue of those that groups keep sending."""

import asyncio

from fastapi import APIRouter, HTTPException, Response

from qunyou.chat.types import UserError
from qunyou.features.stickers.rows import State
from qunyou.features.stickers.stickers import MAX_BYTES, Stickers
from qunyou_webui.page import Nav, Page, Visit

PAGE_SIZE = 48
AT_ONCE = 3

router = APIRouter(prefix="/stickers")
NAV = Nav("表情", "/webui/stickers", "smile", 32, lambda stickers: stickers.rows.count("pending"))


async def _show(page: Visit[Stickers], state: State, p: int) -> Response:
    rows, p = page.service.rows, max(p, 1)
    found = await rows.all(state)
    return page.render(
        "stickers/list.html",
        pending=state == "pending",
        stickers=found[(p - 1) * PAGE_SIZE : p * PAGE_SIZE],
        p=p,
        page_size=PAGE_SIZE,
        counts={name: rows.count(name) for name in ("approved", "pending")},
        total=len(found),
        used=await rows.used_bytes(),
        limit=MAX_BYTES,
    )


@router.get("")
async def approved(page: Page[Stickers], p: int = 1) -> Response:
    return await _show(page, "approved", p)


@router.get("/pending")
async def pending(page: Page[Stickers], p: int = 1) -> Response:
    return await _show(page, "pending", p)


@router.get("/{number:int}/picture")
async def picture(page: Page[Stickers], number: int) -> Response:
    rows = page.service.rows
    if not (sticker := rows.get(number)) or not (data := await rows.data(number)):
        raise HTTPException(404)
    return Response(data, media_type=sticker.mime)


@router.post("/upload")
async def upload(page: Page[Stickers]) -> Response:
    """One bad file stops none of the others."""
    stickers, slots = page.service, asyncio.Semaphore(AT_ONCE)

    async def add(name: str, data: bytes) -> str:
        try:
            async with slots:
                await stickers.upload(data, name)
        except UserError as error:
            return f"{name}：{error}"
        return ""

    causes = await asyncio.gather(*(add(*file) for file in await page.files()))
    report = [f"已添加 {causes.count('')} 个表情包", *filter(None, causes)]
    return page.redirect("/webui/stickers", "\n".join(report), tone="warn" if any(causes) else "ok")


@router.post("/{number:int}/approve")
async def approve(page: Page[Stickers], number: int) -> Response:
    await page.service.approve(number, page.text("tags"))
    return page.back("已保存，机器人可以发它了")


@router.post("/{number:int}/remove")
async def remove(page: Page[Stickers], number: int) -> Response:
    await page.service.remove(number)
    return page.back("已删除")
