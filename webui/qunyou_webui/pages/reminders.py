"""提醒: every reminder that has yet to fire."""

import time

from fastapi import APIRouter, Response

from qunyou.abilities.reminders import Reminders
from qunyou.builtin.reminders import obstacle
from qunyou_webui.page import Nav, Page

PAGE_SIZE = 50

router = APIRouter(prefix="/reminders")
NAV = Nav("提醒", "/webui/reminders", "bell", 33)


@router.get("")
async def show(page: Page, p: int = 1) -> Response:
    runtime, chat, p = page.runtime, page.chat(), max(p, 1)
    found = await Reminders(runtime.config, runtime.store).rows.all(chat)
    rows = [
        (reminder, obstacle(runtime, reminder.chat) if reminder.due <= time.time() else "")
        for reminder in found[(p - 1) * PAGE_SIZE : p * PAGE_SIZE]
    ]
    return page.render("reminders.html", rows=rows, chat=chat, p=p, total=len(found))


@router.post("/{number:int}/cancel")
async def cancel(page: Page, number: int) -> Response:
    await Reminders(page.runtime.config, page.runtime.store).rows.delete(number)
    return page.back("已取消")
