"""世界书 in the chats: the tester, the judge's log, variables and tables."""

import asyncio
import csv
import io
import json

from fastapi import APIRouter, Response

from qunyou.agent.trash import KEPT
from qunyou.chat.types import Chat, UserError
from qunyou.features.lore.explaining import explain_line
from qunyou.features.lore.lore import Lore
from qunyou.features.lore.owner_tables import Table
from qunyou.features.lore.scripting.variables import read_object
from qunyou.features.lore.settings import MODES
from qunyou.features.lore.story_copies import put_table, put_variables
from qunyou_webui.page import Page, Visit, url

router = APIRouter(prefix="/lore")
PAGE_SIZE = 50


@router.get("/test")
async def tester(page: Page[Lore]) -> Response:
    return page.render("lore/test.html", result=None)


@router.post("/test")
async def test(page: Page[Lore]) -> Response:
    try:
        result = await explain_line(page.service, page.text("text"), page.chat(), page.text("name"))
    except UserError as error:
        return await tester(page.reject(error, "text"))
    return page.render("lore/test.html", result=result)


@router.get("/log")
async def log(page: Page[Lore], p: int = 1) -> Response:
    lore, p = page.service, min(max(p, 1), 1000)
    rows = await lore.decisions.recent(PAGE_SIZE + 1, (p - 1) * PAGE_SIZE, page.chat())
    lines = lore.lines.get(line for row in rows for line in row.lines[-3:])
    more = len(rows) > PAGE_SIZE
    return page.render(
        "lore/log.html", rows=rows[:PAGE_SIZE], lines=lines, p=p, more=more, modes=MODES
    )


@router.get("/state")
async def state(page: Page[Lore]) -> Response:
    lore = page.service
    if not (chat := page.chat() or next(iter(page.served()), None)):
        return page.render("lore/state.html", chat=None)
    books, rules = lore.books_of(chat), lore.config.settings.chats.get(chat.key)
    names = lore.tables.outlines.get(chat.key, {})
    tables = [await asyncio.to_thread(lore.tables.read, chat, name) for name in names]
    return page.render(
        "lore/state.html",
        chat=chat,
        books=books,
        modes=MODES,
        mode=rules.model_dump(exclude_unset=True).get("lore_mode", "") if rules else "",
        variables=json.dumps(lore.variables(chat, books), ensure_ascii=False, indent=2),
        tables=[(table, table_text(table)) for table in tables],
    )


@router.post("/variables")
async def save_variables(page: Page[Lore]) -> Response:
    try:
        values = read_object(page.text("variables"), "变量")
    except UserError as error:
        return await state(page.reject(error, "variables"))
    if "variables" in page.form and not page.changed("variables"):
        return _saved(page, "变量没有改动")
    why = "在页面上修改" if values else "恢复初始值"
    kept = await put_variables(page.service, _chat(page), values, why)
    return _saved(page, "变量已保存" if values else "变量已恢复初始值", kept=kept and not values)


@router.post("/table")
async def save_table(page: Page[Lore]) -> Response:
    tables, chat = page.service.tables, _chat(page)
    try:
        table = read_table(page.text("table"), page.text("cells"))
        known = map(str.lower, tables.outlines.get(chat.key, ()))
        if page.flag("new") and table.name.lower() in known:
            raise UserError("已经有同名的表")
        if page.changed("cells"):
            await put_table(page.service, chat, table.name, table, "在页面上修改")
    except UserError as error:
        return await state(page.reject(error))
    return _saved(page, "表格已保存")


@router.post("/table/delete")
async def delete_table(page: Page[Lore]) -> Response:
    if not await put_table(page.service, _chat(page), page.text("table"), None, "删除"):
        return _saved(page, "这张表已经不在了")
    return _saved(page, "表格已删除", kept=True)


def _chat(page: Visit[Lore]) -> Chat:
    return Chat.parse(page.text("chat"))


def _saved(page: Visit[Lore], message: str, *, kept: bool = False) -> Response:
    message += f"，原来的 {KEPT}" if kept else ""
    return page.redirect(url("/webui/lore/state", chat=page.text("chat")), message)


def read_table(name: str, text: str) -> Table:
    """CSV, or cells pasted from a spreadsheet. The first row names the columns."""
    head = next((line for line in text.splitlines() if line.strip()), "")
    delimiter = next((mark for mark in "\t,，;" if mark in head), ",")
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error:
        raise UserError(f"第 {reader.line_num} 行的引号不成对，或者单元格太长") from None
    (_, columns), *body = [(number, row) for number, row in rows if any(row)] or [(0, [])]
    while columns and not columns[-1]:
        columns.pop()
    for number, row in body:
        if any(row[len(columns) :]) or (len(columns) == 1 and "\t" in row[0]):
            raise UserError(f"第 {number} 行的格子比列名多。第一行应该是列名，不要放标题")
    table = Table(
        name.strip(), columns, [(row + [""] * len(columns))[: len(columns)] for _, row in body]
    )
    table.check()
    return table


def table_text(table: Table) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([table.columns, *table.rows])
    return text.getvalue()
