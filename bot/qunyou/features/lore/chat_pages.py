"""世界书 in the chats: the tester, the judge's log, variables and tables."""

import asyncio
import json

from fastapi import APIRouter, Response

from qunyou.chat.errors import UserError
from qunyou.chat.identity import Chat
from qunyou.features.lore.lore import Lore
from qunyou.features.lore.scripting.variables import read_object
from qunyou.features.lore.settings import MODES
from qunyou.features.lore.trying import read_table, table_text, try_line
from qunyou_webui.page import Page, Visit, url

router = APIRouter(prefix="/lore")
PAGE_SIZE = 50


@router.get("/test")
async def tester(page: Page[Lore]) -> Response:
    return page.render("lore/test.html", trial=None)


@router.post("/test")
async def test(page: Page[Lore]) -> Response:
    try:
        trial = await try_line(page.service, page.text("text"), page.chat(), page.text("name"))
    except UserError as error:
        return await tester(page.reject(error, "text"))
    return page.render("lore/test.html", trial=trial)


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
    await page.service.save_variables(_chat(page), values, replace=True)
    return _saved(page, "变量已保存" if values else "变量已恢复初始值")


@router.post("/table")
async def save_table(page: Page[Lore]) -> Response:
    tables, chat = page.service.tables, _chat(page)
    try:
        table = read_table(page.text("table"), page.text("cells"))
        known = map(str.lower, tables.outlines.get(chat.key, ()))
        if page.flag("new") and table.name.lower() in known:
            raise UserError("已经有同名的表")
        await tables.put(chat, table)
    except UserError as error:
        return await state(page.reject(error))
    return _saved(page, "表格已保存")


@router.post("/table/delete")
async def delete_table(page: Page[Lore]) -> Response:
    await page.service.tables.drop(_chat(page), page.text("table"))
    return _saved(page, "表格已删除")


def _chat(page: Visit[Lore]) -> Chat:
    return Chat.parse(page.text("chat"))


def _saved(page: Visit[Lore], message: str) -> Response:
    return page.redirect(url("/webui/lore/state", chat=page.text("chat")), message)
