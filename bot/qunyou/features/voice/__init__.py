"""Hearing voice messages, and `send_voice`."""

from dataclasses import dataclass

from qunyou.agent.context import RunContext
from qunyou.agent.feature import Feature, Host
from qunyou.features import vision
from qunyou.features.voice.hearing import Hearing
from qunyou.features.voice.settings import VoiceRules, VoiceSettings
from qunyou.features.voice.speaking import Speaking
from qunyou.llm.models import Models
from qunyou.prompt.personas import Personas
from qunyou.tools.plugin import Builtins


@dataclass
class VoiceService:
    models: Models
    personas: Personas
    speaking: Speaking
    spoken: bytes = b""
    """The owner's latest trial of the speech model."""
    heard: str = ""
    """And that of the transcribing model."""


def setup(bot: Host[VoiceSettings]) -> VoiceService:
    builtins, hearing, speaking = Builtins(), Hearing(bot), Speaking(bot)

    @builtins.function(
        rare=True, effect="speak", needs=speaking.needs, where=speaking.where, onebot=True
    )
    async def send_voice(ctx: RunContext, text: str) -> str:
        """把 text 念成语音发出，对方想听你说话时用"""
        return await speaking.say(ctx, text)

    bot.on_turn(hearing.prepare)
    bot.find_words_with(hearing.overhear)
    bot.functions(builtins)
    return VoiceService(bot.models, bot.personas, speaking)


FEATURE = Feature(
    "voice",
    setup,
    settings=VoiceSettings,
    rules=VoiceRules,
    pages=(f"{__name__}.pages",),
    needs=(vision.FEATURE,),
)
