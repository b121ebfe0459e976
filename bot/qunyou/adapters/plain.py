"""Any other NoneBot adapter, as plain text."""

import contextlib
import re
from collections.abc import Sequence

from nonebot.adapters import Bot, Event

from qunyou.adapters.onebot import is_plugin_command
from qunyou.adapters.segments import clean
from qunyou.agent.accounts import Unplugged
from qunyou.agent.intake import Incoming
from qunyou.agent.runtime import Runtime
from qunyou.chat.outgoing import Part, SendFailedError, SendUnconfirmedError, as_text
from qunyou.chat.types import Chat

PLACE_FIELDS = ("channel_id", "group_id", "group_openid", "chat_id", "room_id")
PLACE_OBJECTS = ("channel", "group", "chat")


class PlainAccount(Unplugged):
    """NoneBot has no way to address a chat, so a send answers the chat's latest event."""

    def __init__(self, bot: Bot) -> None:
        self.bot = bot
        self.platform = re.sub(r"\W+", "-", bot.adapter.get_name().lower()) + "-bot"
        super().__init__(account=f"{self.platform}:{bot.self_id}")
        self.latest: dict[Chat, Event] = {}

    async def send(self, chat: Chat, parts: Sequence[Part]) -> str:
        if chat not in self.latest:
            raise SendFailedError("这个平台上，要等对方先说话才能回")
        try:
            await self.bot.send(self.latest[chat], as_text(parts))
        except Exception as error:
            raise SendUnconfirmedError(f"适配器报错：{type(error).__name__}") from error
        return ""


def hear(runtime: Runtime, bot: Bot, event: Event) -> None:
    fresh = PlainAccount(bot)
    link = runtime.accounts.connected.get(fresh.account)
    account = link.transport if link else None
    if not isinstance(account, PlainAccount) or account.bot is not bot:
        runtime.accounts.connect(account := fresh)
    with contextlib.suppress(ValueError, NotImplementedError):
        user_id, text = event.get_user_id(), clean(event.get_plaintext())
        if not text or user_id == bot.self_id:
            return
        chat = _chat(event, account.platform)
        account.latest[chat] = event
        message = Incoming(chat, account.account, user_id, user_id, text, text)
        message.to_me, message.foreign = event.is_tome(), is_plugin_command(text)
        runtime.agent.hear(message)


def _chat(event: Event, platform: str) -> Chat:
    """Where the event names no place, its session is the chat: that can split one, never leak."""
    session = event.get_session_id()
    if session == event.get_user_id():
        return Chat("private", session, platform)
    places = [getattr(event, name, None) for name in PLACE_FIELDS]
    places += [getattr(getattr(event, name, None), "id", None) for name in PLACE_OBJECTS]
    return Chat("group", str(next(filter(None, places), session)), platform)
