"""Turning batches of lines into episodes, facts and slang, with one model call for each."""

import time
from collections.abc import Sequence

from sqlalchemy import Connection

from qunyou.chat.alerts import Alerts
from qunyou.chat.identity import Chat
from qunyou.chat.line import Line
from qunyou.chat.refusal import find_refused
from qunyou.config.blocked import blocked_word
from qunyou.config.current import Config
from qunyou.features.memory.findings import BOT_CHARS, LINE_CHARS, Batch, Slang
from qunyou.features.memory.glossary import learn
from qunyou.features.memory.hits import people_of
from qunyou.features.memory.indexer import Indexer, add_note
from qunyou.features.memory.rows import index, notes
from qunyou.features.memory.rows.notes import Note
from qunyou.features.memory.settings import MemorySettings
from qunyou.features.memory.wording import flat
from qunyou.llm.models import Models
from qunyou.llm.parsing import json_object
from qunyou.llm.types import ModelError, Request
from qunyou.store.database import StoreError
from qunyou.store.store import Store

FEWEST_LINES = 10
MAX_BATCH_CHARS = 12_000
ANSWER_TOKENS = 2000
KNOWN_TOPICS = 8
REST_SECONDS = 300


class Digester:
    def __init__(
        self,
        config: Config[MemorySettings],
        store: Store,
        models: Models,
        alerts: Alerts,
        indexer: Indexer,
    ) -> None:
        self._config, self._store, self._models = config, store, models
        self._alerts, self._indexer = alerts, indexer
        self._resting: dict[str, float] = {}

    async def tick(self) -> None:
        """Digest one batch of each chat that has one ready."""
        # An answer that cannot be stored would be paid for again.
        if not self._models.has("memory") or "store" in self._alerts.active:
            return
        settings, now = self._config.settings, time.time()
        self._resting = {key: until for key, until in self._resting.items() if until > now}
        for key, count, newest in await self._store.database.read(index.backlog):
            quiet = now - newest >= settings.memory_quiet_minutes * 60
            due = count >= (FEWEST_LINES if quiet else settings.memory_batch_lines)
            chat = Chat.parse(key)
            if not due or key in self._resting or not self._indexer.digests(chat):
                continue
            try:
                await self.digest(chat)
            except (ModelError, StoreError) as error:
                self._resting[key] = time.time() + REST_SECONDS
                self._alerts.report("digest", f"记忆整理暂停，稍后会再试：{error}", tell=False)
            else:
                self._alerts.clear("digest")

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
        await database.write(lambda c: self._keep(c, chat, taken, made, slang))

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

        topics = await self._store.database.read(lambda c: self._topics(c, chat, batch))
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
        messages = [
            {"role": "system", "content": self._config.prompt("digest")},
            {
                "role": "user",
                "content": f"{topics}记录：\n{batch.transcript(self._config.settings.zone)}",
            },
        ]
        return Request(
            "memory", "记忆整理", messages, chat, sampling={"max_tokens": tokens}, background=True
        )

    def _topics(self, connection: Connection, chat: Chat, batch: Batch) -> str:
        """The model reuses these, which is how a newer fact comes to replace an older one."""
        rows = []
        for user_id, name in batch.labels.items():
            topics = (f.topic for f in notes.about(connection, [chat.key], user_id, KNOWN_TOPICS))
            allowed = {t: None for t in topics if t and not blocked_word(self._config.settings, t)}
            if allowed:
                rows.append(f"{name}: {flat('、'.join(allowed), 80)}\n")
        return "".join(["已有的 topic：\n", *rows]) if rows else ""

    def _keep(
        self,
        connection: Connection,
        chat: Chat,
        taken: Sequence[Line],
        made: Sequence[Note],
        slang: Sequence[tuple[int, Slang]],
    ) -> None:
        ids = [line.id for line in taken]
        if len(index.ids_of(connection, ids)) < len(ids):
            return  # The model read a line that has been forgotten since.
        index.set_waiting(connection, ids, False)
        for note in made:
            wanted = (chat.key, note.subject) not in self._indexer.opted_out
            if wanted and not notes.repeats(connection, note):
                add_note(connection, note)
        learn(connection, chat, slang, taken)
