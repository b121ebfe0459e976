"""Turning batches of lines into episodes, facts and slang, with one model call for each."""

import asyncio
import time
from collections.abc import Sequence

from sqlalchemy import Connection

from qunyou.agent.feature import Host
from qunyou.chat.refusal import find_refused
from qunyou.chat.types import Chat, Line
from qunyou.config.blocked import blocked_word
from qunyou.features.memory import expression_learning, index, notes, rulings
from qunyou.features.memory.batch import BOT_CHARS, LINE_CHARS, Batch, expressions_in
from qunyou.features.memory.glossary import learn
from qunyou.features.memory.hits import flat, forgotten, label, people_of
from qunyou.features.memory.indexer import Indexer, add_note
from qunyou.features.memory.settings import MemorySettings
from qunyou.llm.parsing import json_object
from qunyou.llm.types import ModelError, Request
from qunyou.store.database import StoreError

FEWEST_LINES = 10
MAX_BATCH_CHARS = 12_000
ANSWER_TOKENS = 2000
KNOWN_TOPICS = 8
RULINGS_SHOWN, RULING_CHARS = 12, 80
SIDE_BY_SIDE = 4
REST_SECONDS = 300


class Digester:
    def __init__(self, bot: Host[MemorySettings], indexer: Indexer) -> None:
        self._config, self._store, self._models = bot.config, bot.store, bot.models
        self._alerts, self._indexer = bot.alerts, indexer
        self._resting: dict[str, float] = {}
        self._busy: set[str] = set()
        self._turns = asyncio.Semaphore(SIDE_BY_SIDE)

    async def tick(self) -> None:
        """Digest one batch of each chat that has one ready, and is not still at an earlier one."""
        if not self._can_work():
            return
        settings, now, busy = self._config.settings, time.time(), set(self._busy)
        self._resting = {key: until for key, until in self._resting.items() if until > now}
        most, due = settings.memory_batch_lines, []
        for key, count, newest in await self._store.database.read(lambda c: index.backlog(c, most)):
            quiet = now - newest >= settings.memory_quiet_minutes * 60
            taken = key in busy or key in self._busy or key in self._resting
            if count >= (FEWEST_LINES if quiet else most) and not taken:
                due.append(key)
        self._busy.update(due)
        await asyncio.gather(*map(self._in_turn, due))

    async def _in_turn(self, key: str) -> None:
        try:
            async with self._turns:
                if self._can_work() and self._indexer.digests(chat := Chat.parse(key)):
                    await self.digest(chat)
                    if not self._resting:
                        self._alerts.clear("digest")
        except (ModelError, StoreError) as error:
            self._resting[key] = time.time() + REST_SECONDS
            self._alerts.report(
                "digest",
                f"记忆整理暂停，稍后会再试：{error}",
                tell=False,
                lasts=lambda: self._models.has("memory") and self._indexer.digests(Chat.parse(key)),
            )
        finally:
            self._busy.discard(key)

    def _can_work(self) -> bool:
        # An answer that cannot be stored would be paid for again.
        return self._models.has("memory") and "store" not in self._alerts.active

    async def digest(self, chat: Chat) -> None:
        """Raises `ModelError`, and the lines then wait for another try."""
        database, settings = self._store.database, self._config.settings
        most = settings.memory_batch_lines * 3 // 2
        waiting = await database.read(lambda c: index.waiting(c, chat.key, most))
        found = self._store.lines.get(waiting)
        taken = self._fitting([found[id_] for id_ in waiting if id_ in found])
        people = await database.read(lambda c: people_of(c, settings, [chat.key]))
        batch = Batch([line for line in taken if not blocked_word(settings, line.text)], people)
        answer = await self._ask(chat, batch) if batch.labels else {}
        if answer is None:
            return
        made = list(batch.notes(answer, self._store.new_id)) if answer else []
        slang = [(self._store.new_id(), found) for found in batch.slang(answer)]
        expressions = [
            (self._store.new_id(), *found)
            for found in (expressions_in(answer) if self._learns_expressions(chat) else ())
            if not blocked_word(settings, " ".join(found))
        ]

        def keep(connection: Connection) -> None:
            ids = [line.id for line in taken]
            if len(index.ids_of(connection, ids)) < len(ids):
                return  # The model read a line that has been forgotten since.
            index.set_waiting(connection, ids, False)
            for note in [note for note in made if not rulings.is_settled(connection, note)]:
                if (chat.key, note.subject) in self._indexer.opted_out:
                    continue
                if ruling := rulings.restated(connection, note, people.names.get(note.subject, ())):
                    notes.cite(connection, ruling.id, note.lines[:1])
                elif not notes.repeats(connection, note):
                    add_note(connection, note)
            learn(connection, chat, slang, taken)
            expression_learning.learn(connection, chat, expressions, batch.lines)

        await database.write(keep)

    def _learns_expressions(self, chat: Chat) -> bool:
        return chat.is_group and self._config.settings.of(chat).learn_expressions

    def _fitting(self, lines: list[Line]) -> list[Line]:
        room = min(MAX_BATCH_CHARS, self._models.context_size("memory") // 2)
        for place, line in enumerate(lines):
            room -= min(len(line.text), BOT_CHARS if line.bot else LINE_CHARS) + 12
            if room < 0:
                return lines[: place + 1]
        return lines

    async def _ask(self, chat: Chat, batch: Batch) -> dict[str, object] | None:
        """An unreadable answer counts as empty, since it is paid for. None: try again later."""

        async def is_refused(lines: Sequence[Line]) -> bool:
            try:
                await self._models.ask(self._request(chat, batch.part(lines), "", 1))
            except ModelError as error:
                if error.kind != "refused":
                    raise
                return True
            return False

        going = set(self._store.lines.going)
        topics = await self._store.database.read(lambda c: self._known(c, chat, batch, going))
        try:
            answer = await self._models.ask(self._request(chat, batch, topics, ANSWER_TOKENS))
        except ModelError as error:
            if error.kind not in ("refused", "overflow"):
                raise
            refused = await find_refused(batch.lines, is_refused) if error.kind == "refused" else []
            await self._store.lines.forget((line.id for line in refused), "refusal")
            # With no line to blame, this batch would fail for ever: pass it over.
            return None if refused else {}
        return json_object(answer.text) or {}

    def _request(self, chat: Chat, batch: Batch, topics: str, tokens: int) -> Request:
        material = f"{topics}记录：\n{batch.transcript(self._config.settings.zone)}"
        names = ["digest", *["digest_expressions"] * self._learns_expressions(chat)]
        messages = [
            {"role": "system", "content": "\n".join(map(self._config.prompt, names))},
            {"role": "user", "content": material},
        ]
        return Request(
            "memory", "记忆整理", messages, chat, sampling={"max_tokens": tokens}, background=True
        )

    def _known(self, connection: Connection, chat: Chat, batch: Batch, going: set[int]) -> str:
        """Topics to reuse, so that a newer fact replaces an older; and what not to find again."""
        settings, skip, rows = self._config.settings, forgotten(connection, going), []
        for user_id, name in batch.labels.items():
            facts = notes.about(connection, [chat.key], user_id, KNOWN_TOPICS)
            topics = (fact.topic for fact in facts if fact.id not in skip)
            if allowed := {t: None for t in topics if t and not blocked_word(settings, t)}:
                rows.append(f"{name}: {flat('、'.join(allowed), 80)}\n")
        wrong = [
            f"{label(batch.people.name(ruling.subject))}: {flat(ruling.text, RULING_CHARS)}\n"
            for ruling in rulings.about(connection, chat.key, batch.concerned(), RULINGS_SHOWN)
            if ruling.text and ruling.id not in skip and not blocked_word(settings, ruling.text)
        ]
        parts = {"已有的 topic：\n": rows, "主人判定有误的事，换个说法也不要再记：\n": wrong}
        return "".join(head + "".join(part) for head, part in parts.items() if part)
