"""Members who left a group while they had reminders there."""

import asyncio
import contextlib

from qunyou.agent.feature import Host
from qunyou.chat.outgoing import SendError, SendFailedError
from qunyou.chat.types import Chat
from qunyou.store.values import everywhere

SPACE = "departed"
ASK_SECONDS = 3


class Departures:
    def __init__(self, bot: Host) -> None:
        self._bot = bot
        kept = everywhere(bot.store.database, SPACE)
        self._left = {(chat, user_id) for chat, user_id, left in kept if left}
        bot.on_line(lambda line: self.note(line.chat, line.user_id, left=False))

    def has_left(self, chat: Chat, user_id: str) -> bool:
        return (chat, user_id) in self._left

    def note(self, chat: Chat, user_id: str, *, left: bool) -> None:
        if left != self.has_left(chat, user_id):
            self._left ^= {(chat, user_id)}
            self._bot.store.values(chat, SPACE).set_later(user_id, left)

    async def ask(self, chat: Chat, user_id: str) -> str:
        """Note whether they left while we were away, and return their role, if QQ can tell."""
        way = self._bot.accounts.transport(chat)
        if not (chat.is_group and way and way.onebot):
            return ""
        with contextlib.suppress(SendError, TimeoutError, LookupError, TypeError, ValueError):
            where = {"group_id": int(chat.id), "no_cache": True}
            async with asyncio.timeout(ASK_SECONDS):
                try:
                    member = await way.call("get_group_member_info", **where, user_id=int(user_id))
                    return str(member["role"])
                except SendFailedError:  # Its code is the same for every cause.
                    members = await way.call("get_group_member_list", **where)
                    there = {str(member["user_id"]) for member in members}
                    self.note(chat, user_id, left=bool(there) and user_id not in there)
        return ""
