"""A group's recent messages, fetched from QQ when the owner asks."""

from collections.abc import Callable

from qunyou.agent.accounts import History
from qunyou.agent.feature import Host
from qunyou.agent.gate import Heard
from qunyou.chat.outgoing import SendError
from qunyou.chat.types import Chat, Line, Sender, UserError
from qunyou.features.memory import barred
from qunyou.features.memory.rows import MAX_TEXT_CHARS
from qunyou.features.memory.settings import MemorySettings

MOST_LINES = 1000
"""NapCat remembers about 5,000 ids, and each fetched row evicts that of a live message."""


class GroupHistory:
    def __init__(self, bot: Host[MemorySettings]) -> None:
        self._bot = bot
        self._off_since: dict[Chat, float] = {}
        self._off = bot.store.database.batch(barred.extend)
        bot.on_heard(self._note_if_off)

    def source(self, chat: Chat) -> History:
        """Raises `UserError` if the group's history cannot be had now."""
        bot = self._bot
        if not (chat.is_group and bot.store.chats.get(chat)) or chat.is_simulated:
            raise UserError("请选择机器人所在的群")
        if reason := bot.silence.unheard(chat):
            raise UserError(f"机器人现在不记录这个群：{reason}")
        transport = bot.accounts.transport(chat)
        if not (transport and (history := bot.accounts.connected[transport.account].history)):
            raise UserError("QQ 没有连接")
        if (chat, transport.account) in bot.store.bookmarks.gaps:
            raise UserError("QQ 刚连上，还在补取错过的消息，请稍后再试")
        return history

    async def fetch(self, chat: Chat, lines: list[Line], progress: Callable[[int], None]) -> str:
        """Fill `lines`, oldest first. If QQ failed on the way, say how."""
        database = self._bot.store.database
        off = await database.read_fresh(lambda c: barred.times_off(c, chat))
        try:
            async for page in self.source(chat)(chat, MOST_LINES):
                lines[:0] = [
                    Line(0, chat, m.time, m.user_id, m.name, m.text[:MAX_TEXT_CHARS], alias=m.alias)
                    for m in page
                    if not m.words.lstrip().startswith("/")
                    and not any(start <= m.time <= end for start, end in off)
                ]
                progress(len(lines))
        except SendError as error:
            return str(error)
        return ""

    def _note_if_off(self, heard: Heard, _: Sender) -> None:
        """What a group says while the bot is switched off there is not to be fetched later."""
        chat, time = heard.message.chat, heard.message.time
        if self._bot.config.settings.of(chat).enabled:
            self._off_since.pop(chat, None)
        elif chat.is_group and time and not chat.is_simulated:
            start = self._off_since[chat] = min(self._off_since.get(chat, time), time)
            self._off.add((chat.key, barred.EVERYONE, start, False, time))
