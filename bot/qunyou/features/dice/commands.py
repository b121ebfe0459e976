"""`/r`, `/ra` and `/rh`, and their spellings with a dot where the chat has turned those on."""

import re

from pydantic import Field

from qunyou import Context
from qunyou.agent.feature import Host
from qunyou.chat.outgoing import Text
from qunyou.chat.types import Chat, UserError
from qunyou.config.section import Section
from qunyou.config.settings import Settings
from qunyou.features.dice.tabletop import check, throw
from qunyou.tools.plugin import Builtins, Spelling


class DiceRules(Section):
    """功能"""

    dice_dot_commands: bool = Field(
        False,
        title="点号骰子命令",
        description="也回应 .r、.ra、.rh。群里已经有骰子机器人就别开；/r 这样的写法总是能用。",
    )


class DiceSettings(DiceRules, Settings):
    pass


def add_commands(bot: Host[DiceSettings], plugin: Builtins) -> None:
    def dotted(name: str) -> Spelling:
        """Players leave out the space: `.r3d6`, `.rd20`, `.ra侦查60`. `.random` is none of ours."""
        pattern = re.compile(rf"(?i)([.。．/／]){name}(?=$|[^a-z]|d(?:kh?|kl)?(?![a-z]))")

        def arguments(chat: Chat, words: str) -> str | None:
            if not (found := pattern.match(words)):
                return None
            allowed = found[1] in "/／" or bot.config.settings.of(chat).dice_dot_commands
            return words[found.end() :] if allowed else None

        return arguments

    @plugin.command("r", spelling=dotted("r"))
    async def roll_openly(ctx: Context, dice: str = "") -> str:
        """掷骰子，如 /r 3d6+2 力量、/r 4d6kh3

        dice: 骰子 理由
        """
        return throw(ctx.sender.name, dice)

    @plugin.command("ra", aliases=["rc"], spelling=dotted("r[ac]"))
    async def check_skill(ctx: Context, skill: str) -> str:
        """克苏鲁的呼唤第七版检定，如 /ra 侦查 60

        skill: 技能 数值
        """
        return check(ctx.sender.name, skill)

    @plugin.command("rh", spelling=dotted("rh"))
    async def roll_hidden(ctx: Context, dice: str = "") -> str:
        """暗骰，结果私聊给你

        dice: 骰子 理由
        """
        chat, result = ctx.chat, throw(ctx.sender.name, dice)
        if not chat.is_group:
            return result
        if chat.is_simulated:
            return f"（在 QQ 里，这条只会私聊给你）{result}"
        private, known = Chat("private", ctx.sender.id, chat.platform), bot.store.chats.get(chat)
        if bot.silence.unheard(private):
            raise UserError("我不能私聊你，这次暗骰不算")
        title, account = (known.title, known.account) if known else ("", "")
        with bot.accounts.answering(private, account):
            told = await bot.outbox.notify(private, Text(f"群 {title or chat.id} 的暗骰：{result}"))
        if not told:
            raise UserError("没能私聊你，这次暗骰不算。请先加我好友")
        return f"{ctx.sender.name} 掷了一次暗骰"
