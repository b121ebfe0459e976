"""提醒: every reminder that has yet to fire."""

import time

from fastapi import APIRouter, Response

from qunyou.features.reminders.reminders import Reminders
from qunyou_webui.page import Nav, Page

PAGE_SIZE = 50

router = APIRouter(prefix="/reminders")
NAV = Nav("提醒", "/webui/reminders", "bell", 41)


@router.get("")
async def show(page: Page[Reminders], p: int = 1) -> Response:
    reminders, chat, p = page.service, page.chat(), max(p, 1)
    found = await reminders.rows.all(chat)
    rows = [
        (
            reminder,
            reminders.bar(reminder),
            reminders.obstacle(reminder.chat) if reminder.due <= time.time() else "",
        )
        for reminder in found[(p - 1) * PAGE_SIZE : p * PAGE_SIZE]
    ]
    return page.render("reminders/list.html", rows=rows, chat=chat, p=p, total=len(found))


@router.post("/{number:int}/cancel")
async def cancel(page: Page[Reminders], number: int) -> Response:
    if await page.service.rows.delete(number):
        return page.back("已取消")
    return page.back("这个提醒已经发出，或者已经取消了", "warn")
