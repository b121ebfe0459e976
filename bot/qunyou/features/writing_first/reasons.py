"""What in memory may be worth writing about. Finding it calls no model, and stores no text."""

import asyncio
import time
from collections.abc import Collection, Sequence
from datetime import datetime, tzinfo
from typing import NamedTuple

from qunyou.agent.feature import Host
from qunyou.chat.types import Chat, Line
from qunyou.config.blocked import blocked_word
from qunyou.features.memory import rulings
from qunyou.features.memory.memory import Memory
from qunyou.features.writing_first.dates import time_to_ask
from qunyou.prompt.transcript import as_data
from qunyou.text.times.schedule import spell

STALE_SECONDS = 2 * 86400
LINES_READ, NOTES_READ = 1000, 30
OFFERED, REASON_CHARS = 3, 200
NEWS_SECONDS = 60 * 86400


class Reason(NamedTuple):
    id: int
    """That of a line or a note."""
    text: str
    lines: Collection[int]


class Reasons:
    def __init__(self, bot: Host, memory: Memory) -> None:
        self._bot, self._memory = bot, memory
        self._read_to: dict[Chat, float] = {}
        self._dated: dict[Chat, dict[int, float]] = {}

    async def dated(self, chat: Chat, used: Collection[int]) -> dict[int, float]:
        """The lines in which a person named a day to come, each with the time to ask about it."""
        store, since = self._bot.store, self._read_to.get(chat, 0)
        found = self._dated.setdefault(chat, {})
        if (last := store.lines.last_position(chat)) > since:
            lines = store.lines.recent(chat, LINES_READ, since)
            found |= await asyncio.to_thread(_date_all, lines, self._bot.config.settings.zone)
            self._read_to[chat] = last
        fresh = [id_ for id_, due in found.items() if due > time.time() - STALE_SECONDS]
        kept = self._usable(chat, [id_ for id_ in fresh if id_ not in used])
        self._dated[chat] = {id_: found[id_] for id_ in kept}
        return self._dated[chat]

    def told(self, chat: Chat, line_ids: Collection[int]) -> list[Reason]:
        lines = sorted(self._usable(chat, line_ids).values(), key=lambda line: line.position)
        return [
            Reason(line.id, self._worded(line.time, f"对方说：{line.text}"), [line.id])
            for line in lines[-2 * OFFERED :]
        ]

    async def remembered(
        self, chat: Chat, used: Collection[int], left_out: Collection[str]
    ) -> list[Reason]:
        """Newest first. In a group only what happened there, never a fact about one member."""
        memory, settings = self._memory, self._bot.config.settings.of(chat)
        notes = await memory.notes(chat, "episode", limit=NOTES_READ)
        notes = [note for note in notes if note.time > time.time() - NEWS_SECONDS]
        notes += [] if chat.is_group else await memory.notes(chat, "fact", chat.id, NOTES_READ)
        found: list[Reason] = []
        for note in sorted(notes, key=lambda note: -note.time):
            if note.outdated or note.id in used or blocked_word(settings, note.text):
                continue
            lines = self._bot.store.lines.get(note.lines)
            sound = note.origin == "owner" or len(self._usable(chat, lines)) == len(note.lines)
            if sound and not any(line.user_id in left_out for line in lines.values()):
                found.append(Reason(note.id, self._worded(note.time, note.text), [*lines]))
            if len(found) == OFFERED:
                break
        return found

    def _usable(self, chat: Chat, ids: Collection[int]) -> dict[int, Line]:
        """Not forgotten, hidden or blocked, and not found wrong by the owner."""
        store, settings = self._bot.store, self._bot.config.settings.of(chat)
        ruled = store.database.peek(lambda c: rulings.on_lines(c, ids)) if ids else []
        lines = store.lines.get({*ids} - {id_ for id_, ruling in ruled if ruling.kind != "term"})
        return {
            id_: line
            for id_, line in lines.items()
            if not (line.hidden or blocked_word(settings, line.text))
        }

    def _worded(self, when: float, text: str) -> str:
        zone = self._bot.config.settings.zone
        said = spell(datetime.fromtimestamp(when, zone), datetime.now(zone))
        return f"- {said} {as_data(text[:REASON_CHARS])}"


def _date_all(lines: Sequence[Line], zone: tzinfo) -> dict[int, float]:
    return {
        line.id: due.timestamp()
        for line in lines
        if not line.bot and (due := time_to_ask(line.text, datetime.fromtimestamp(line.time, zone)))
    }
