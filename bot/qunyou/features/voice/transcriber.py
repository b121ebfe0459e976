"""One voice message's words: from QQ if it can tell them, else from the model."""

import asyncio
import base64
import contextlib
from collections.abc import AsyncGenerator
from typing import Any

from qunyou.agent.daily_count import DailyCount
from qunyou.agent.feature import Host
from qunyou.agent.intake import account_of
from qunyou.chat.outgoing import SendError, Transport
from qunyou.chat.types import Line, Media, Sender, UserError
from qunyou.features.vision.download import Downloader
from qunyou.features.voice import audio, calls
from qunyou.features.voice.settings import VoiceSettings
from qunyou.llm.types import ModelError

BUILT_IN = ("fetch_ptt_text", "voice_msg_to_text")
"""NapCat's and LLOneBot's. A client refuses the other's at once, and Lagrange both."""
QQ_SECONDS = 15
ALERT = "voice hearing"
UNABLE = (
    "有一条语音没能听到：QQ 客户端没有把它转成文字。"
    "可以升级 NapCat 或 LLOneBot，或者在“模型”页添加语音识别模型。"
)


class Transcriber:
    def __init__(self, bot: Host[VoiceSettings]) -> None:
        self._bot = bot
        self._downloader = Downloader(bot.http)
        self._count = DailyCount(bot.config, bot.store, "hearing", "语音识别")

    async def words(self, line: Line, media: Media, *, background: bool) -> str:
        """Raises `UserError`. A `ModelError`'s words are for the owner alone."""
        bot, chat = self._bot, line.chat
        link = bot.accounts.connected.get(account_of(line))
        if not (transport := link.transport if link else bot.accounts.transport(chat)):
            raise UserError("QQ 没有连接")
        if words := await _from_qq(transport, line.alias.partition("@")[0]):
            bot.alerts.clear(ALERT)
            return words
        if not bot.models.has("transcribe"):
            if not chat.is_simulated:
                bot.alerts.report(
                    ALERT, UNABLE, tell=False, lasts=lambda: not bot.models.has("transcribe")
                )
            raise UserError("QQ 没有把它转成文字，也没有语音识别模型")
        data, speaker = await self._sound(transport, media), Sender(line.user_id, line.name)
        self._count.take(chat, speaker, per_chat=bot.config.settings.of(chat).voice_hear_daily)
        try:
            words = await calls.transcribe(bot.models, data, chat, background=background)
        except ModelError:
            self._count.give_back(chat, speaker)
            raise
        if not words.strip():
            raise UserError("里面没有听得清的话")
        return words

    async def _sound(self, transport: Transport, media: Media) -> bytes:
        """The client's WAV is best, since it reads AMR too. A path is one on its own machine."""
        converted = await ask(transport, "get_record", file=media.ref, out_format="wav")
        if isinstance(converted, dict) and isinstance(text := converted.get("base64"), str):
            with contextlib.suppress(ValueError):
                if data := base64.b64decode(text):
                    return data

        async def links() -> AsyncGenerator[str, None]:
            yield media.url

        return await self._downloader.first_of(links(), "语音", audio.MAX_BYTES, QQ_SECONDS)


async def ask(transport: Transport, action: str, seconds: float = QQ_SECONDS, **params: Any) -> Any:
    """None if the client lacks the action, refuses it or says nothing."""
    with contextlib.suppress(SendError, TimeoutError):
        async with asyncio.timeout(seconds):
            return await transport.call(action, **params)
    return None


async def _from_qq(transport: Transport, alias: str) -> str:
    for action in BUILT_IN if alias.removeprefix("-").isdecimal() else ():
        found = await ask(transport, action, message_id=int(alias))
        if isinstance(found, dict) and isinstance(text := found.get("text"), str):
            return text.strip()
    return ""
