"""The timing gate. Code settles what is certain, in both directions; the rest is for the judge."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple

from qunyou.agent.addressing import Naming, is_command, is_only_name, naming, says_nothing
from qunyou.agent.chat_state import ChatState
from qunyou.agent.intake import Incoming
from qunyou.agent.turn import Cue, Trigger
from qunyou.chat.types import Line
from qunyou.config.settings import Settings

PRIVATE = "私聊"
LATE = "错过的私聊，晚些补答"

DROPPED = "，但随后被打断了："
NOT_CALLED = "没有人叫它"
TAKEN_UP = (
    *(PRIVATE, LATE, "@ 了它", "回复了它", "叫了它", "提问的人又补充"),
    *("提到了它的名字", "它正在参与对话", "也许可以插话"),
)
"""How the reason begins for each line that is not skipped."""


class Verdict(NamedTuple):
    """`wait` gives a bare call time for its question, `add` joins the run under way, and
    `doubt` goes to the judge."""

    action: Literal["run", "wait", "add", "doubt", "skip"]
    reason: str
    cue: Cue = "call"


@dataclass(slots=True)
class Heard:
    message: Incoming
    quoted: Line | None
    names: tuple[str, ...]
    """What the bot answers to here."""
    naming: Naming | None = field(init=False)

    def __post_init__(self) -> None:
        self.naming = naming(self.message.words, self.names)

    @property
    def address(self) -> str:
        """How it certainly addresses the bot, if it does."""
        message = self.message
        if not message.chat.is_group:
            return PRIVATE
        if message.to_me:
            return "@ 了它"
        if self.quoted and self.quoted.bot:
            return "回复了它"
        # Said to someone else, the name alone may be the answer to their question.
        answers = self.is_for_others and is_only_name(message.words, self.names)
        return "叫了它的名字" if self.naming == "call" and not answers else ""

    @property
    def is_for_others(self) -> bool:
        quoted, message = self.quoted, self.message
        return bool(message.mentions or (quoted and quoted.user_id != message.user_id))


def decide(heard: Heard, state: ChatState | None, settings: Settings) -> Verdict:
    message, address = heard.message, heard.address
    if message.late and message.chat.is_group:
        return Verdict("skip", "是积压的旧消息")
    if message.user_id in settings.ignored_users:
        return Verdict("skip", "这个人在忽略名单里")
    if message.foreign or is_command(message.words, named=bool(address or heard.naming)):
        return Verdict("skip", "是别的机器人或插件的命令")
    if message.invites:
        return Verdict("skip", "是邀请入群的卡片")
    asking = bool(state and state.turn and _asks(state.turn.triggers, message))
    if address:
        if asking:
            return Verdict("add", f"{address}，并入正在写的回答")
        is_bare = message.bare or is_only_name(message.words, heard.names)
        if is_bare and message.chat.is_group and message.quote is None and not message.media:
            return Verdict("wait", f"{address}，先等一等下文")
        return Verdict("run", LATE if message.late else address)
    if heard.is_for_others and not heard.naming:
        return Verdict("skip", "是对别人说的")
    if state and _asks(state.asked, message):
        return Verdict("run", "叫了它之后接着说", "likely")
    if asking and (message.media or not says_nothing(message.words)):
        return Verdict("add", "提问的人又补充了一句", "likely")
    return _in_doubt(heard, state, settings)


def _in_doubt(heard: Heard, state: ChatState | None, settings: Settings) -> Verdict:
    talking = bool(state and (state.turn or state.conversation.is_open(settings)))
    awaited = bool(state and talking and heard.message.user_id in state.conversation.awaited)
    cue: Cue = "likely" if awaited or heard.naming in ("call", "likely") else "possible"
    if heard.naming:
        return Verdict("doubt", "提到了它的名字", cue)
    if talking:
        return Verdict("doubt", "它正在参与对话", cue)
    if reason := why_not_join(state, settings):
        return Verdict("skip", reason)
    if says_nothing(heard.message.words):
        return Verdict("skip", "没有需要回答的内容")
    return Verdict("doubt", "也许可以插话", "chatter")


def why_not_join(state: ChatState | None, settings: Settings) -> str:
    if not settings.proactive_chat:
        return NOT_CALLED
    if settings.is_quiet(datetime.now(settings.zone)):
        return "现在是安静时段"
    if not state:
        return ""
    now, most = time.time(), settings.proactive_max_per_hour
    if now - state.spoke_at < settings.proactive_cooldown:
        return "刚说过话，插话还在冷却"
    if most and len(state.joined) >= most and now - state.joined[-most] < 3600:
        return "这个小时插话的次数用完了"
    return "" if state.joining_ration.due <= time.monotonic() else "刚判断过要不要插话"


def _asks(triggers: Sequence[Trigger], message: Incoming) -> bool:
    return any(
        t.sender.id == message.user_id and t.account in ("", message.account) for t in triggers
    )
