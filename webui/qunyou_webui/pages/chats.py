"""会话: each group and private chat, its lines and its own settings."""

from typing import NamedTuple

from fastapi import APIRouter, Response

from qunyou.agent.runtime import Runtime
from qunyou.chat.types import Chat, Line, UserError
from qunyou.config.settings import rules_of
from qunyou.tools.availability import CORE_FUNCTIONS
from qunyou_webui.forms import Setting, generic_keys, save_settings, settings_form
from qunyou_webui.page import Nav, Page, Visit, url

router = APIRouter(prefix="/chats")
NAV = Nav("会话", "/webui/chats", "users", 12)
PAGE_SIZE = 50


class ChatRow(NamedTuple):
    chat: Chat
    latest: Line | None
    obstacle: str


def list_chats(runtime: Runtime, search: str = "") -> list[Chat]:
    """Chats that were seen or configured: groups first, and the latest to join first."""
    known = sorted(runtime.store.chats.all(), key=lambda chat: -chat.created)
    titles = {chat.chat: chat.title for chat in known}
    chats = dict.fromkeys((*titles, *map(Chat.parse, runtime.config.settings.chats)))
    word = search.strip().casefold()
    found = [c for c in chats if word in f"{c.key} {titles.get(c, '')}".casefold()]
    return sorted(found, key=lambda chat: (chat.is_simulated, not chat.is_group))


def describe(runtime: Runtime, chat: Chat) -> ChatRow:
    latest = runtime.store.lines.recent(chat, 1)
    return ChatRow(chat, latest[0] if latest else None, runtime.silence.why(chat))


def choices_for(runtime: Runtime, chat: Chat) -> dict[str, dict[str, str]]:
    """For each setting that names something of the owner's: {value: label}."""
    functions = runtime.tools.catalog.functions.values()
    folders = runtime.personas.folders
    return {
        **{key: {name: name for name in folder.names()} for key, folder in folders.items()},
        **{key: options(chat) for key, options in runtime.hooks.choices.items()},
        "chat_functions_disable": {
            **{f.name: f.name for f in functions if not f.plugin and f.name not in CORE_FUNCTIONS},
            **{name: f"插件 {name}" for name in runtime.tools.catalog.plugins},
        },
    }


def chosen(page: Visit) -> Chat:
    if not (chat := page.chat()):
        raise UserError("请先在“会话”里选一个群或私聊")
    return chat


def groups(page: Visit, chat: Chat) -> dict[str, list[Setting]]:
    choices = choices_for(page.runtime, chat)
    keys = generic_keys(rules_of(page.config.settings), also=choices)
    return {title: settings_form(page, names, chat, choices) for title, names in keys.items()}


@router.get("")
async def show_chats(page: Page, q: str = "", p: int = 1) -> Response:
    found, p = list_chats(page.runtime, q), max(p, 1)
    rows = [describe(page.runtime, c) for c in found[(p - 1) * PAGE_SIZE : p * PAGE_SIZE]]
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
