"""Dice as tabletop players write them: 3d6+2, 4d6kh3, (2d6+6)*5."""

import random
import re
import unicodedata
from collections import deque

from qunyou.chat.types import UserError

MAX_DICE = 100
MAX_SIDES = 10_000
MAX_CHARS = 100
TOKEN = re.compile(r"(\d{0,6})d(\d{1,6})(?:k([hl]?)(\d{0,6}))?|\d{1,6}|[-+*()]")
HOW = "骰子要写成 2d6+3 这样：颗数 d 面数，可以加、减、乘；4d6kh3 留最大的三颗，kl 留最小的"


def roll(notation: str) -> str:
    """`3d6+2：[4, 1, 6]+2 = 13`. Dice that are not kept are shown after 舍."""
    plain = "".join(unicodedata.normalize("NFKC", notation).lower().split())
    plain = re.sub("[x×]", "*", plain).replace("d%", "d100")
    tokens = deque(TOKEN.finditer(plain[:MAX_CHARS]))
    if "d" not in plain or "".join(token[0] for token in tokens) != plain:
        raise UserError(HOW)
    total = (throw := _Throw(tokens)).sum()
    if tokens:
        raise UserError(HOW)
    return f"{plain}：{throw.shown.removeprefix('+')} = {total}"


class _Throw:
    def __init__(self, tokens: deque[re.Match[str]]) -> None:
        self._tokens, self._left = tokens, MAX_DICE
        self.shown = ""

    def sum(self) -> int:
        total, sign = 0, self._take("+", "-") or "+"
        while sign:
            total += self._product() * (1 if sign == "+" else -1)
            sign = self._take("+", "-")
        return total

    def _product(self) -> int:
        value = self._factor()
        while self._take("*"):
            value *= self._factor()
        return value

    def _factor(self) -> int:
        if self._take("("):
            value = self.sum()
            if self._take(")"):
                return value
        elif self._tokens and (token := self._tokens.popleft())[0] not in "+-*)":
            if token[2]:
                return self._dice(int(token[1] or 1), int(token[2]), token[3], token[4])
            self.shown += token[0]
            return int(token[0])
        raise UserError(HOW)

    def _dice(self, count: int, sides: int, end: str | None, keep: str | None) -> int:
        if not (1 <= count <= self._left and 1 <= sides <= MAX_SIDES):
            raise UserError(f"一次可以掷 1 到 {MAX_DICE} 颗骰子，每颗 1 到 {MAX_SIDES} 面")
        if not 1 <= (kept := count if keep is None else int(keep or 1)) <= count:
            raise UserError(f"{count} 颗骰子里只能留 1 到 {count} 颗")
        self._left -= count
        values = [random.randint(1, sides) for _ in range(count)]
        if kept < count:
            values.sort(reverse=end != "l")
        dropped = f" 舍 {', '.join(map(str, values[kept:]))}" if kept < count else ""
        self.shown += f"[{', '.join(map(str, values[:kept]))}{dropped}]"
        return sum(values[:kept])

    def _take(self, *signs: str) -> str:
        sign = self._tokens.popleft()[0] if self._tokens and self._tokens[0][0] in signs else ""
        self.shown += sign
        return sign
