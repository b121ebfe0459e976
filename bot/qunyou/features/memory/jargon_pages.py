"""黑话: the global glossary and each chat's."""

from fastapi import APIRouter, Response

from qunyou.chat.types import UserError
from qunyou.features.memory.glossary import IN_FORCE
from qunyou.features.memory.memory import Memory
from qunyou.features.memory.sheets import read_sheet, write_sheet
from qunyou.text.tokens import fold
from qunyou_webui.page import MB, Nav, Page

router = APIRouter(prefix="/jargon")
NAV = Nav("黑话", "/webui/jargon", "hash", 31)
SIZE = 50
MAX_PROBLEMS = 10
STATUSES = {
    "pending": "待确认",
    "learned": "自动学到",
    "owner": "主人确定",
    "rejected": "已拒绝",
    "starter": "入门词表",
}


@router.get("")
async def show(page: Page[Memory], p: int = 1) -> Response:
    chat, wanted, status = page.chat(), fold(page.text("q")).strip(), page.text("status")
    terms = [
        term
        for term in await page.service.glossary.terms(chat)
        if wanted in fold(f"{term.word} {term.meaning}") and status in ("", term.status)
    ]
    terms.sort(key=lambda term: term.status != "pending")
    p = min(max(p, 1), (len(terms) - 1) // SIZE + 1 or 1)
    pending = {} if chat else await page.service.glossary.pending()
    shown = terms[(p - 1) * SIZE : p * SIZE]
    return page.render(
        "memory/jargon.html",
        chat=chat,
        statuses=STATUSES,
        terms=shown,
        total=len(terms),
        p=p,
        pending=pending,
    )


@router.post("/save")
async def save(page: Page[Memory]) -> Response:
    await page.service.glossary.put(page.chat(), [(page.text("word"), page.text("meaning"))])
    return page.back("已保存")


@router.post("/approve")
async def approve(page: Page[Memory]) -> Response:
    await page.service.glossary.judge(page.chat(), page.text("word"), "owner")
    return page.back("已通过")


@router.post("/reject")
async def reject(page: Page[Memory]) -> Response:
    await page.service.glossary.judge(page.chat(), page.text("word"), "rejected")
    return page.back("已拒绝，以后也不会再学它")


@router.post("/delete")
async def delete(page: Page[Memory]) -> Response:
    await page.service.glossary.judge(page.chat(), page.text("word"), None)
    return page.back("已删除")


@router.post("/import")
async def import_sheets(page: Page[Memory]) -> Response:
    rows, problems = [], []
    try:
        for name, data in await page.files(limit=10 * MB):
            good, bad = read_sheet(data, name)
            rows += good
            problems += [f"{name} {problem}" for problem in bad]
    except UserError as error:
        return await show(page.reject(error, "file"))
    await page.service.glossary.put(page.chat(), rows)
    skipped = [f"跳过了 {len(problems)} 行：", *problems[:MAX_PROBLEMS]] if problems else []
    report = "\n".join([f"导入了 {len(rows)} 个词", *skipped])
    return page.back(report, "warn" if problems else "ok")


@router.get("/export")
async def export(page: Page[Memory]) -> Response:
    chat = page.chat()
    terms = await page.service.glossary.terms(chat)
    sheet = write_sheet((term.word, term.meaning) for term in terms if term.status in IN_FORCE)
    return page.download(f"黑话-{chat.id if chat else '全局'}.csv", sheet)
