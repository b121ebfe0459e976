"""Talking to the real agent in a chat that no member can see: the terminal, 试聊, an eval."""

import asyncio
from collections.abc import Callable, Sequence

from qunyou.agent.accounts import Unplugged
from qunyou.agent.intake import Incoming
from qunyou.agent.runtime import Runtime
from qunyou.chat.outgoing import Part
from qunyou.chat.types import Access, Chat, Media


class SimulatedChats(Unplugged):
    """The transport of every chat on one simulated platform."""

    def __init__(self, runtime: Runtime, platform: str = "sandbox") -> None:
        super().__init__()
        self._runtime = runtime
        self.listeners: list[Callable[[Chat, Sequence[Part]], None]] = []
        runtime.accounts.simulated[platform] = self

    def say(
        self,
        chat: Chat,
        user_id: str,
        name: str,
        text: str,
        *,
        access: Access = Access.MEMBER,
        addressed: bool = False,
        mentions: Sequence[str] = (),
        alias: str = "",
        media: tuple[Media, ...] = (),
    ) -> None:
        """Returns at once. `addressed` is an @ of the bot, `mentions` are @s of others."""
        agent, text = self._runtime.agent, text.encode(errors="replace").decode()
        addressed &= chat.is_group
        shown = f"@{self._runtime.names(chat)[0]} {text}" if addressed else text
        message = Incoming(chat, self.account, user_id, name, shown, text, alias, role=access)
        message.to_me, message.mentions, message.bare = addressed, tuple(mentions), not text
        message.media = media
        with self._runtime.accounts.rehearsal(chat.is_rehearsal):
            agent.hear(message)

    def busy(self, chat: Chat) -> bool:
        return bool(self._work(chat))

    async def settled(self, chat: Chat) -> None:
        while work := self._work(chat):
            await asyncio.wait(work)

    async def send(self, chat: Chat, parts: Sequence[Part]) -> str:
        for listener in self.listeners:
            listener(chat, parts)
        return ""

    def _work(self, chat: Chat) -> list[asyncio.Task[None]]:
        tasks = [self._runtime.agent.state(chat).worker, *self._runtime.router.running(chat)]
        return [task for task in tasks if task and not task.done()]
