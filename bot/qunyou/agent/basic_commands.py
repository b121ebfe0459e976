"""Help, status, reload, and switching a chat on, off or back to its start."""

import time
from contextlib import suppress
from functools import partial
from itertools import accumulate

from qunyou.agent.bubbles import pages
from qunyou.agent.commands import Command, Order
from qunyou.agent.runtime import Runtime
from qunyou.chat.outgoing import Forward, Said, SendFailedError, Text
from qunyou.chat.types import Access, Chat, UserError

HELP_CHARS = 1300


async def show_help(runtime: Runtime, order: Order) -> str:
    aliases = runtime.router.aliases(order.chat)

    def describe(command: Command) -> str:
        others = "、".join(f"/{alias}" for alias, name in aliases.items() if name == command.name)
        form = f"/agent.{command.name} {command.usage}".strip()
        return f"{form}：{command.help}" + (f"（也可以 {others}）" if others else "")

    commands = sorted(runtime.router.commands.values(), key=lambda command: command.access)
    offered = (c for c in commands if c.where(order.chat) and c.listed(order))
    usable = [describe(c) for c in offered if c.allows(order.chat, order.sender)]
    if runtime.hooks.plugins:
        usable += runtime.hooks.plugins.usages(order.chat, order.sender)
    found = [line for line in usable if order.argument.strip().lower() in line.lower()] or usable
    shown = found[: sum(size <= HELP_CHARS for size in accumulate(len(x) + 1 for x in found))]
    if left := len(found) - len(shown):
        shown.append(f"……还有 {left} 条，发 /agent.help 关键词 来查")
    return "\n".join(["@我或叫我的名字就能聊天。你能用的命令：", *shown])


async def show_status(runtime: Runtime, order: Order) -> str:
    """Models, spending across chats and alerts are for the owner's private chat alone."""
    chat = order.chat
    settings, spent = runtime.config.settings.of(chat), runtime.models.ledger.today(chat)
    hours, minutes = divmod(int(time.time() - runtime.started) // 60, 60)
    lines = [
        f"状态：{runtime.silence.why(chat) or '正常'}，已运行 {hours} 小时 {minutes} 分",
        f"主动插话：{'开' if settings.proactive_chat else '关'}",
        f"这里今天：调用模型 {spent.calls} 次，{spent.tokens} token",
    ]
    if order.sender.access == Access.OWNER and not chat.is_group:
        total = runtime.models.ledger.today()
        lines += [
            f"全部今天：{total.calls} 次，{total.tokens} token，{total.yuan:.2f} 元",
            f"模型：{runtime.models.name('think') or '未配置'}",
            *(f"注意：{alert.text}" for alert in runtime.alerts.active.values()),
        ]
    return "\n".join(lines)


async def reload_all(runtime: Runtime, order: Order) -> str:
    try:
        changes = await runtime.reload()
    except UserError as error:
        return f"重载失败，出错的部分仍用原来的配置：\n{error}"
    return "\n".join(["已重载：", *changes]) if changes else "已重载，没有变化"


async def switch_on(runtime: Runtime, order: Order) -> str:
    if not runtime.config.settings.of(order.chat).enabled:
        runtime.config.update({"enabled": True}, order.chat)
    for kind in ("mute", "ban", "ban_all"):
        runtime.silence.mutes.set(order.chat, kind, 0)
    return "已开启"


async def switch_off(runtime: Runtime, order: Order) -> str:
    runtime.config.update({"enabled": False}, order.chat)
    runtime.agent.interrupt(order.chat)
    return "已关闭：不再回答，也不再保存这里的消息。发 /agent.on 重新开启"


async def reset(runtime: Runtime, order: Order) -> str:
    await runtime.agent.reset(order.chat)
    greetings = [said for hook in runtime.hooks.reset if (said := await hook(order.chat))]
    for greeting in greetings:
        await _greet(runtime, order.chat, greeting)
    return "" if greetings else "上下文已重置，长期记忆还在"


async def _greet(runtime: Runtime, chat: Chat, greeting: Said) -> None:
    (text, written), transport = greeting, runtime.accounts.transport(chat)
    if len(opening := pages(text)) > 1 and transport and transport.onebot:
        with suppress(SendFailedError):
            await runtime.outbox.send(chat, [Forward(tuple(opening))], written=written)
            return
    for page in opening:
        await runtime.outbox.send(chat, [Text(page)], written=written)
        written = written and ""


def commands(runtime: Runtime) -> list[Command]:
    return [
        Command("help", "列出命令", partial(show_help, runtime)),
        Command("status", "查看状态", partial(show_status, runtime)),
        Command("on", "在这里开启", partial(switch_on, runtime), Access.ADMIN),
        Command("off", "在这里关闭", partial(switch_off, runtime), Access.ADMIN),
        Command("reset", "清空上下文", partial(reset, runtime), Access.ADMIN, own_chat=True),
        Command("reload", "重新读取配置、技能和插件", partial(reload_all, runtime), Access.OWNER),
    ]
