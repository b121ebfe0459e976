"""The `Context` that functions are given, with what built-in ones need besides."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from zlib import crc32

from qunyou.agent import speech
from qunyou.agent.commands import Plugins
from qunyou.agent.core import Core
from qunyou.agent.turn import Trigger, Turn
from qunyou.chat.outgoing import Image, Part, Text, as_text
from qunyou.chat.types import Chat, Line, Sender, UserError
from qunyou.tools.context import At, Storage
from qunyou.tools.context import Image as Picture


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
        if self.turn.errand and self.turn.errand.sender:
            return self.turn.errand.sender
        if not self.trigger:
            return Sender(self.turn.transport.account, self.turn.scene.bot_name)
        return self.trigger.sender._replace(access=self.turn.access)

    @property
    def line(self) -> Line | None:
        return self.trigger.line if self.trigger else None

    @property
    def storage(self) -> Storage:
        return self._core.store.values(self.chat, f"plugin:{self.plugin}")

    @property
    def text(self) -> str:
        return self.line.text if self.line else ""

    @property
    def settings(self) -> Any:
        return self._plugins.settings_of(self.plugin)

    @property
    def _plugins(self) -> Plugins:
        if not self._core.hooks.plugins:
            raise UserError("这个机器人的插件只能提供功能和技能")
        return self._core.hooks.plugins

    async def ask(self, prompt: str) -> str:
        payer = self.trigger.sender if self.trigger else None
        answer = await self._plugins.ask(self.plugin, self.chat, payer, prompt)
        self.turn.trace.answer(answer)
        return answer.text

    async def send(self, text: object = "", *more: object) -> None:
        parts: Sequence[Part] = [Text(str(text))]
        if more or isinstance(text, At | Picture | list | tuple):
            parts = self._plugins.compose(self.chat, self.sender, [text, *more])
        pictures = "".join(f"#{crc32(part.data):x}" for part in parts if isinstance(part, Image))
        if not (said := as_text(parts)).strip() or not self.claim(said + pictures):
            return
        if all(isinstance(part, Text) for part in parts):
            await speech.send_long(self._core, self.turn, said)
        else:
            await self.send_claimed(parts)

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
        return (await speech.rewrite(self._core, self.turn, text)).text
