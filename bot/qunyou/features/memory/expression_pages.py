"""说话方式: a chat's expressions."""

from fastapi import APIRouter, Response

from qunyou.agent.trash import KEPT
from qunyou.chat.types import Chat, UserError
from qunyou.features.memory.expression_learning import MAX_CHARS
from qunyou.features.memory.expression_rows import Status
from qunyou.features.memory.expressions import fingerprint
from qunyou.features.memory.memory import Memory
from qunyou_webui.page import Page, Visit

router = APIRouter(prefix="/jargon/expressions")
SIZE = 50
RULINGS: dict[str, tuple[Status | None, str]] = {
    "approve": ("owner", "已通过，它不会再被改写，也不随消息删除"),
    "reject": ("rejected", "已拒绝，这个会话以后也不会再学它"),
    "unreject": (None, "已取消拒绝，以后可能再学到它"),
    "delete": ("deleted", f"已删除，{KEPT}"),
}


@router.get("")
async def show(page: Page[Memory], p: int = 1) -> Response:
    chat = page.chat() or next(iter(sorted(page.served(), key=lambda c: not c.is_group)), None)
    found = await page.service.expressions.of(chat) if chat else []
    p = max(min(p, (len(found) - 1) // SIZE + 1), 1)
    return page.render(
        "memory/expressions.html",
        chat=chat,
        found=found[(p - 1) * SIZE : p * SIZE],
        total=len(found),
        p=p,
        limit=MAX_CHARS,
        fingerprint=fingerprint,
    )


@router.post("/switch")
async def switch(page: Page[Memory]) -> Response:
    page.config.update({"learn_expressions": page.flag()}, _chat(page))
    return page.back("已保存")


@router.post("/save")
async def save(page: Page[Memory]) -> Response:
    if (key := page.text("key")) and not (page.changed("situation") or page.changed("style")):
        return page.back("没有改动", "info")
    try:
        wording = page.text("situation"), page.text("style")
        await page.service.expressions.write(_chat(page), *wording, key)
    except UserError as error:
        return await show(page.reject(error))
    return page.back("已保存")


@router.post("/judge")
async def judge(page: Page[Memory]) -> Response:
    if page.text("ruling") not in RULINGS:
        raise UserError("没有这个操作")
    status, said = RULINGS[page.text("ruling")]
    await page.service.expressions.judge(_chat(page), page.text("key"), status, page.text("seen"))
    return page.back(said)


def _chat(page: Visit[Memory]) -> Chat:
    if not (chat := page.chat()):
        raise UserError("请先选一个会话")
    return chat
