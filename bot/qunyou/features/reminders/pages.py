"""提醒和任务: every reminder that has yet to fire, and every scheduled task."""

import time

from fastapi import APIRouter, Response

from qunyou.agent.trash import KEPT
from qunyou.chat.types import UserError
from qunyou.features.reminders.reminders import Reminders
from qunyou.features.reminders.rows import ENDED, Reminder
from qunyou_webui.page import Id, Nav, Page, Visit

PAGE_SIZE = 50

router = APIRouter(prefix="/reminders")
NAV = Nav("提醒和任务", "/webui/reminders", "bell", 41)


@router.get("")
async def show(page: Page[Reminders], p: int = 1) -> Response:
    chat, p = page.chat(), max(p, 1)
    found = await page.service.rows.all(chat)
    rows = [(r, _warning(page.service, r)) for r in found[(p - 1) * PAGE_SIZE : p * PAGE_SIZE]]
    return page.render(
        "reminders/list.html", rows=rows, chat=chat, p=p, total=len(found), ended=ENDED
    )


@router.get("/new")
async def show_new(page: Page[Reminders]) -> Response:
    return page.render("reminders/new.html", chat=page.chat())


@router.post("/new")
async def add(page: Page[Reminders]) -> Response:
    try:
        if not (chat := page.chat()) or chat not in page.served():
            raise UserError("请选一个会话")
        task = await page.service.add_task(chat, page.text("when"), page.text("text"))
    except UserError as error:
        return await show_new(page.reject(error))
    return _saved(page, task.id, "已经有同样的任务" if task.paused or task.runs else "已添加")


@router.get("/{number:int}")
async def show_task(page: Page[Reminders], number: Id) -> Response:
    if not (task := page.service.rows.get(number)) or not task.is_task:
        return page.redirect(NAV.href, "这个任务已经删除了", "warn")
    when = task.repeat or f"{page.service.moment(task.due):%Y-%m-%d %H:%M}"
    warning = _warning(page.service, task)
    return page.render("reminders/task.html", task=task, when=when, warning=warning, ended=ENDED)


@router.post("/{number:int}")
async def edit(page: Page[Reminders], number: Id) -> Response:
    task = page.service.editing.task(number)
    when, text = (page.text(name) if page.changed(name) else None for name in ("when", "text"))
    try:
        await page.service.editing.edit(task, when, text)
    except UserError as error:
        return await show_task(page.reject(error), number)
    return _saved(page, number, "已保存")


@router.post("/{number:int}/switch")
async def switch(page: Page[Reminders], number: Id) -> Response:
    await page.service.editing.switch(page.service.editing.task(number), page.flag())
    return page.back("已开启" if page.flag() else "已暂停")


@router.post("/{number:int}/run")
async def run(page: Page[Reminders], number: Id) -> Response:
    page.service.tasks.run_now(page.service.editing.task(number))
    return page.back("开始执行了")


@router.post("/{number:int}/cancel")
async def cancel(page: Page[Reminders], number: Id) -> Response:
    if not (found := page.service.rows.get(number)) or not await page.service.editing.delete(found):
        return page.back("它已经发出，或者已经取消了", "warn")
    await page.service.tasks.stop(found)
    if found.is_task:
        return page.redirect(NAV.href, f"已删除，{KEPT}")
    return page.back("已取消")


def _saved(page: Visit[Reminders], number: int, done: str) -> Response:
    when = page.service.when(page.service.editing.task(number))
    return page.redirect(f"{NAV.href}/{number}", f"{done}：{when}")


def _warning(reminders: Reminders, reminder: Reminder) -> str:
    if reminder.paused:
        return ""
    if bar := reminders.bar(reminder):
        return f"不会{'执行' if reminder.is_task else '提醒'}：{bar}"
    if reminder.due <= time.time() and (obstacle := reminders.obstacle(reminder)):
        return f"等待{'执行' if reminder.is_task else '补发'}：{obstacle}"
    return reminders.caution(reminder)
