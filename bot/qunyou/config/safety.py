"""Settings that keep the account and the bill safe."""

import re
import unicodedata
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from qunyou.config.section import Section, own_page, split_words

ALIASES = {"闭嘴": "mute", "拉黑": "block", "撤回": "undo", "帮助": "help", "日报": "report"}
MAX_BLOCKED_WORDS = 20_000


def pattern_of(word: str) -> str | None:
    """What stands between the slashes, if this blocked word is a `/pattern/`."""
    found = re.fullmatch(r"[/／](.+)[/／]i?", word)
    return found[1] if found else None


def _split_blocked(value: Any) -> Any:
    """Like other lists of words, except that a pattern keeps its commas."""
    if isinstance(value, str):
        value = [word for line in value.splitlines() for word in _words_on(line.strip())]
    return split_words(value if not isinstance(value, float) else [value])


def _words_on(line: str) -> list[str]:
    item = r"\s*([/／].+?[/／]i?(?=\s*(?:[,，、;；]|$))|[^,，、;；]+)"
    return re.findall(item, line)


def check_patterns(words: tuple[str, ...]) -> tuple[str, ...]:
    for word in words:
        if pattern := pattern_of(word):
            import regex

            try:
                matches_empty = regex.compile(pattern).search("")
            except (regex.error, RecursionError) as error:
                raise ValueError(f"{word} 不是有效的正则表达式：{error}") from None
            if matches_empty:
                raise ValueError(f"{word} 连空白也能匹配，所有的话都会命中")
    return tuple(dict.fromkeys(words))


def _split_aliases(value: Any) -> Any:
    """Text with `alias=command` on each line."""
    if not isinstance(value, str):
        return value
    aliases = {}
    for line in split_words(unicodedata.normalize("NFKC", value)):
        alias, _, aliases[alias] = re.sub("[:→]", "=", line).partition("=")
    return aliases


def _tidy_aliases(aliases: dict[str, str]) -> dict[str, str]:
    """Both sides lose their slash, and the command its `agent.`."""
    tidy = {}
    for pair in aliases.items():
        alias, command = (unicodedata.normalize("NFKC", s).strip().lstrip("/") for s in pair)
        if len(alias.split()) != 1 or not command:
            raise ValueError(f"“{pair[0]}”写得不对：应该像 闭嘴=mute 这样，别名里不能有空格")
        tidy[alias.lower()] = command.lower().removeprefix("agent.")
    return tidy


class Limits(Section):
    """额度"""

    user_replies_per_minute: int = Field(
        6, ge=0, title="每人每分钟回复", description="0 表示不限，同时关闭机器人互聊保护。"
    )
    user_replies_per_day: int = Field(
        100, ge=0, title="每人每天回复", description="0 表示不限；主人不受限制。"
    )
    chat_sends_per_minute: int = Field(
        20, ge=0, title="每个会话每分钟发送", description="0 表示不限。"
    )
    account_sends_per_second: float = Field(
        5, ge=0, title="每个账号每秒发送", description="发得太快容易被风控；0 表示不限。"
    )
    daily_tokens: int = Field(
        5_000_000, ge=0, title="每日 token 上限", description="命中缓存的按一成计；0 表示不限。"
    )
    daily_yuan: float = Field(
        0, ge=0, title="每日花费上限（元）", description="需要先给模型填上价格；0 表示不限。"
    )


class SafetySettings(Section):
    """安全"""

    limits: Limits = Field(default_factory=Limits, title="额度")
    new_chats: Literal["serve", "ask"] = Field(
        "serve",
        title="陌生的群和私聊",
        description="等待批准的会话不回答，也不保存消息。",
        json_schema_extra={"labels": {"serve": "直接服务", "ask": "等主人批准"}},
    )
    blocked_words: Annotated[
        tuple[str, ...], BeforeValidator(_split_blocked), AfterValidator(check_patterns)
    ] = Field(
        (),
        max_length=MAX_BLOCKED_WORDS,
        title="屏蔽词",
        description="每行一个词，或者 /正则/。含有它们的话不发送，也不记住。",
        json_schema_extra=own_page("safety/words"),
    )
    command_aliases: Annotated[
        dict[str, str], BeforeValidator(_split_aliases), AfterValidator(_tidy_aliases)
    ] = Field(
        default_factory=ALIASES.copy,
        title="命令别名",
        description="比如“闭嘴=mute”让 /闭嘴 等同于 /agent.mute。",
        json_schema_extra=own_page("safety/commands"),
    )
