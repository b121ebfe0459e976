"""群管理: who waits to join, and what was done in each group."""

from fastapi import APIRouter, Response

from qunyou.chat.types import UserError
from qunyou.features.group import Groups
from qunyou.features.group.records import LABELS, Kind
from qunyou_webui.page import Nav, Page, switched_on

PAGE_SIZE, LAST_PAGE = 50, 10**6
MAX_WAITING_SHOWN = 200

router = APIRouter(prefix="/group")
NAV = Nav(
    "群管理",
    "/webui/group",
    "inbox",
    43,
    lambda groups: len(groups.joins.waiting.all()),
    in_use=switched_on(
        *("welcome", "group_admin", "join_requests", "join_answers"),
        *("flood_penalty", "blocked_word_penalty", "gestures"),
    ),
)


@router.get("")
async def show(page: Page[Groups], p: int = 1) -> Response:
    chat, p = page.chat(), min(max(p, 1), LAST_PAGE)
    entries = await page.service.log.page(chat, PAGE_SIZE + 1, (p - 1) * PAGE_SIZE)
    return page.render(
        "group/overview.html",
        chat=chat,
        waiting=page.service.joins.waiting.all(chat)[:MAX_WAITING_SHOWN],
        entries=entries[:PAGE_SIZE],
        more=len(entries) > PAGE_SIZE,
        p=p,
        labels=LABELS,
    )


@router.post("/answer")
async def answer(page: Page[Groups]) -> Response:
    joins = page.service.joins
    kind: Kind = "admit" if page.flag("admit") else "reject"
    for one in joins.waiting.all(page.chat()):
        if (one.user_id, one.flag) == (page.text("user"), page.text("request")):
            try:
                return page.back(await joins.answer(one, kind, reason="网页"))
            except UserError as error:
                return page.back(str(error), "bad")
    return page.back("这个申请已经处理过，或者对方重新申请了", "warn")
