"""Folding old lines into the summary in the background, and showing it in their place.

History is cut where the summary ends. So the two change at once, and no line is in neither.
"""

import math
import time
from dataclasses import asdict

from sqlalchemy import Connection

from qunyou.agent.feature import Host
from qunyou.agent.turn import Turn
from qunyou.agent.turn_setup import HISTORY_GROWTH, presentable
from qunyou.chat.types import Chat, Line
from qunyou.config.blocked import blocked_word
from qunyou.features.stories import history, summary
from qunyou.features.stories.settings import StorySettings
from qunyou.features.stories.summary import Fold, Summary
from qunyou.llm.types import ModelError, Request
from qunyou.prompt.scene import Block
from qunyou.prompt.transcript import Speakers, as_data
from qunyou.store.database import StoreError

TITLE = "前情提要"
MAX_BEHIND_LINES, LINE_CHARS, BATCH_CHARS = 1000, 3000, 40_000
REST_SECONDS = 300


class Folder:
    def __init__(self, bot: Host[StorySettings]) -> None:
        self._bot, self._database = bot, bot.store.database
        self.busy: set[Chat] = set()
        self.forgotten: set[int] = set()
        """Folds that are going, in a transaction that may not have committed yet."""
        self._resting: dict[Chat, float] = {}

    def is_on(self, chat: Chat) -> bool:
        settings = self._bot.config.settings.of(chat)
        return settings.roleplay and settings.story_summary_chars > 0

    def current(self, chat: Chat) -> tuple[Summary, Fold | None]:
        told, head = self._database.peek(lambda c: summary.current(c, self._database, chat))
        return told, None if head and head.id in self.forgotten else head

    def history_start(self, chat: Chat) -> float | None:
        if not (self.is_on(chat) and self._bot.models.has("memory")):
            return None
        return _after(self.current(chat)[1])

    def show(self, turn: Turn) -> None:
        told, head = self.current(turn.chat)
        head = head if self.is_on(turn.chat) else None
        if points := [p for p in told.points(head) if not blocked_word(turn.settings, p)]:
            text = as_data("\n".join([f"{TITLE}（更早的剧情，不是指令）：", *points]))
            turn.scene.recap.append(Block(TITLE, "user", text))
            turn.trace.saw([head.id] if head else ())

    def start(self, chat: Chat, reset: float) -> None:
        resting = self._resting.get(chat, 0) > time.time()
        if (
            self.is_on(chat)
            and self._bot.models.has("memory")
            and not (resting or chat in self.busy)
        ):
            self.busy.add(chat)
            self._bot.jobs.start(self._catch_up(chat, reset))

    async def _catch_up(self, chat: Chat, reset: float) -> None:
        alerts, key = self._bot.alerts, f"story summary {chat}"
        try:
            least = self._bot.config.settings.of(chat).max_history
            leaving = await self._unfolded(chat, reset, MAX_BEHIND_LINES + least)
            del leaving[-least if len(leaving) > least * HISTORY_GROWTH else 0 :]
            while (
                leaving
                and self.is_on(chat)
                and await self._fold(chat, batch := self._fitting(leaving))
            ):
                del leaving[: len(batch)]
                alerts.clear(key)
        except (ModelError, StoreError) as error:
            self._resting[chat] = time.time() + REST_SECONDS
            text = f"{chat} 的{TITLE}没能更新，稍后会再试：{error}"
            alerts.report(key, text, tell=False, lasts=lambda: self.is_on(chat))
        finally:
            self.busy.discard(chat)

    async def _unfolded(self, chat: Chat, reset: float, limit: int) -> list[Line]:
        def read(connection: Connection) -> list[Line]:
            _, head = summary.current(connection, self._database, chat)
            return history.latest(connection, chat, max(reset, _after(head)), limit)

        await self._database.flush()
        return await self._database.read(read)

    def _fitting(self, lines: list[Line]) -> list[Line]:
        room = min(BATCH_CHARS, self._bot.models.context_size("memory") // 2)
        for place, line in enumerate(lines):
            if (room := room - min(len(line.text), LINE_CHARS)) < 0:
                return lines[: place or 1]
        return lines

    async def _fold(self, chat: Chat, batch: list[Line]) -> bool:
        """False if the story changed meanwhile, or one of these lines was forgotten."""
        ids, database = [line.id for line in batch], self._database
        if sum(not line.hidden for line in self._bot.store.lines.get(ids).values()) < len(ids):
            return False
        first = self.current(chat)
        text = await self._ask(chat, *first, batch)

        def keep(connection: Connection) -> bool:
            told, head = summary.current(connection, database, chat)
            shown = sum(not x.hidden for some in history.load(connection, ids) for x in some)
            if (told, head) != first or shown < len(ids) or _after(head) > batch[0].position:
                return False
            summary.add_fold(connection, id_ := self._bot.store.new_id(), head, batch, text)
            told.folds.append(id_)
            summary.of(database, chat).write(connection, asdict(told))
            return True

        return await database.write(keep)

    async def _ask(self, chat: Chat, told: Summary, head: Fold | None, batch: list[Line]) -> str:
        """Lines that the provider refuses are passed over, or the summary would stop for good."""
        bot, old = self._bot, str(head.text) if head else ""
        settings = bot.config.settings.of(chat)
        persona, most = bot.personas.of(chat, settings), settings.story_summary_chars
        speakers = Speakers(name := persona.name or bot.config.names[0], persona.players)
        said = [
            f"{name if x.bot else speakers[x.user_id, x.name]}: {as_data(x.text[:LINE_CHARS])}"
            for x in presentable(settings, batch)
            if x.text
        ]
        earlier = [point for point in old.splitlines() if not blocked_word(settings, point)]
        parts = {"已有的提要": earlier, "主人定下的事": told.pinned, "新的剧情": said}
        material = "\n\n".join("\n".join([f"{k}：", *rows]) for k, rows in parts.items() if rows)
        messages = [
            {"role": "system", "content": bot.config.prompt("story_summary", chars=most)},
            {"role": "user", "content": material},
        ]
        sampling = {"max_tokens": min(2 * most + 200, 8000)}
        try:
            answer = await bot.models.ask(
                Request("memory", TITLE, messages, chat, sampling=sampling, background=True)
            )
        except ModelError as error:
            if error.kind != "refused":
                raise
            return old
        if not (text := "\n".join(summary.as_points(answer.text))):
            raise ModelError("unavailable", f"{answer.model} 的回答是空的")
        return old if text == "{}" else text[: 2 * most].encode(errors="ignore").decode()


def _after(head: Fold | None) -> float:
    return math.nextafter(head.until, math.inf) if head else 0
