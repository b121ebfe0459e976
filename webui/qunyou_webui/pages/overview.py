"""概览: is it well, what has it done, and what has that cost."""

import asyncio

from fastapi import APIRouter, Response

from qunyou_webui.charts import stacked
from qunyou_webui.disk import disk_use
from qunyou_webui.page import Nav, Page
from qunyou_webui.usage import usage

router = APIRouter()
NAV = Nav("概览", "/webui/", "home", 10, lambda runtime: len(runtime.alerts.active))
SPANS = {7: "最近 7 天", 14: "最近 14 天", 30: "最近 30 天"}


@router.get("/")
async def show(page: Page, days: int = 14) -> Response:
    runtime, chat = page.runtime, page.chat()
    days = days if days in SPANS else 14
    daily, chats, models, purposes, disk = await asyncio.gather(
        usage(runtime, "day", days, chat),
        usage(runtime, "chat", days, chat),
        usage(runtime, "model", days, chat),
        usage(runtime, "purpose", days, chat),
        asyncio.to_thread(disk_use, runtime.config.paths),
    )
    labels, spent = [day.key[5:] for day in daily], [day.spent for day in daily]
    lines = {"回复": [day.said for day in daily], "收到": [day.heard for day in daily]}
    tokens = {
        "输出": [day.output for day in spent],
        "未命中": [day.input - day.cached for day in spent],
        "缓存命中": [day.cached for day in spent],
    }
    return page.render(
        "overview.html",
        chat=chat,
        days=days,
        spans=SPANS,
        daily=daily,
        chats=chats,
        models=models,
        purposes=purposes,
        disk=disk,
        caps=list(runtime.models.ledger.caps(chat)),
        lines=stacked(labels, lines, 10),
        tokens=stacked(labels, tokens, 1000),
        money=stacked(labels, {"花费": [day.yuan for day in spent]}, 0.2),
    )
