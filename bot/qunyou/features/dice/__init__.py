"""Dice, and drawing lots."""

import random
import re
import unicodedata

from qunyou import FunctionPlugin
from qunyou.agent.feature import Feature, Host
from qunyou.chat.types import UserError

MAX_DICE = 100
MAX_SIDES = 10_000
MAX_OPTIONS = 500
TERM = re.compile(r"([+-])(?:(\d{0,6})d(\d{1,6})|(\d{1,6}))")
FORTUNES = ("大吉", "中吉", "小吉", "吉", "末吉", "凶")
GUIDE = """
    有人要掷骰子、抽签或者随机选一个时，一定调用功能并照实转述，不要自己编结果。

    - 掷骰子：call(function="roll_dice", args={"dice": "2d6+3"})。
      2d6 是两颗六面骰，可以加减别的骰子或数字；不填就是一颗六面骰。一次最多 100 颗。
    - 抽签：call(function="draw_lots", args={"options": ["火锅", "烧烤"], "count": 1})。
      count 是抽几个，不会重复；不填 options 就是求一支运势签。
"""


def setup(bot: Host) -> None:
    plugin = FunctionPlugin("dice_lots", "掷骰子和抽签")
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

    bot.functions(plugin)


def roll(notation: str) -> str:
    plain = "".join(unicodedata.normalize("NFKC", notation).lower().split())
    signed = plain if plain.startswith(("+", "-")) else f"+{plain}"
    if "d" not in plain or len(plain) > 100 or TERM.sub("", signed):
        raise UserError("骰子要写成 2d6+3 这样：颗数 d 面数，后面可以加减")
    shown, total, left = "", 0, MAX_DICE
    for sign, count, sides, number in TERM.findall(signed):
        if number:
            values = [int(number)]
        else:
            dice = int(count or 1)
            if not (1 <= dice <= left and 1 <= int(sides) <= MAX_SIDES):
                raise UserError(f"一次可以掷 1 到 {MAX_DICE} 颗骰子，每颗 1 到 {MAX_SIDES} 面")
            left -= dice
            values = [random.randint(1, int(sides)) for _ in range(dice)]
        shown += sign + (number or str(values))
        total += sum(values) if sign == "+" else -sum(values)
    return f"{plain}：{shown.removeprefix('+')} = {total}"


FEATURE = Feature("dice", setup)
