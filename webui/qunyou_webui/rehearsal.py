"""The chats of 试聊: as like QQ as they can be, with nobody at the other end."""

import base64
import time
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple
from uuid import uuid4

from sqlalchemy import Connection, delete

from qunyou.adapters.simulated import SimulatedChats
from qunyou.agent.outbox import NOTICE
from qunyou.agent.runtime import Runtime
from qunyou.chat.outgoing import VOICE_MARK, Image, Part, Voice, as_text
from qunyou.chat.types import Chat, Line, Media, Sender
from qunyou.store.tables import chat_values, names, runs

PLATFORM, LINES_SHOWN, SENDS_KEPT = "sandbox", 60, 30
RECORDINGS_KEPT = 3
COMMAND = "命令"


class Sent(NamedTuple):
    """What a stored line cannot show: pictures, a voice, or a command's unkept answer."""

    line: Line
    pictures: list[bytes]


class Rehearsal(SimulatedChats):
    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime, PLATFORM)
        self.onebot = True
        self._sent: deque[Sent] = deque(maxlen=SENDS_KEPT)
        self._recordings: deque[tuple[Chat, str, bytes]] = deque(maxlen=RECORDINGS_KEPT)

    def record(self, chat: Chat, sender: Sender, sound: bytes) -> None:
        """In the group it counts as quoted to the bot."""
        self._recordings.append((chat, ref := uuid4().hex, sound))
        self.type(chat, sender, VOICE_MARK, addressed=True, media=(Media("voice", ref),))

    async def call(self, action: str, **params: Any) -> Any:
        """It hands over a recording as a client does."""
        for _, ref, sound in self._recordings if action == "get_record" else ():
            if ref == params.get("file"):
                return {"base64": base64.b64encode(sound).decode()}
        return await super().call(action, **params)

    def type(
        self,
        chat: Chat,
        sender: Sender,
        text: str,
        *,
        addressed: bool,
        media: tuple[Media, ...] = (),
    ) -> None:
        """A line that QQ would show and the bot would not store is stored here, hidden."""
        runtime, alias = self._runtime, uuid4().hex
        unheard, commands = runtime.silence.unheard(chat), len(runtime.router.running(chat))
        text, store = text.encode(errors="replace").decode(), runtime.store
        self.say(
            chat,
            sender.id,
            sender.name,
            text,
            access=sender.access,
            addressed=addressed,
            alias=alias,
            media=media,
        )
        if not runtime.agent.intake.find(chat, self.account, alias):
            line = Line(store.new_id(), chat, time.time(), sender.id, sender.name, text)
            obeyed = len(runtime.router.running(chat)) > commands
            line.hidden = COMMAND if obeyed else unheard or "它不理会，也不保存这条消息"
            line.position = store.lines.next_position(chat)
            store.lines.add(line)

    async def send(self, chat: Chat, parts: Sequence[Part]) -> str:
        runtime, alias = self._runtime, uuid4().hex
        pictures = [part.data for part in parts if isinstance(part, Image | Voice) and part.data]
        if pictures or runtime.router.running(chat):
            name, text = runtime.config.names[0], as_text(parts)
            line = Line(runtime.store.new_id(), chat, time.time(), self.account, name, text, True)
            line.alias, line.hidden = alias, "" if pictures else NOTICE
            line.position = runtime.store.lines.last_position(chat)
            self._sent.append(Sent(line, pictures))
        return alias

    @property
    def pictures(self) -> dict[str, list[bytes]]:
        """By the alias of their line. They last until the bot stops."""
        return {sent.line.alias: sent.pictures for sent in self._sent if sent.pictures}

    async def transcript(self, chat: Chat) -> list[Line]:
        """Oldest first."""
        lines = self._runtime.store.lines
        stored = await lines.page(chat, LINES_SHOWN, aside=False)
        sent = (line for line, _ in self._sent if line.chat == chat and line.hidden)
        unkept = [line for line in sent if not lines.by_alias(chat, line.alias)]
        return sorted([*stored[::-1], *unkept], key=lambda line: line.position)[-LINES_SHOWN:]

    async def wipe(self, chat: Chat) -> None:
        """Only the chat's settings, and the record of what it cost, remain."""
        runtime, store = self._runtime, self._runtime.store

        def erase(connection: Connection) -> None:
            for table in (chat_values, names, runs):
                connection.execute(delete(table).where(table.c.chat == chat.key))

        runtime.agent.interrupt(chat)
        await self.settled(chat)
        await runtime.agent.reset(chat)
        for mute in runtime.silence.mutes.active():
            if mute.chat == chat:
                runtime.silence.mutes.set(chat, mute.kind, 0, mute.user_id)
        while lines := await store.lines.page(chat, 1000):
            await store.lines.forget((line.id for line in lines), "owner")
        await store.database.write(erase)
        for hook in runtime.hooks.wipe:
            await hook(chat)
        self._sent = deque((s for s in self._sent if s.line.chat != chat), SENDS_KEPT)
        self._recordings = deque((r for r in self._recordings if r[0] != chat), RECORDINGS_KEPT)
        if not runtime.config.settings.of(chat).enabled:
            runtime.config.update({"enabled": True}, chat)
