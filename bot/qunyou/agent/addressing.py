"""What the words of a line say about whom it is for."""

import re
from collections.abc import Sequence
from functools import lru_cache

AFTER_A_CALL = (
    "你|您|在吗|在不|在么|在嘛|帮|请|麻烦|快|来|给|教|告诉|能不能|能否|可以|可不可以|我|咱|出来|"
    "早|晚安|晚上好|午安|说说|说句|说个|讲|查|看看|看下|看一下|推荐|提醒|记住|总结|啊|呀|酱|hi|hello|"
    r"在干|好\W*$|[^\W的]{1,2}一下|[写唱画算发做想选编][一个首句张段篇]"
)
BEFORE_A_CALL = "呢|吗|吧|啊|呀|么|嘛|谢谢|多谢|你好|早安|晚安|早上好|晚上好|再见|问问|问下"
QUESTION = re.compile(r"[?？]|[吗呢么]\W*$|什么|怎么|咋|啥|多少|哪|几点|是不是|有没有")
TURNING_BACK = re.compile(
    r"[你您](?!们)|^(?:那|还有|再|继续|不对|可是|但是|为什么|为啥)|[?？吗呢]\W*$"
)
NOTHING_SAID = re.compile(
    r"(?:[\W_]|[哈嘿呵嘻嗯哦噢喔啊草艹6w]|好的|好滴|好嘞|好吧|收到|谢谢|多谢|感谢|谢啦|谢了|懂了|"
    r"明白了?|知道了|了解|确实|笑死|ok|okay|thx|thanks|hh|233)*+",
    re.IGNORECASE,
)


def calls_name(words: str, names: tuple[str, ...]) -> bool:
    """Whether a name is used to call, as in 小月你好, and not merely spelt, as in 小月饼."""
    anywhere, call, opening = _patterns(names)
    if not anywhere.search(words):
        return False
    return bool(call.search(words) or (opening.match(words) and QUESTION.search(words)))


def is_only_name(words: str, names: Sequence[str]) -> bool:
    return words.strip(" @,，!！~～").casefold() in (name.casefold() for name in names)


def says_nothing(words: str) -> bool:
    """Laughter, thanks or a mere picture: nothing that asks for an answer."""
    asks = "?" in words or "？" in words
    return len(words) < 30 and not asks and bool(NOTHING_SAID.fullmatch(words))


def turns_back(words: str) -> bool:
    """Whether it could take up an exchange again after others have spoken."""
    return bool(TURNING_BACK.search(words))


def is_command(words: str, *, addressed: bool) -> bool:
    """Another bot's command. Said to this bot, only the unmistakable form counts."""
    pattern = r"[/／][^\W\d][^\s/]*(?:\s|$)" if addressed else r"[/／!！#.。$][^\W_]"
    return bool(re.match(pattern, words))


@lru_cache(maxsize=64)
def _patterns(names: tuple[str, ...]) -> tuple[re.Pattern[str], re.Pattern[str], re.Pattern[str]]:
    name = rf"(?<![a-z0-9])(?:{'|'.join(map(re.escape, names))})(?![a-z0-9]|们)"
    call = (
        rf"(?:^|[\s,，。!！?？~～]){name}(?:$|[^\w、]|{AFTER_A_CALL})"
        rf"|(?:{BEFORE_A_CALL}){name}\W*$|@{name}"
    )
    return re.compile(name, re.I), re.compile(call, re.I), re.compile(name + "(?!的)", re.I)
