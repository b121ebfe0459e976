"""黑话: the global glossary and each chat's."""

import asyncio
from functools import partial

from fastapi import APIRouter, Response

from qunyou.agent.trash import KEPT
from qunyou.chat.types import UserError
from qunyou.features.memory.memory import Memory
from qunyou.features.memory.sheet_import import import_sheet
from qunyou.features.memory.sheets import write_sheet
from qunyou.features.memory.term_edits import fingerprint
from qunyou.features.memory.terms import IN_FORCE, Status
from qunyou.text.tokens import fold
from qunyou_webui.page import MB, Nav, Page, Visit

router = APIRouter(prefix="/jargon")
NAV = Nav("黑话", "/webui/jargon", "hash", 31)
SIZE = 50
MAX_BYTES = 10 * MB
STATUSES = {
    "pending": "待确认",
    "learned": "自动学到",
    "owner": "主人确定",
    "rejected": "已拒绝",
    "starter": "入门词表",
}


@router.get("")
async def show(page: Page[Memory], p: int = 1) -> Response:
    chat, glossary, p = page.chat(), page.service.glossary, min(max(p, 1), 1_000_000)
    read = partial(glossary.page, chat, page.text("q").strip()[:500], page.text("status"))
    terms, total = await read(slice((p - 1) * SIZE, p * SIZE))
    if total and not terms:
        return await show(page, (total - 1) // SIZE + 1)
    return page.render(
        "memory/jargon.html",
        chat=chat,
        statuses=STATUSES,
        terms=terms,
        total=total,
        p=p,
        pending={} if chat else await glossary.pending(),
        limit=MAX_BYTES,
        fingerprint=fingerprint,
    )


@router.post("/save")
async def save(page: Page[Memory]) -> Response:
    chat, glossary = page.chat(), page.service.glossary
    word, meaning = page.text("word").strip(), page.text("meaning").strip()
    old = (await glossary.edits.present(chat, [fold(word)])).get(fold(word))
    adding = page.flag("adding")
    if old and old.status != "deleted" and not adding and not page.changed("meaning"):
        return page.back("没有改动", "info")
    try:
        if adding and old and old.status == "owner" and old.meaning != meaning:
            raise UserError(
                f"“{old.word}”已经有了，意思是“{old.meaning}”。要改的话，请在列表里点“修改”"
            )
        kept = await glossary.put(chat, [(word, meaning)])
    except UserError as error:
        return await show(page.reject(error))
    return page.back(f"已保存，原来的意思 {KEPT}" if kept else "已保存")


@router.post("/approve")
async def approve(page: Page[Memory]) -> Response:
    await _judge(page, "owner")
    return page.back("已通过")


@router.post("/reject")
async def reject(page: Page[Memory]) -> Response:
    await _judge(page, "rejected")
    if page.chat():
        return page.back("已拒绝，这个会话以后也不会再学它")
    return page.back("已拒绝。各个会话自己的词表不受影响，但它们新学到这个词时要你通过")


@router.post("/unreject")
async def unreject(page: Page[Memory]) -> Response:
    await _judge(page, None)
    return page.back("已取消拒绝")


@router.post("/delete")
async def delete(page: Page[Memory]) -> Response:
    await _judge(page, "deleted")
    shipped = not page.chat() and fold(page.text("word")).strip() in page.service.glossary.starter
    return page.back(f"已删除，{KEPT}" + "。现在用的是入门词表里的意思" * shipped)


@router.post("/import")
async def import_sheets(page: Page[Memory]) -> Response:
    load = partial(import_sheet, page.service.glossary, page.chat())
    try:
        await page.console.uploads.take(page, load, MAX_BYTES)
    except UserError as error:
        return await show(page.reject(error, "file"))
    return page.back()


@router.get("/export")
async def export(page: Page[Memory]) -> Response:
    chat = page.chat()
    terms = await page.service.glossary.terms(chat)
    rows = ((term.word, term.meaning) for term in terms if term.status in IN_FORCE)
    sheet = await asyncio.to_thread(write_sheet, rows)
    return page.download(f"黑话-{chat.id if chat else '全局'}.csv", sheet)


async def _judge(page: Visit[Memory], status: Status | None) -> None:
    seen = page.text("seen") if "seen" in page.form else None
    await page.service.glossary.judge(page.chat(), page.text("word"), status, seen)
