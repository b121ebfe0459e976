"""Hearing and speaking: the switches, the daily counts, and each character's voice."""

from pydantic import Field

from qunyou.agent.feature import Host
from qunyou.chat.types import Chat
from qunyou.config.section import Section
from qunyou.config.settings import Settings


class Voices(Section):
    """How one character sounds."""

    qq: str = Field("", max_length=200)
    """The id of one of QQ's own voices."""
    model: str = Field("", max_length=200)
    """The speech model's name for a voice."""


class VoiceRules(Section):
    """语音"""

    voice_hear: bool = Field(
        True, title="听语音", description="把私聊里的、引用给它的语音转成文字，再回答。"
    )
    voice_hear_all: bool = Field(
        False,
        title="转写群里的所有语音",
        description="语音也能被搜到、被总结，在语音里叫它也会应。QQ 转不了的会发给语音识别模型。",
    )
    voice_hear_daily: int = Field(
        300,
        ge=0,
        title="每天最多识别（条）",
        description="每个会话交给语音识别模型的条数；QQ 自己转的不算。0 表示不限。",
    )
    voice_daily_per_member: int = Field(
        10,
        ge=0,
        title="每人每天最多点几条语音",
        description="用完后改发文字；主人不受限。0 表示不限。",
    )
    voice_daily_per_chat: int = Field(
        50, ge=0, title="每个会话每天最多发几条语音", description="用完后改发文字。0 表示不限。"
    )


class VoiceSettings(VoiceRules, Settings):
    voices: dict[str, Voices] = Field(default_factory=dict)
    """By the name of a card."""


NONE = Voices()


def voices_in(bot: Host[VoiceSettings], chat: Chat) -> Voices:
    if not (voices := (settings := bot.config.settings).voices):
        return NONE
    return voices.get(bot.personas.cards.find(settings.of(chat).card) or "", NONE)
