"""Settings that keep the account and the bill safe."""

from typing import Literal

from pydantic import Field

from qunyou.config.section import Section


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
        "serve", title="陌生的群和私聊", description="serve：直接服务；ask：等主人批准。"
    )
    blocked_words: tuple[str, ...] = Field(
        (), title="屏蔽词", description="每行一个词，或者 /正则/。含有它们的话不发送，也不记住。"
    )
