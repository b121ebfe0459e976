"""主动开口: where it is on, what each chat is waiting for, and the last try."""

from fastapi import APIRouter, Response

from qunyou.features.writing_first.writer import Writer
from qunyou_webui.page import Nav, Page, switched_on

PAGE_SIZE = 50

router = APIRouter(prefix="/writing-first")
NAV = Nav("主动开口", "/webui/writing-first", "send", 43, in_use=switched_on("write_first"))


@router.get("")
async def show(page: Page[Writer], p: int = 1) -> Response:
    writer, p, rows = page.service, max(p, 1), []
    chats = sorted(
        writer.chats(), key=lambda c: (-writer.record(c).tried, not writer.record(c).allowed)
    )
    for chat in chats[(p - 1) * PAGE_SIZE : p * PAGE_SIZE]:
        if not (state := writer.obstacle(chat)):
            why_not, reasons = await writer.find(chat)
            state = "有事可说，马上会想一想" if reasons else why_not
        rows.append((chat, state, writer.record(chat)))
    return page.render("writing_first/chats.html", rows=rows, p=p, total=len(chats))
