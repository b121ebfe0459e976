"""Hearing voice messages, and `send_voice`. Each part is loaded when it is first needed."""

from __future__ import annotations

from collections.abc import Awaitable
from functools import cached_property
from typing import TYPE_CHECKING

from qunyou.agent.context import RunContext
from qunyou.agent.feature import Feature, Host
from qunyou.agent.turn import Turn
from qunyou.chat.types import Chat, Line
from qunyou.features import vision
from qunyou.features.voice.settings import VoiceRules, VoiceSettings, voices_in
from qunyou.tools.plugin import Builtins

if TYPE_CHECKING:
    from qunyou.features.voice.hearing import Hearing
    from qunyou.features.voice.speaking import Speaking

NO_WAY = "未配置语音合成模型，也没有给角色选 QQ 的声音（“模型 → 语音”）"


class VoiceService:
    def __init__(self, bot: Host[VoiceSettings]) -> None:
        self._bot, self.models, self.personas = bot, bot.models, bot.personas
        self.spoken, self.heard = b"", ""
        """The owner's latest trial of each model."""

    @cached_property
    def hearing(self) -> Hearing:
        from qunyou.features.voice.hearing import Hearing

        return Hearing(self._bot)

    @cached_property
    def speaking(self) -> Speaking:
        from qunyou.features.voice.speaking import Speaking

        return Speaking(self._bot)


def setup(bot: Host[VoiceSettings]) -> VoiceService:
    builtins, voice = Builtins(), VoiceService(bot)

    def needs(_: object) -> str | None:
        chosen = any(voices.qq for voices in bot.config.settings.voices.values())
        return None if chosen or bot.models.has("speech") else NO_WAY

    def where(chat: Chat) -> str | None:
        if bot.models.has("speech") or (chat.is_group and voices_in(bot, chat).qq):
            return None
        return NO_WAY if chat.is_group else "QQ 的声音只能在群里用，私聊需要语音合成模型"

    @builtins.function(rare=True, effect="speak", needs=needs, where=where, onebot=True)
    async def send_voice(ctx: RunContext, text: str) -> str:
        """把 text 念成语音发出，对方想听你说话时用"""
        return await voice.speaking.say(ctx, text)

    async def hear(turn: Turn) -> None:
        lines = (*turn.scene.history, *turn.scene.quoted.values())
        if any(media.kind == "voice" for line in lines for media in line.media):
            await voice.hearing.prepare(turn)

    def overhear(line: Line) -> Awaitable[str] | None:
        settings = bot.config.settings.of(line.chat)
        wanted = line.chat.is_group and settings.voice_hear and settings.voice_hear_all
        return voice.hearing.overhear(line) if wanted else None

    bot.on_turn(hear)
    bot.find_words_with(overhear)
    bot.functions(builtins)
    return voice


FEATURE = Feature(
    "voice",
    setup,
    settings=VoiceSettings,
    rules=VoiceRules,
    pages=(f"{__name__}.pages",),
    needs=(vision.FEATURE,),
)
