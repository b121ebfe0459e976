"""The timing gate: whether a line is worth a model call, decided in code wherever it can be."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from qunyou.agent.addressing import calls_name, is_command, is_only_name, says_nothing, turns_back
from qunyou.agent.incoming import Incoming
from qunyou.agent.room import Room
from qunyou.agent.turn import Trigger
from qunyou.chat.line import Line
from qunyou.config.settings import Settings

STALE_SECONDS = 180


class Verdict(NamedTuple):
    """`wait` gives a bare call time for its question, `add` joins the run under way, and
    `doubt` goes to the judge."""

    action: Literal["run", "wait", "add", "doubt", "skip"]
    reason: str


@dataclass(slots=True)
class Heard:
    message: Incoming
    quoted: Line | None
    names: tuple[str, ...]
    """What the bot answers to here."""

    @property
    def address(self) -> str:
        """How it addresses the bot, if it does."""
        message = self.message
        if not message.chat.is_group:
            return "私聊"
        if message.to_me:
            return "@ 了它"
        if self.quoted and self.quoted.bot:
            return "回复了它"
        return (
            "叫了它的名字" if not message.mentions and calls_name(message.words, self.names) else ""
        )


def is_stale(message: Incoming) -> bool:
    return 0 < message.time < time.time() - STALE_SECONDS


def decide(heard: Heard, address: str, room: Room | None, settings: Settings) -> Verdict:
    message = heard.message
    if is_stale(message):
        return Verdict("skip", "是积压的旧消息")
    if message.user_id in settings.ignored_users:
        return Verdict("skip", "这个人在忽略名单里")
    if message.foreign or is_command(message.words, addressed=bool(address)):
        return Verdict("skip", "是别的机器人或插件的命令")
    asking = bool(room and room.turn and _asks(room.turn.triggers, message.user_id))
    if address:
        if asking:
            return Verdict("add", f"{address}，并入正在写的回答")
        is_bare = message.bare or is_only_name(message.words, heard.names)
        if is_bare and message.chat.is_group and message.quote is None and not message.media:
            return Verdict("wait", f"{address}，先等一等下文")
        return Verdict("run", address)
    if message.mentions or (heard.quoted and heard.quoted.user_id != message.user_id):
        return Verdict("skip", "是对别人说的")
    if room and _asks(room.asked, message.user_id):
        return Verdict("run", "叫了它之后接着说")
    if asking and (message.media or not says_nothing(message.words)):
        return Verdict("add", "提问的人又补充了一句")
    return _in_doubt(message, room, settings)


def _in_doubt(message: Incoming, room: Room | None, settings: Settings) -> Verdict:
    follows_up = (
        room
        and room.follows_up(message.user_id, settings.follow_up_window)
        and (not room.answered[message.user_id].interrupted or turns_back(message.words))
    )
    if not follows_up and not settings.proactive_chat:
        return Verdict("skip", "没有人叫它")
    if says_nothing(message.words):
        return Verdict("skip", "没有需要回答的内容")
    if settings.is_quiet(datetime.now(settings.zone)):
        return Verdict("skip", "现在是安静时段")
    if follows_up:
        return Verdict("doubt", "刚被回答的人还在说")
    if room and (reason := why_not_join(room, settings)):
        return Verdict("skip", reason)
    return Verdict("doubt", "也许可以插话")


def why_not_join(room: Room, settings: Settings) -> str:
    now, most = time.time(), settings.proactive_max_per_hour
    if not settings.proactive_chat:
        return "没有人叫它"
    if now - room.spoke_at < settings.proactive_cooldown:
        return "刚说过话，插话还在冷却"
    if most and len(room.joined) >= most and now - room.joined[-most] < 3600:
        return "这个小时插话的次数用完了"
    return "" if room.may_judge_joining() else "刚判断过要不要插话"


def _asks(triggers: Sequence[Trigger], user_id: str) -> bool:
    return any(trigger.sender.id == user_id for trigger in triggers)
