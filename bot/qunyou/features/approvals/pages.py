"""待批准: whom the bot serves."""

from collections.abc import Awaitable, Callable

from fastapi import APIRouter, Response

from qunyou.chat.types import Chat, UserError
from qunyou.features.approvals.approvals import Approvals, HalfDoneError
from qunyou_webui.page import Nav, Page, Visit

HERE = "/webui/safety"
MAX_ROWS = 200

router = APIRouter(prefix="/safety")
NAV = Nav("待批准", HERE, count=lambda approvals: len(approvals.pending()), under=HERE, urgent=True)


@router.get("")
async def show(page: Page[Approvals]) -> Response:
    pending, chats = page.service.pending(), page.service.known()
    return page.render(
        "approvals/chats.html",
        pending=pending[:MAX_ROWS],
        refused=[known.chat for known in chats if known.standing == "refused"],
        groups=[known.chat for known in chats if known.chat.is_group and known.account],
    )


@router.post("/ask")
async def switch_asking(page: Page[Approvals]) -> Response:
    page.config.update({"new_chats": "ask" if page.flag() else "serve"})
    return page.redirect(HERE)


@router.post("/accept")
async def accept(page: Page[Approvals]) -> Response:
    return page.redirect(HERE, await page.service.accept(_chat(page)))


@router.post("/refuse")
async def refuse(page: Page[Approvals]) -> Response:
    return await _answer(page, page.service.refuse)


@router.post("/leave")
async def leave(page: Page[Approvals]) -> Response:
    return await _answer(page, page.service.leave)


async def _answer(page: Visit[Approvals], answer: Callable[[Chat], Awaitable[str]]) -> Response:
    try:
        return page.redirect(HERE, await answer(_chat(page)))
    except HalfDoneError as error:
        return page.redirect(HERE, str(error), "bad")


def _chat(page: Visit[Approvals]) -> Chat:
    if not page.text("chat"):
        raise UserError("请先选择会话")
    return page.service.find(page.text("chat"))
