"""Settings for when and how the bot speaks."""

import re
import unicodedata
from datetime import datetime
from typing import Annotated
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, Field

from qunyou.chat.identity import Chat
from qunyou.config.section import GroupIds, Ids, Section, Words


def _hours(text: str) -> str:
    plain = unicodedata.normalize("NFKC", text).replace(" ", "")
    if not plain:
        return ""
    clock = r"([01]?\d|2[0-4])(?::([0-5]\d))?点?"
    if not (found := re.fullmatch(rf"{clock}[-~–—到至]+{clock}", plain)):
        raise ValueError("应该写成 23:00-07:00 这样")
    return "{:02}:{:02}-{:02}:{:02}".format(*(int(part or 0) for part in found.groups()))


def _zone(name: str) -> str:
    name = name.strip()
    for spelling in (name, name.title(), name.upper()):
        try:
            return ZoneInfo(spelling).key
        except (ZoneInfoNotFoundError, ValueError, OSError):
            continue
    raise ValueError("不是已知的时区，例如 Asia/Shanghai")


class TalkRules(Section):
    """发言"""

    enabled: bool = Field(True, title="启用", description="关闭后不回答，也不保存消息。")
    proactive_chat: bool = Field(False, title="主动插话", description="没人叫它时也可能接话。")
    proactive_max_per_hour: int = Field(
        3, ge=0, title="每小时最多插话", description="每个群分别计算；0 表示不限。"
    )
    proactive_cooldown: float = Field(
        300, ge=0, title="插话间隔（秒）", description="说过话之后，至少隔这么久才主动插话。"
    )
    quiet_hours: Annotated[str, AfterValidator(_hours)] = Field(
        "", title="安静时段", description="例如 23:00-07:00。这段时间只在被叫到时才说话。"
    )
    ignored_users: Ids = Field(
        (), title="忽略的成员", description="不理会这些 QQ 号，比如群里别的机器人。"
    )
    planner_note: str = Field(
        "",
        max_length=2000,
        title="给机器人的叮嘱",
        description="每次都会写进提示词，比如这个群的话题和忌讳。",
        json_schema_extra={"multiline": True},
    )
    reply_length: int = Field(
        0, ge=0, title="回复长度（字）", description="要求回复不超过这么多字；0 表示不作要求。"
    )
    max_history: int = Field(
        30, ge=1, le=1000, title="上下文条数", description="提示词里至少带上这么多条最近的消息。"
    )

    def is_quiet(self, now: datetime) -> bool:
        if not self.quiet_hours:
            return False
        start, end = self.quiet_hours.split("-")
        clock = f"{now:%H:%M}"
        return start <= clock < end if start <= end else clock >= start or clock < end


class TalkSettings(Section):
    """基本"""

    nicknames: Words = Field(
        (), title="机器人的名字", description="第一个是正式的名字；群友用其中任何一个都能叫它。"
    )
    owners: Ids = Field((), title="主人的 QQ 号", description="可以使用所有命令，也会收到告警。")
    timezone: Annotated[str, AfterValidator(_zone)] = Field(
        "Asia/Shanghai", title="时区", description="“昨天”“明早八点”和每日额度都按它计算。"
    )
    agent_chat_whitelist: GroupIds = Field(
        (), title="群白名单", description="留空表示所有群；名单外的群不回答，也不保存。"
    )
    max_thinking_times: int = Field(
        20, ge=1, le=100, title="最多思考步数", description="一次回答里最多问模型几次。"
    )
    max_sends_per_run: int = Field(
        5, ge=1, title="一次最多发言", description="一次回答里最多发言几次。"
    )
    run_timeout: float = Field(
        180, gt=0, title="回答时限（秒）", description="一次回答超过这么久就停下。"
    )
    reply_inter_message_delay: float = Field(
        0.4, ge=0, le=60, title="消息间隔（秒）", description="两条消息至少隔这么久；0 表示不等。"
    )
    bare_mention_wait: float = Field(
        4, ge=0, le=60, title="等待下文（秒）", description="只 @ 了它却没说事时，等这么久。"
    )
    private_wait: float = Field(
        3,
        ge=0,
        le=10,
        title="私聊等待（秒）",
        description="等对方把话说完再一起回答；对方正在输入时最多等 10 秒。消息间隔为 0 时不等。",
    )
    follow_up_window: float = Field(
        120,
        ge=0,
        title="接话时间（秒）",
        description="它说过话之后的这段时间里，谁都不用 @ 它，由判断模型看是不是在跟它说。",
    )
    follow_up_lines: int = Field(
        8, ge=0, title="接话条数", description="它说过话之后，群里又聊了这么多条，就不再接话。"
    )
    run_retention: int = Field(
        20000, ge=100, title="保留运行记录（条）", description="超过这个数就删掉最旧的。"
    )

    def wait_in(self, chat: Chat) -> float:
        """How long a question waits there for the rest of its thought."""
        paced = self.reply_inter_message_delay and not (chat.is_group or chat.is_simulated)
        return self.private_wait if paced else 0

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)
