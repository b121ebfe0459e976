"""The `Context` that functions are given, with what built-in ones need besides."""

from collections.abc import Sequence
from dataclasses import dataclass

from qunyou.agent import speech
from qunyou.agent.core import Core
from qunyou.agent.turn import Trigger, Turn
from qunyou.chat.outgoing import Part, as_text
from qunyou.chat.types import Chat, Line, Sender
from qunyou.tools.plugin import Storage


@dataclass(frozen=True)
class RunContext:
    _core: Core
    turn: Turn
    trigger: Trigger | None
    plugin: str

    @property
    def chat(self) -> Chat:
        return self.turn.chat

    @property
    def sender(self) -> Sender:
        """In a run that nobody asked for, the bot itself, as a member."""
        if not self.trigger:
            return Sender(self.turn.transport.account, self.turn.scene.bot_name)
        return self.trigger.sender._replace(access=self.turn.access)

    @property
    def line(self) -> Line | None:
        return self.trigger.line if self.trigger else None

    @property
    def storage(self) -> Storage:
        return self._core.store.values(self.chat, f"plugin:{self.plugin}")

    async def send(self, text: str) -> None:
        if str(text).strip() and speech.claim(self._core, self.turn, str(text)):
            await speech.send_long(self._core, self.turn, str(text))

    async def send_parts(self, parts: Sequence[Part]) -> None:
        """One message as it is. If this raises `SendError`, the same text may go another way."""
        if self.claim(f"[{as_text(parts)}]"):
            await self.send_claimed(parts)

    def claim(self, text: str) -> bool:
        """Count `text` as said, and check it. False if it has been said already."""
        return speech.claim(self._core, self.turn, text)

    async def send_claimed(self, parts: Sequence[Part]) -> None:
        await speech.send(self._core, self.turn, parts)

    async def say(self, text: str, quote: int | None = None) -> None:
        """A model's words: rewritten by the hooks, made plain, and split into bubbles."""
        await speech.say(self._core, self.turn, text, quote)

    async def rewrite(self, text: str) -> str:
        return await speech.rewrite(self._core, self.turn, text)
