"""An emoji on a line, or a poke, in place of a message."""

import re
import unicodedata

from qunyou.agent.context import RunContext
from qunyou.agent.feature import Host
from qunyou.chat.faces import FACES
from qunyou.chat.outgoing import Gesture, SendFailedError
from qunyou.chat.types import Chat, UserError
from qunyou.features.group.settings import GroupSettings
from qunyou.tools.plugin import Builtins

FACE_IDS = {name.casefold(): number for number, name in FACES.items()}


def declare(bot: Host[GroupSettings], plugin: Builtins) -> None:
    def off(chat: Chat) -> str:
        return "" if bot.config.settings.of(chat).gestures else "主人没有在这里打开它"

    def off_or_private(chat: Chat) -> str:
        return off(chat) if chat.is_group else "只能在群里用"

    @plugin.function(rare=True, effect="speak", onebot=True, where=off_or_private)
    async def react(ctx: RunContext, emoji: str, number: int = 0) -> str:
        """给消息贴个表情来代替说话，如 赞、笑哭、捂脸；不填编号是对方那条"""
        line = ctx.turn.line(number) if number else ctx.line
        if not line or not (ctx.chat.is_simulated or re.fullmatch(r"-?\d+", line.alias)):
            raise UserError("没有这条消息可以贴表情，请给出编号")
        name = emoji.strip(" []/\ufe0f")
        code = FACE_IDS.get(name.casefold())
        if len(name) == 1 and unicodedata.category(name) == "So":
            code = ord(name)
        if code is None:
            raise UserError(f"没有叫“{name[:20]}”的表情。可以用的有：{' '.join(FACES.values())}")
        return await _send(ctx, Gesture(f"[表情：{name}]", alias=line.alias, emoji=code))

    @plugin.function(rare=True, effect="speak", onebot=True, where=off)
    async def poke_back(ctx: RunContext) -> str:
        """戳一戳对方来代替说话"""
        if not ctx.line:
            raise UserError("没有人找你，不要戳别人")
        return await _send(ctx, Gesture("[戳一戳]", ctx.sender.id))


async def _send(ctx: RunContext, gesture: Gesture) -> str:
    """If QQ refuses it, the asker is still owed an answer."""
    turn, owed = ctx.turn, ctx.turn.owes
    try:
        await ctx.send_parts([gesture])
    except SendFailedError as error:
        turn.said.pop()
        turn.owes = owed
        raise UserError(f"没有成功（{error}），请改用文字") from error
    return "已发出"
