"""Saying something aloud: in one of QQ's own voices, else the model's, else as text."""

from qunyou.agent import speech
from qunyou.agent.bubbles import pages, split
from qunyou.agent.context import RunContext
from qunyou.agent.daily_count import DailyCount
from qunyou.agent.feature import Host
from qunyou.chat.outgoing import SendFailedError, Text, Voice
from qunyou.chat.types import Chat, UserError
from qunyou.features.voice import calls
from qunyou.features.voice.settings import VoiceSettings, voices_in
from qunyou.features.voice.transcriber import ask
from qunyou.llm.parsing import mappings
from qunyou.llm.types import ModelError

MAX_CHARS = 300
LIST_SECONDS = 3
ALERT = "voice speaking"


class Speaking:
    def __init__(self, bot: Host[VoiceSettings]) -> None:
        self._bot = bot
        self._count = DailyCount(bot.config, bot.store, "speaking", "语音")
        self._characters: dict[str, tuple[str, str]] = {}

    async def say(self, ctx: RunContext, text: str) -> str:
        if len(text := await ctx.rewrite(text)) > speech.MAX_SAID_CHARS:
            raise UserError(f"内容太长，一次最多 {speech.MAX_SAID_CHARS} 字")
        if not (text := "".join(split(text, whole=True))):
            raise UserError("没有可以发出的内容")
        if not ctx.claim(text):
            return "已发送"
        try:
            await self._counted(ctx, text)
        except (UserError, SendFailedError) as error:
            ctx.turn.trace.add("note", "没能发成语音，改发文字", text=str(error))
            for page in pages(text):
                await ctx.send_claimed([Text(page)])
            cause = "语音合成暂时用不了" if isinstance(error, ModelError) else error
            return f"{cause}。已改用文字发出，不要重复"
        return "已用语音发出，不要重复"

    async def characters(self) -> dict[str, tuple[str, str]]:
        """QQ's own voices as {id: (name, link to a sample)}. It lists them only for a group."""
        accounts, known = self._bot.accounts, self._bot.store.chats.all()
        groups = [k.chat for k in known if k.chat.is_group and k.chat.platform == "qq"]
        ways = [(g, way) for g in groups if g.id.isdecimal() and (way := accounts.transport(g))]
        for group, way in [] if self._characters else ways[-2:]:
            where = {"group_id": int(group.id), "chat_type": 1}
            for kind in mappings(await ask(way, "get_ai_characters", LIST_SECONDS, **where)):
                for one in mappings(kind.get("characters")):
                    name, link = str(one.get("character_name")), str(one.get("preview_url"))
                    self._characters[str(one.get("character_id"))] = name, link
        return self._characters

    async def _counted(self, ctx: RunContext, text: str) -> None:
        if len(text) > MAX_CHARS:
            raise UserError(f"一条语音最多 {MAX_CHARS} 字")
        limits = self._bot.settings_of(ctx.turn)
        member, chat = limits.voice_daily_per_member, limits.voice_daily_per_chat
        self._count.take(ctx.chat, ctx.sender, per_member=member, per_chat=chat)
        try:
            await self._aloud(ctx, text)
        except (UserError, SendFailedError) as error:
            self._count.give_back(ctx.chat, ctx.sender)
            self._report(ctx.chat, f"上一条语音没能发出，改发了文字：{error}")
            raise

    async def _aloud(self, ctx: RunContext, text: str) -> None:
        bot, voices, trouble = self._bot, voices_in(self._bot, ctx.chat), ""
        if voices.qq and ctx.chat.is_group:
            try:
                await ctx.send_claimed([Voice(text, character=voices.qq)])
                return self._report(ctx.chat, "")
            except SendFailedError as error:
                if not bot.models.has("speech"):
                    raise
                trouble = f"QQ 的声音用不了，上一条语音改用了语音合成模型：{error}"
        data = await calls.synthesise(bot.models, text, voices.model, ctx.chat)
        await ctx.send_claimed([Voice(text, data)])
        return self._report(ctx.chat, trouble)

    def _report(self, chat: Chat, trouble: str) -> None:
        """It lasts until a voice arrives, or the owner changes how it is made."""

        def ways() -> object:
            return voices_in(self._bot, chat), self._bot.models.able("speech")

        if chat.is_simulated:
            return
        then = ways()
        self._bot.alerts.clear(ALERT)
        if trouble:
            self._bot.alerts.report(ALERT, trouble, tell=False, lasts=lambda: ways() == then)
