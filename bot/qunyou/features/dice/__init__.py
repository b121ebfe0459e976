"""Dice, and drawing lots."""

import random

from qunyou.agent.feature import Feature, Host
from qunyou.chat.types import UserError
from qunyou.features.dice.commands import DiceRules, DiceSettings, add_commands
from qunyou.features.dice.notation import roll
from qunyou.tools.plugin import Builtins

MAX_OPTIONS = 500
FORTUNES = ("大吉", "中吉", "小吉", "吉", "末吉", "凶")
GUIDE = """
    有人要掷骰子、抽签或者随机选一个时，一定调用功能并照实转述，不要自己编结果。

    - 掷骰子：call(function="roll_dice", args={"dice": "2d6+3"})。
      2d6 是两颗六面骰，可以加减别的骰子或数字；不填就是一颗六面骰。一次最多 100 颗。
    - 抽签：call(function="draw_lots", args={"options": ["火锅", "烧烤"], "count": 1})。
      count 是抽几个，不会重复；不填 options 就是求一支运势签。
"""


def setup(bot: Host[DiceSettings]) -> None:
    plugin = Builtins("dice_lots", "掷骰子和抽签")
    plugin.skill("骰子与抽签", GUIDE, description="怎么掷骰子、抽签、随机选一个")

    @plugin.function(rare=True)
    async def roll_dice(dice: str = "1d6") -> str:
        """掷骰子，如 2d6+3"""
        return roll(dice)

    @plugin.function(rare=True)
    async def draw_lots(options: list[str] | None = None, count: int = 1) -> str:
        """抽签，不填则求运势"""
        pool = list(dict.fromkeys(options or FORTUNES))
        if not 1 <= count <= len(pool) <= MAX_OPTIONS:
            raise UserError(f"count 要在 1 和候选数（{len(pool)}）之间，候选最多 {MAX_OPTIONS} 个")
        return f"抽中：{'、'.join(random.sample(pool, count))}"

    add_commands(bot, plugin)
    bot.functions(plugin)


FEATURE = Feature("dice", setup, settings=DiceSettings, rules=DiceRules)
