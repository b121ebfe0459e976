"""会话: each group and private chat, its lines and its own settings."""

from fastapi import APIRouter, Response

from qunyou.chat.errors import UserError
from qunyou.chat.identity import Chat
from qunyou.config.settings import rules_of
from qunyou_webui import chat_list as chats
from qunyou_webui.forms import Setting, generic_keys, save_settings, settings_form
from qunyou_webui.page import Nav, Page, Visit, url

router = APIRouter(prefix="/chats")
NAV = Nav("会话", "/webui/chats", "users", 12)
PAGE_SIZE = 50


def chosen(page: Visit) -> Chat:
    if not (chat := page.chat()):
        raise UserError("请先在“会话”里选一个群或私聊")
    return chat


def groups(page: Visit, chat: Chat) -> dict[str, list[Setting]]:
    choices = chats.choices(page.runtime, chat)
    keys = generic_keys(rules_of(page.config.settings), also=choices)
    return {title: settings_form(page, names, chat, choices) for title, names in keys.items()}


@router.get("")
async def show_chats(page: Page, q: str = "", p: int = 1) -> Response:
    found, p = chats.list_chats(page.runtime, q), max(p, 1)
    rows = [chats.describe(page.runtime, c) for c in found[(p - 1) * PAGE_SIZE : p * PAGE_SIZE]]
    return page.render("chats/list.html", rows=rows, p=p, total=len(found))


@router.post("/switch")
async def switch(page: Page, key: str) -> Response:
    if key not in ("enabled", "proactive_chat"):
        raise UserError(f"没有 {key} 这个开关")
    page.runtime.config.update({key: page.flag()}, chat := chosen(page))
    if key == "enabled" and not page.flag():
        page.runtime.agent.interrupt(chat)
    return page.back("已保存")


@router.get("/lines")
async def show_lines(page: Page, before: float | None = None) -> Response:
    chat = chosen(page)
    found = await page.runtime.store.lines.page(chat, PAGE_SIZE + 1, before)
    lines = found[:PAGE_SIZE]
    return page.render(
        "chats/lines.html",
        chat=chat,
        obstacle=page.runtime.silence.why(chat),
        lines=lines[::-1],
        before=lines[-1].position if found[PAGE_SIZE:] else None,
    )


@router.get("/rules")
async def show_rules(page: Page) -> Response:
    chat = chosen(page)
    obstacle = page.runtime.silence.why(chat)
    return page.render("chats/rules.html", chat=chat, obstacle=obstacle, groups=groups(page, chat))


@router.post("/rules")
async def save_rules(page: Page) -> Response:
    chat = chosen(page)
    try:
        save_settings(page, [one for form in groups(page, chat).values() for one in form], chat)
    except UserError as error:
        return await show_rules(page.reject(error))
    return page.redirect(url("/webui/chats/rules", chat=chat), "已保存，现在就生效")
