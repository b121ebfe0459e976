"""One welcome for all who join at about the same time."""

import asyncio
import logging
import re

from qunyou.agent.feature import Host
from qunyou.agent.hooks import Notice
from qunyou.chat.outgoing import Mention, Part, SendError, Text
from qunyou.chat.types import Chat
from qunyou.features.group.settings import GroupSettings

log = logging.getLogger(__name__)

PAUSE_SECONDS, MOST_PAUSES = 2.0, 10
MAX_MENTIONS = 20
NAME = re.compile(r"@?[{｛]\s*name\s*[}｝] ?", re.IGNORECASE)
NEWCOMER = "新成员"
"""How an @ reads in history. A stranger's nickname must not become the bot's own words."""


class Welcome:
    def __init__(self, bot: Host[GroupSettings]) -> None:
        self._bot = bot
        self._new: dict[Chat, dict[str, None]] = {}

    async def noticed(self, notice: Notice) -> None:
        bot, chat, user_id = self._bot, notice.chat, notice.user_id
        settings = bot.config.settings.of(chat)
        if notice.kind == "left":
            self._new.get(chat, {}).pop(user_id, None)
        if notice.kind != "joined" or not settings.welcome.strip():
            return
        bots = (*bot.accounts.connected, *settings.ignored_users)
        if user_id not in bots and bot.silence.attends(chat, notice.account):
            if chat not in self._new:
                bot.store.chats.put(chat, account=notice.account)
                bot.jobs.start(self._greet(chat))
            self._new.setdefault(chat, {})[user_id] = None

    async def _greet(self, chat: Chat) -> None:
        for _ in range(MOST_PAUSES):
            before = len(self._new[chat])
            await asyncio.sleep(PAUSE_SECONDS)
            if len(self._new[chat]) == before and not self._bot.outbox.is_full(chat):
                break
        people, text = list(self._new.pop(chat)), self._bot.config.settings.of(chat).welcome.strip()
        if people and text:
            try:
                await self._bot.outbox.send(chat, _parts(text, people), opens=False)
            except SendError as error:
                log.info("没能在 %s 欢迎新成员：%s", chat, error)


def _parts(text: str, people: list[str]) -> list[Part]:
    named: list[Part] = [Mention(user_id, NEWCOMER) for user_id in people[:MAX_MENTIONS]]
    named += [Text(f"等 {len(people)} 位 ")] * (len(people) > MAX_MENTIONS)
    first, *rest = NAME.split(text)
    parts = [Text(first), *(part for piece in rest for part in (*named, Text(piece)))]
    return [part for part in parts if part != Text("")]
