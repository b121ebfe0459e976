"""画图: trying the model."""

import time
from zlib import crc32

from fastapi import APIRouter, HTTPException, Response

from qunyou.chat.types import UserError
from qunyou.features.drawing import Drawing
from qunyou.features.drawing.painter import checked
from qunyou_webui.page import Nav, Page, url

router = APIRouter(prefix="/models/drawing")
NAV = Nav("画图", "/webui/models/drawing", order=2, under="/webui/models")
TRIALS = {"draw": NAV.href}


@router.get("")
async def show(page: Page[Drawing]) -> Response:
    tried, able = page.service.tried, page.service.orders.painter.models.able("draw")
    return page.render("drawing/drawing.html", able=able, version=tried and crc32(tried[0]))


@router.post("")
async def try_out(page: Page[Drawing]) -> Response:
    service, name, began = page.service, page.text("using"), time.monotonic()
    service.tried = None
    try:
        prompt = checked(page.text("prompt"))
        service.tried = await service.orders.painter.paint(prompt, None, name)
    except UserError as error:
        return await show(page.reject(error))
    took = f"画好了，用了 {time.monotonic() - began:.1f} 秒"
    return page.redirect(url(NAV.href, model=name, prompt=prompt), took)


@router.get("/picture")
async def picture(page: Page[Drawing]) -> Response:
    if not (tried := page.service.tried):
        raise HTTPException(404)
    return Response(tried[0], media_type=tried[1])
