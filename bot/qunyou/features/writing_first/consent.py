"""The ways in which people allow the bot to write first, and stop it."""

import re

from qunyou.agent.commands import Command, Order
from qunyou.agent.context import RunContext
from qunyou.agent.feature import Host
from qunyou.agent.gate import Heard
from qunyou.chat.types import Access, Chat, Sender, UserError
from qunyou.features.writing_first.settings import FirstSettings
from qunyou.features.writing_first.writer import Writer
from qunyou.tools.plugin import Builtins

STOP = re.compile("(?:别|不要|不用|不许|不准)再?主动来?(?:找|联系|私聊|给)我")
"""These words stop it even when the model is down. Any others are the model's to understand."""
SWITCH = {"on": True, "开": True, "off": False, "关": False}
OFF_HERE = "主人没有在这里开启主动开口"


def decide(
    bot: Host[FirstSettings], writer: Writer, chat: Chat, sender: Sender, allowed: bool
) -> str:
    if allowed and not bot.config.settings.of(chat).write_first:
        raise UserError(OFF_HERE)
    if chat.is_group and sender.access < Access.ADMIN:
        if allowed:
            raise UserError("想让我主动找你，要在私聊里告诉我")
        writer.leave_alone(chat, sender.id)
        return "好，不会主动找你，也不拿你说的话起话头。"
    writer.allow(chat, allowed)
    if chat.is_group:
        return "好，群里冷清时我可能起个话头。" if allowed else "好，不在这个群主动开口了。"
    if allowed:
        return "好，想起你的事我可能会来找你。说“别主动找我”就会停。"
    return "好，不会再主动找你。"


def offer_consent(bot: Host[FirstSettings], writer: Writer) -> None:
    functions = Builtins()

    def where(chat: Chat) -> str:
        if not bot.config.settings.of(chat).write_first:
            return OFF_HERE
        return "只在私聊里用" if chat.is_group else ""

    @functions.function(rare=True, where=where)
    async def allow_writing_first(ctx: RunContext, allow: bool) -> str:
        """对方明说可以或不要你主动找他时调用"""
        if not ctx.line:
            raise UserError("这只能由对方当场决定")
        return decide(bot, writer, ctx.chat, ctx.sender, allow)

    async def command(order: Order) -> str:
        if (allowed := SWITCH.get(order.argument.strip().lower())) is None:
            raise UserError("发 /agent.first on 允许我主动开口，发 /agent.first off 停止")
        return decide(bot, writer, order.chat, order.sender, allowed)

    def hear(heard: Heard, sender: Sender) -> None:
        message = heard.message
        if STOP.search(message.words) and (heard.address or heard.naming):
            writer.leave_alone(message.chat, sender.id)

    bot.functions(functions)
    summary = "允许或停止我主动找你"
    bot.command(Command("first", summary, command, usage="on|off", always=True, is_wish=True))
    bot.on_heard(hear)
