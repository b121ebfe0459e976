"""What the form of a line says about whom it is for. What it means is for the judge to say."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

Naming = Literal["call", "likely", "possible"]

NOTHING_SAID = re.compile(r"(?:[\W_]|[哈嘿呵嘻]|hh+|233+|666+)*+", re.IGNORECASE)
SURE_COMMAND = re.compile(r"[/／][^\W\d][^\s/]*(?:\s|$)")
COMMAND = re.compile(r"[/／!！#][^\W\d_]|[.。$][A-Za-z]")


class _Patterns(NamedTuple):
    name: re.Pattern[str]
    call: re.Pattern[str]
    likely: re.Pattern[str]


def naming(words: str, names: tuple[str, ...]) -> Naming | None:
    """How the line holds one of the names, if it does.

    It is a `call` when punctuation sets the name off, as in 小月，来, or the line opens with the
    name and "you". A name that merely opens or ends a clause is `likely` one, but 小月讲个笑话
    and 小月饼好吃吗 look the same.
    """
    patterns = _patterns(names)
    if not patterns.name.search(words):
        return None
    if patterns.call.search(words):
        return "call"
    return "likely" if patterns.likely.search(words) else "possible"


def is_only_name(words: str, names: Sequence[str]) -> bool:
    return words.strip(" @,，!！~～").casefold() in (name.casefold() for name in names)


def says_nothing(words: str) -> bool:
    """Laughter or a mere picture. It spares a redo or a call on joining in, and nothing else."""
    asks = "?" in words or "？" in words
    return len(words) < 30 and not asks and bool(NOTHING_SAID.fullmatch(words))


def is_command(words: str, *, named: bool) -> bool:
    """Another bot's command. In a line that names this bot, only the unmistakable form counts."""
    return bool((SURE_COMMAND if named else COMMAND).match(words))


@lru_cache(maxsize=1024)
def _patterns(names: tuple[str, ...]) -> _Patterns:
    name = rf"(?<![a-z0-9])(?:{'|'.join(map(re.escape, names))})(?![a-z0-9])"
    # A space sets a word off only in a script that does not otherwise use spaces.
    pause = r"[,，!！~～]|:\s|[?？]*$|(?<=[^\x00-\x7f])\s+[^\x00-\x7f]"
    call = (
        rf"^(?:{name}){{1,3}}(?:{pause}|[你您](?!们))|^@{name}(?:\s|$)"
        rf"|[。!！?？\n] ?{name}[,，]|[,，] ?{name}[?？!！~～]*$"
    )
    likely = rf"(?:^|\W){name}|{name}(?:$|\W|[你您])"
    return _Patterns(*(re.compile(pattern, re.I) for pattern in (name, call, likely)))
