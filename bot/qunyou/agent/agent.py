"""The agent as adapters and services see it: it hears messages, and can be interrupted."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from qunyou.agent.accounts import Unplugged
from qunyou.agent.gate import Heard, Verdict, decide
from qunyou.agent.incoming import Incoming
from qunyou.agent.intake import Intake
from qunyou.agent.missed import unanswered
from qunyou.agent.notices import Notices
from qunyou.agent.parts import Parts
from qunyou.agent.quotas import Quotas
from qunyou.agent.room import Room
from qunyou.agent.runner import Runner
from qunyou.agent.staging import prepare, stage
from qunyou.agent.trace import Trace, Watcher
from qunyou.agent.turn import Trigger, Turn
from qunyou.agent.worker import Worker
from qunyou.chat.identity import Chat, Sender
from qunyou.chat.line import Line
from qunyou.config.blocked import blocked_word
from qunyou.store.runs import Run

CONTEXT = "context"
SWEEP_SECONDS = 60
STOP_SECONDS = 2

Commands = Callable[[Heard, Sender], bool]
"""Takes a message if it is one of our commands."""


class Agent:
    def __init__(self, parts: Parts, commands: Commands) -> None:
        self._parts = parts
        self._commands = commands
        self._rooms: dict[Chat, Room] = {}
        self._notices = Notices(parts)
        self.watchers: list[Watcher] = []
        """Told of each event of each run, as it happens."""
        self.intake = Intake(parts)
        self.quotas = Quotas(parts.config, parts.store)
        self.restraints = parts.outbox.restraints
        self._worker = Worker(parts, Runner(parts, self.watchers), self.quotas)
        self.obstacle = self._worker.obstacle
        parts.store.lines.on_forget.append(self._forgotten)
        parts.outbox.on_said.append(lambda line: self.room(line.chat).said())
        parts.jobs.every(SWEEP_SECONDS, self.sweep)

    def hear(self, message: Incoming) -> None:
        """Store a message and decide what it calls for. It never waits, so order is kept."""
        if heard := self._take_in(message):
            self._take_up(*heard)

    async def hear_missed(self, chat: Chat, messages: Sequence[Incoming]) -> None:
        """Store what a chat said while we were away. In private, answer what still waits."""
        lines, owed = self._parts.store.lines, list[tuple[Verdict, Trigger]]()
        if not (chat.is_group or self.room(chat).worker):
            waiting = await unanswered(self._parts, chat, self.room(chat).reset_at)
            owed = [] if self.room(chat).worker else waiting
        for message in messages:
            message.late = True
            if message.user_id == message.account and not lines.by_alias(chat, message.alias):
                owed.clear()  # Someone answered from the account by hand.
            elif heard := self._take_in(message):
                owed.append(heard)
        for verdict, trigger in owed:
            self._take_up(verdict, trigger)

    def typing(self, chat: Chat, began: bool) -> None:
        """In a private chat, the person began or ceased to type."""
        room, wait = self._rooms.get(chat), self._parts.config.settings.wait_in(chat)
        if room and room.asked and wait:
            room.typing(began, wait)

    @property
    def busy(self) -> bool:
        return any(room.worker for room in self._rooms.values())

    def room(self, chat: Chat) -> Room:
        if chat not in self._rooms:
            context = self._parts.store.values(chat, CONTEXT).peek()
            self._rooms[chat] = Room(chat, context.get("reset", 0))
        return self._rooms[chat]

    def interrupt(self, chat: Chat, user_id: str = "") -> None:
        """Cancel the chat's run and drop what waits for one: all of it, or one person's."""
        if room := self._rooms.get(chat):
            room.interrupt(user_id)

    async def stop(self) -> None:
        """Cancel every run, and give each a moment to save its trace."""
        for room in self._rooms.values():
            room.interrupt()
        if workers := [room.worker for room in self._rooms.values() if room.worker]:
            await asyncio.wait(workers, timeout=STOP_SECONDS)

    async def preview(self, chat: Chat) -> Turn:
        """The turn that the chat's latest line would get, prepared but never run."""
        parts, room = self._parts, replace(self.room(chat))
        last = [line for line in parts.store.lines.recent(chat, 10, room.reset_at) if not line.bot]
        triggers = [Trigger(line, Sender(line.user_id, line.name)) for line in last[-1:]]
        trace = Trace(Run(0, chat, time.time(), "reply", "预览"))
        transport = parts.accounts.transport(chat) or Unplugged(chat.platform == "qq")
        turn = stage(parts, room, transport, trace, triggers)
        turn.preview = True
        await prepare(turn, parts.hooks.prepare)
        return turn

    async def reset(self, chat: Chat) -> None:
        """Start the chat's context afresh. Long-term memory stays."""
        self.interrupt(chat)
        room = self.room(chat)
        room.reset_at = self._parts.store.lines.next_position(chat)
        await self._parts.store.values(chat, CONTEXT).set("reset", room.reset_at)

    async def recalled(self, chat: Chat, alias: str, user_id: str = "") -> None:
        lines = self._parts.store.lines.by_alias(chat, alias)
        ids = [line.id for line in lines if user_id == line.user_id] or [x.id for x in lines]
        if not ids:
            self.intake.recalled.append((chat, alias))
        await self._parts.store.lines.forget(ids[:1])

    def _take_in(self, message: Incoming) -> tuple[Verdict, Trigger] | None:
        """Store it, if it is to be stored. None unless it calls for more."""
        parts, intake, chat = self._parts, self.intake, message.chat
        if not intake.admits(message):
            return None
        sender = intake.sender(message)
        if not (line := intake.line(message, sender)):
            return None
        heard = Heard(message, self._quoted(message, line), parts.names(chat))
        if (not message.late and self._commands(heard, sender)) or not intake.stores(chat):
            return None
        parts.places.refresh(chat)
        calls = heard.address or heard.naming in ("call", "likely")
        if not calls and parts.memory.opted_out(chat, sender.id):
            return None
        room, settings = self._rooms.get(chat), parts.config.settings.of(chat)
        if self.restraints.holds(chat, "block", sender.id):
            line.hidden = "这个人被管理员拉黑了"
        elif blocked_word(settings, line.text):
            line.hidden = "含有屏蔽词"
        verdict = Verdict("skip", line.hidden) if line.hidden else decide(heard, room, settings)
        line.verdict = verdict.reason
        parts.store.lines.add(line)
        if line.hidden:
            return None
        intake.note_names(message, line)
        for hook in parts.hooks.heard:
            hook(line)
        if room and not (message.late and chat.is_group):
            room.overhear(line)
        trigger = Trigger(line, sender, verdict.cue, message.rank, message.late)
        return None if verdict.action == "skip" else (verdict, trigger)

    def _quoted(self, message: Incoming, line: Line) -> Line | None:
        if message.quote is None:
            return None
        quoted = next(iter(self._parts.store.lines.by_alias(message.chat, message.quote)), None)
        line.quote_id = quoted.id if quoted else 0
        return quoted

    def _take_up(self, verdict: Verdict, trigger: Trigger) -> None:
        room = self.room(trigger.line.chat)
        room.touched = time.time()
        if verdict.action == "add" and room.turn:
            room.turn.added.append(trigger)
        elif verdict.action == "doubt":
            room.doubt(trigger)
        else:
            settings = self._parts.config.settings
            bare = verdict.action == "wait"
            room.ask(trigger, settings.bare_mention_wait if bare else settings.wait_in(room.chat))
        self._worker.wake(room)

    def _forgotten(self, ids: set[int]) -> None:
        for room in self._rooms.values():
            if room.worker:
                room.forget(ids)

    async def sweep(self) -> None:
        """Give back what idle chats hold, and drop the oldest traces."""
        self._rooms = {chat: room for chat, room in self._rooms.items() if not room.is_idle}
        self.quotas.sweep()
        self._parts.outbox.sweep()
        await self._parts.store.runs.trim(self._parts.config.settings.run_retention)
