"""世界书 in the chats: the tester, the judge's log, variables and tables."""

import asyncio
import json

from fastapi import APIRouter, Response

from qunyou.builtin.lore import books_of
from qunyou.chat.errors import UserError
from qunyou.chat.identity import Chat
from qunyou.config.lore import MODES
from qunyou.services.lore import read_table, table_text, try_line
from qunyou.templates.variables import read_object
from qunyou_webui.page import Page, Visit, url

router = APIRouter(prefix="/lore")
PAGE_SIZE = 50


@router.get("/test")
async def tester(page: Page) -> Response:
    return page.render("lore/test.html", trial=None)


@router.post("/test")
async def test(page: Page) -> Response:
    try:
        trial = await try_line(page.runtime, page.text("text"), page.chat(), page.text("name"))
    except UserError as error:
        return await tester(page.reject(error, "text"))
    return page.render("lore/test.html", trial=trial)


@router.get("/log")
async def log(page: Page, p: int = 1) -> Response:
    runtime, p = page.runtime, min(max(p, 1), 1000)
    rows = await runtime.lore.decisions.recent(PAGE_SIZE + 1, (p - 1) * PAGE_SIZE, page.chat())
    lines = runtime.store.lines.get(line for row in rows for line in row.lines[-3:])
    more = len(rows) > PAGE_SIZE
    return page.render(
        "lore/log.html", rows=rows[:PAGE_SIZE], lines=lines, p=p, more=more, modes=MODES
    )


@router.get("/state")
async def state(page: Page) -> Response:
    runtime, lore = page.runtime, page.runtime.lore
    served = (known.chat for known in runtime.store.chats.all() if known.standing == "served")
    if not (chat := page.chat() or next(served, None)):
        return page.render("lore/state.html", chat=None)
    books, rules = books_of(runtime, chat), runtime.config.settings.chats.get(chat.key)
    names = lore.tables.outlines.get(chat.key, {})
    tables = [await asyncio.to_thread(lore.tables.read, chat, name) for name in names]
    return page.render(
        "lore/state.html",
        chat=chat,
        books=books,
        modes=MODES,
        mode=rules.lore_mode if rules and "lore_mode" in rules.model_fields_set else "",
        variables=json.dumps(lore.variables(chat, books), ensure_ascii=False, indent=2),
        tables=[(table, table_text(table)) for table in tables],
    )


@router.post("/variables")
async def save_variables(page: Page) -> Response:
    try:
        values = read_object(page.text("variables"), "变量")
    except UserError as error:
        return await state(page.reject(error, "variables"))
    await page.runtime.lore.save_variables(_chat(page), values, replace=True)
    return _saved(page, "变量已保存" if values else "变量已恢复初始值")


@router.post("/table")
async def save_table(page: Page) -> Response:
    tables, chat = page.runtime.lore.tables, _chat(page)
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
async def delete_table(page: Page) -> Response:
    await page.runtime.lore.tables.drop(_chat(page), page.text("table"))
    return _saved(page, "表格已删除")


def _chat(page: Visit) -> Chat:
    return Chat.parse(page.text("chat"))


def _saved(page: Visit, message: str) -> Response:
    return page.redirect(url("/webui/lore/state", chat=page.text("chat")), message)
