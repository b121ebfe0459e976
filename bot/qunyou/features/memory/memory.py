"""Long-term memory, as the rest of the bot sees it."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

from sqlalchemy import Connection

from qunyou.agent.feature import Host
from qunyou.chat.types import Chat, Line, UserError
from qunyou.config.blocked import blocked_word
from qunyou.features.memory import index, members, notes
from qunyou.features.memory.digest import NOTE_CHARS, TOPIC_CHARS, Digester
from qunyou.features.memory.forgetting import Forgetter
from qunyou.features.memory.glossary import Glossary
from qunyou.features.memory.hints import add_hints
from qunyou.features.memory.hits import Recalled, people_of
from qunyou.features.memory.indexer import Indexer, add_note, drop_notes
from qunyou.features.memory.members import Census
from qunyou.features.memory.notes import Note, NoteKind
from qunyou.features.memory.query import People, Query
from qunyou.features.memory.recall import Recall
from qunyou.features.memory.settings import MemorySettings
from qunyou.features.memory.vectors import Vectors
from qunyou.text.tokens import fold

WORK_SECONDS = 3
FORGET_SECONDS = 60


class Memory:
    def __init__(self, bot: Host[MemorySettings]) -> None:
        config, store = bot.config, bot.store
        self.config, self.store, self._database = config, store, store.database
        self._indexer = Indexer(config, store.database.peek(members.opted_out))
        self.glossary = Glossary(config, store)
        self.digester = Digester(bot, self._indexer)
        self.vectors = Vectors(bot)
        self.forget = Forgetter(config, store, self._indexer)
        self._models = bot.models
        bot.on_prompt(partial(add_hints, bot, self.glossary))
        bot.on_stored(self._indexer.added)
        bot.on_forget(self._indexer.forgetting)
        bot.every(WORK_SECONDS, self.digester.tick)
        bot.every(WORK_SECONDS, self.vectors.tick)
        bot.every(FORGET_SECONDS, self.forget.tick)

    @property
    def has_vectors(self) -> bool:
        return self._models.has("embedding")

    @property
    def can_digest(self) -> bool:
        return self._models.has("memory")

    def opted_out(self, chat: Chat, user_id: str) -> bool:
        return (chat.key, user_id) in self._indexer.opted_out

    async def recall(
        self, chat: Chat, query: Query, asker: str = "", skip: Collection[int] = ()
    ) -> Recalled:
        """Raises `UserError` for a time that cannot be read, or a name that fits no one person."""
        settings = self.config.settings
        ranked = query.mode not in ("time", "aggregate")
        meaning = await self.vectors.meaning(chat, query.text) if ranked else None
        return await self._database.read_fresh(
            lambda c: Recall(c, settings, chat, query, meaning, asker, skip).run()
        )

    async def remember(self, asked: Line, text: str, person: str = "", topic: str = "") -> Note:
        """Keep a fact on the word of whoever wrote `asked`."""
        chat, settings = asked.chat, self.config.settings.of(asked.chat)
        subject = asked.user_id
        if person.strip() not in ("", "我") and not settings.roleplay:
            subject = (await self.people(chat)).resolve(person)
        if self.opted_out(chat, subject) or self.opted_out(chat, asked.user_id):
            raise UserError("这位成员选择了不被记住")
        if blocked_word(settings, f"{topic} {text}"):
            raise UserError("内容含有屏蔽词，不能记")
        matter, id_ = fold(topic).strip()[:TOPIC_CHARS], self.store.new_id()
        note = Note(
            id_, chat.key, "fact", asked.time, matter, _checked(text), subject, asked.user_id
        )
        note = replace(note, origin="request", lines=(asked.id,))
        if settings.roleplay:
            note = replace(note, kind="episode", topic="剧情", subject="")

        def keep(connection: Connection) -> None:
            if not index.ids_of(connection, note.lines):
                raise UserError("那条消息已经撤回或删除，不能记")
            if not notes.repeats(connection, note):
                add_note(connection, note)

        await self._database.write(keep)
        return note

    async def correct(self, chat: Chat, note_id: int, text: str | None) -> None:
        """Give a note the owner's wording, or with None delete it. Its lines stay."""
        wording = None if text is None else _checked(text)

        def change(connection: Connection) -> None:
            found = [note for note in notes.get(connection, [note_id]) if note.chat == chat.key]
            if not found:
                raise UserError("这条记忆已经不在了")
            drop_notes(connection, [note_id])
            if wording:
                add_note(connection, replace(found[0], text=wording, origin="owner"))

        await self._database.write(change)
        self._indexer.untidy = True

    async def people(self, chat: Chat) -> People:
        settings = self.config.settings
        return await self._database.read_fresh(lambda c: people_of(c, settings, [chat.key]))

    async def notes(
        self, chat: Chat, kind: NoteKind, subject: str = "", limit: int = 50, offset: int = 0
    ) -> list[Note]:
        return await self._database.read_fresh(
            lambda c: notes.page(c, chat.key, kind, subject, limit, offset)
        )

    async def census(self, chat: Chat) -> Census:
        return await self._database.read_fresh(lambda c: members.census(c, chat.key))


def _checked(text: str) -> str:
    if not 0 < len(plain := " ".join(text.split())) <= NOTE_CHARS:
        raise UserError(f"内容不能为空，最多 {NOTE_CHARS} 个字")
    return plain
