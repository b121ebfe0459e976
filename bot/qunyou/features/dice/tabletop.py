"""What follows `.r` and `.ra`, and Call of Cthulhu 7th edition's levels of success."""

import random
import re
import unicodedata

from qunyou.chat.types import UserError
from qunyou.features.dice.notation import HOW, roll

MAX_CHARS = 150
MAX_TIMES = 10
TERM = r"\(* ?(?:\d*d(?:\d+|%)?(?:k[hl]?\d*)?|\d+)(?: ?\))*"
DICE = re.compile(rf"(?:{TERM}(?: ?[-+*x×] ?{TERM})*(?![a-z\d]))?", re.IGNORECASE)
CHECK = re.compile(r"([^\d+-]*?) ?(\d{1,3})(?: ?([^\d+*/.-]\D*))?")
DIFFICULTIES = {"困难": 2, "极难": 5}


def throw(name: str, typed: str) -> str:
    """`3d6+2 力量`; `3#d20` is three throws, and a die without sides has 100."""
    plain = _plain(typed)
    repeated = re.match(r"(\d+) ?# ?", plain)
    times, plain = (int(repeated[1]), plain[repeated.end() :]) if repeated else (1, plain)
    if not 1 <= times <= MAX_TIMES:
        raise UserError(f"一次可以连掷 1 到 {MAX_TIMES} 回骰子")
    dice = found[0] if (found := DICE.match(plain)) else ""
    reason = plain[len(dice) :].strip()
    # Taking an unknown operator for the reason would give a wrong total without a word.
    if re.match(r"[-+*×/÷()!<>=^.#]" if dice else r"(?i)[-+*(\d]|d\d", reason):
        raise UserError(HOW)
    notation = re.sub(r"(?i)d(?![\d%])", "d100", dice or "1d100")
    head = f"{name} 掷 {reason}" if reason else f"{name} 掷"
    return (" " if times == 1 else "\n").join([head, *(roll(notation) for _ in range(times))])


def check(name: str, typed: str) -> str:
    """`侦查 60`, or `困难侦查 60` where only a hard success will do."""
    if not (found := CHECK.fullmatch(_plain(typed))):
        raise UserError("检定要写上技能值，如 .ra 侦查 60")
    skill, value = " ".join(filter(None, (found[1], found[3]))), int(found[2])
    rolled = random.randint(1, 100)
    outcome = level(rolled, value, DIFFICULTIES.get(skill[:2], 1))
    return f"{name} 的{skill}检定：D100={rolled}/{value} {outcome}"


def level(rolled: int, skill: int, divisor: int = 1) -> str:
    """By the rulebook, without house rules. A fumble depends on what had to be rolled."""
    needed = skill // divisor
    if rolled == 1:
        return "大成功"
    if rolled >= (96 if needed < 50 else 100):
        return "大失败"
    if rolled > needed:
        return "失败"
    return "极难成功" if rolled <= skill // 5 else "困难成功" if rolled <= skill // 2 else "成功"


def _plain(typed: str) -> str:
    if len(typed) > MAX_CHARS:
        raise UserError(f"太长了，骰子和理由一共最多 {MAX_CHARS} 个字")
    return " ".join(unicodedata.normalize("NFKC", typed).split())
