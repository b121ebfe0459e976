"""Each part of running a group is off until the owner switches it on."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from qunyou.config.safety import check_patterns
from qunyou.config.section import Section, split_words
from qunyou.config.settings import Settings

LONGEST_MUTE_MINUTES = 30 * 24 * 60

Penalty = Literal["off", "warn", "recall", "mute", "recall_mute"]
PENALTIES = {
    "off": "不管",
    "warn": "警告",
    "recall": "警告并撤回",
    "mute": "警告并禁言",
    "recall_mute": "警告、撤回并禁言",
}
NOTIFIED = {"off": "不管", "owner": "私聊告诉主人", "group": "告诉主人，也发到群里"}


def _split_lines(value: Any) -> Any:
    """An answer may hold commas."""
    return split_words(value.splitlines() if isinstance(value, str) else value)


def _choice(title: str, description: str, labels: dict[str, Any]) -> Any:
    return Field("off", title=title, description=description, json_schema_extra={"labels": labels})


class GroupRules(Section):
    """群管理"""

    welcome: str = Field(
        "",
        max_length=1000,
        title="欢迎语",
        description="对新成员说的话，{name} 会变成 @；一起进群的只欢迎一次。留空表示不欢迎。",
        json_schema_extra={"multiline": True},
    )
    group_admin: bool = Field(
        False,
        title="替管理员办事",
        description="管理员可以让它禁言、撤回、设精华、踢人。机器人自己也要是管理员。",
    )
    join_requests: Literal["off", "owner", "group"] = _choice(
        "入群申请", "发到群里的话，所有群友都看得到申请人的回答。机器人要是管理员。", NOTIFIED
    )
    join_answers: Annotated[
        tuple[str, ...], BeforeValidator(_split_lines), AfterValidator(check_patterns)
    ] = Field(
        (),
        max_length=100,
        title="自动同意的回答",
        description="每行一个完整的回答，或者 /正则/。对不上的不会被拒绝。",
    )
    flood_penalty: Penalty = _choice("刷屏时", "不调用模型，也不管管理员。", PENALTIES)
    flood_lines: int = Field(
        8, ge=2, le=50, title="刷屏的条数", description="一个人连发这么多条，算刷屏。"
    )
    flood_seconds: int = Field(
        10, ge=1, le=600, title="刷屏的秒数", description="这些消息要发在这么多秒之内。"
    )
    blocked_word_penalty: Penalty = _choice("说屏蔽词时", "用的是“安全”页的屏蔽词。", PENALTIES)
    penalty_minutes: int = Field(
        10,
        ge=1,
        le=LONGEST_MUTE_MINUTES,
        title="违规禁言（分钟）",
        description="因为刷屏或屏蔽词而禁言多久。",
    )
    gestures: bool = Field(
        False, title="贴表情和戳一戳", description="它可以不说话，只给消息贴个表情，或者戳回去。"
    )


class GroupSettings(GroupRules, Settings):
    pass
