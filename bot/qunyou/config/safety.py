"""Settings that keep the account and the bill safe."""

import re
import unicodedata
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field

from qunyou.config.section import Section, split_words

ALIASES = {"闭嘴": "mute", "拉黑": "block", "撤回": "undo", "帮助": "help"}
MAX_BLOCKED_WORDS = 20_000

WebhookForm = Literal["auto", "json", "serverchan", "bark", "dingtalk", "feishu"]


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


def _check_blocked(words: tuple[str, ...]) -> tuple[str, ...]:
    for word in words:
        if pattern := pattern_of(word):
            import regex

            try:
                matches_empty = regex.compile(pattern).search("")
            except (regex.error, RecursionError) as error:
                raise ValueError(f"{word} 不是有效的正则表达式：{error}") from None
            if matches_empty:
                raise ValueError(f"{word} 连空白也能匹配，会屏蔽所有的话")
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


def _web_address(url: str) -> str:
    url = unicodedata.normalize("NFKC", url).strip()
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if url and not usable:
        raise ValueError("应该是 http:// 或 https:// 开头的完整网址")
    return url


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
        tuple[str, ...], BeforeValidator(_split_blocked), AfterValidator(_check_blocked)
    ] = Field(
        (),
        max_length=MAX_BLOCKED_WORDS,
        title="屏蔽词",
        description="每行一个词，或者 /正则/。含有它们的话不发送，也不记住。",
        json_schema_extra={"own_page": True},
    )
    command_aliases: Annotated[
        dict[str, str], BeforeValidator(_split_aliases), AfterValidator(_tidy_aliases)
    ] = Field(
        default_factory=ALIASES.copy,
        title="命令别名",
        description="比如“闭嘴=mute”让 /闭嘴 等同于 /agent.mute。",
        json_schema_extra={"own_page": True},
    )
    webhook_url: Annotated[str, AfterValidator(_web_address)] = Field(
        "",
        repr=False,
        title="掉线通知地址",
        description="QQ 掉线和恢复时各通知一次。支持 Server酱、Bark、钉钉、飞书和普通 JSON。",
        json_schema_extra={"secret": True},
    )
    webhook_form: WebhookForm = Field(
        "auto",
        title="通知格式",
        description="自己搭建的 Bark 等服务认不出来，需要在这里指定。",
        json_schema_extra={
            "labels": {
                "auto": "按地址判断",
                "json": "普通 JSON",
                "serverchan": "Server酱",
                "bark": "Bark",
                "dingtalk": "钉钉",
                "feishu": "飞书",
            }
        },
    )
    webhook_secret: str = Field(
        "",
        repr=False,
        title="加签密钥",
        description="钉钉或飞书的机器人开了“加签”才需要填。",
        json_schema_extra={"secret": True},
    )
    outage_grace: float = Field(
        15,
        ge=0,
        le=3600,
        title="掉线多久才通知（秒）",
        description="这段时间里自己恢复了就不通知，比如重启 NapCat。",
    )
    backup_limit_mb: int = Field(
        2048,
        ge=1,
        title="自动快照上限（MB）",
        description="升级和恢复前留下的快照超过这个大小就删掉最旧的；最新的一份总会保留。",
    )
