"""This feature's part of each card on 功能插件: commands, schedules, settings and errors."""

from dataclasses import dataclass
from typing import NamedTuple

from fastapi import APIRouter, Response

from qunyou.chat.types import Chat, UserError
from qunyou.config.section import InvalidSettingsError
from qunyou.features.plugins.arguments import summary, usage
from qunyou.features.plugins.faults import Fault
from qunyou.features.plugins.form import form_of, typed_values
from qunyou.features.plugins.plugins import Plugins
from qunyou.tools.plugin import Handler, first_line
from qunyou_webui.forms import Setting
from qunyou_webui.page import Page
from qunyou_webui.stale_forms import draw_rejected
from qunyou_webui.switches import PLUGIN_OFF

EVENTS = {
    "message": "每条消息",
    "member_joined": "有人进群",
    "member_left": "有人退群",
    "poke": "被戳一戳",
}

router = APIRouter(prefix="/agent/plugins")


class Row(NamedTuple):
    kind: str
    title: str
    description: str
    access: str = "member"
    command: str = ""
    on: bool = True
    taken_by: str = ""
    due: float | None = None


@dataclass
class Card:
    template = "plugins/card.html"
    rows: list[Row]
    scheduled_in: list[str] | None
    """The chats' keys; None if it has no schedule."""
    form: list[Setting]
    problems: list[str]
    ready: bool
    faults: list[Fault]


def card(plugins: Plugins, name: str) -> Card:
    bundle, saved = plugins.index.plugins[name], plugins.saved
    scheduled = name in plugins.index.schedules
    chats = [chat.key for chat in plugins.schedules.chats(name)] if scheduled else None
    rows = [_row(plugins, handler) for handler in bundle.handlers]
    if not bundle.settings:
        return Card(rows, chats, [], [], True, plugins.faults.of(name))
    form, filled = form_of(saved, name), saved.filled(name)
    labels = {setting.key: setting.info.title for setting in form}
    problems = [
        plugins.scrub(name, f"{labels.get(f'{name}.{field}', '')} {cause}".strip())
        for field, cause in filled.problems.items()
    ]
    return Card(rows, chats, form, problems, bool(filled.settings), plugins.faults.of(name))


PLUGIN_CARD = card


def _row(plugins: Plugins, handler: Handler) -> Row:
    function = handler.function
    description = first_line(function.signature.description) or function.name
    if handler.trigger == "schedule":
        return Row("定时", handler.when, description, due=plugins.schedules.next_due(handler))
    if handler.trigger != "command":
        return Row("事件", EVENTS[handler.trigger], description)
    on, access = plugins.bot.tools.availability().command_on(handler), function.access.name.lower()
    name, taken_by = handler.names[0], plugins.taken_by(handler)
    return Row("命令", usage(handler), summary(handler), access, name, on, taken_by)


@router.post("/commands/switch")
async def switch_command(page: Page[Plugins]) -> Response:
    plugins, name = page.service, page.text("name")
    if not any(command.names[0] == name for command in plugins.index.of["command"]):
        raise UserError(f"没有命令 /{name}")
    if not plugins.bot.tools.availability().plugin_on(page.text("plugin")):
        raise UserError(PLUGIN_OFF)
    entry = {"function_calling_disable": [f"/{name}"]}
    page.config.amend(add=None if page.flag() else entry, remove=entry)
    return page.back(f"已{'打开' if page.flag() else '关闭'}命令 /{name}")


@router.post("/schedules")
async def choose_chats(page: Page[Plugins]) -> Response:
    plugins, name = page.service, page.text("plugin")
    if name not in plugins.index.schedules:
        raise UserError(f"插件 {name} 没有定时任务，或者没有加载")
    before, wanted = set(plugins.schedules.chats(name)), set(map(Chat.parse, page.texts("chats")))
    for chat in sorted(before ^ wanted):
        plugins.schedules.switch(name, chat, chat in wanted)
    await plugins.schedules.follow(plugins.index)
    return page.back(f"已保存，{name} 的定时任务会在 {len(wanted)} 个会话里运行")


@router.post("/settings")
async def save_settings(page: Page[Plugins]) -> Response:
    plugins, name = page.service, page.text("plugin")
    try:
        if typed := typed_values(page, plugins.saved, name):
            plugins.saved.save(name, typed)
    except InvalidSettingsError as error:
        for field, cause in error.problems.items():
            page.reject(plugins.scrub(name, cause), field and f"{name}.{field}")
        return await draw_rejected(page)
    if not plugins.saved.filled(name).settings:
        return page.back("已保存，但还没有设置好，插件暂时用不了", "warn")
    return page.back("已保存，现在就生效")
