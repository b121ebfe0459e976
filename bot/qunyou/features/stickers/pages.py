"""表情: the stickers in use, and the queue of those that groups keep sending."""

from fastapi import APIRouter, HTTPException, Response

from qunyou.agent.trash import KEPT
from qunyou.chat.types import UserError
from qunyou.features.stickers.rows import State
from qunyou.features.stickers.stickers import MAX_BYTES, Stickers
from qunyou_webui.page import Nav, Page, Visit

PAGE_SIZE = 48
AT_ONCE = 3

router = APIRouter(prefix="/stickers")
NAV = Nav(
    "表情",
    "/webui/stickers",
    "smile",
    23,
    lambda stickers: stickers.rows.count("pending"),
    in_use=lambda stickers, _: bool(stickers.rows.count("approved")),
)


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
    try:
        await page.console.uploads.take(page, page.service.upload, MAX_BYTES, AT_ONCE)
    except UserError as error:
        return await approved(page.reject(error, "file"))
    return page.redirect(NAV.href)


@router.post("/{number:int}/approve")
async def approve(page: Page[Stickers], number: int) -> Response:
    sticker = page.service.rows.get(number)
    if page.changed("tags") or not (sticker and sticker.state == "approved" and sticker.tags):
        await page.service.approve(number, page.text("tags"))
    return page.back("已保存，机器人可以发它了")


@router.post("/{number:int}/remove")
async def remove(page: Page[Stickers], number: int) -> Response:
    await page.service.remove(number)
    return page.back(f"已删除，{KEPT}")
