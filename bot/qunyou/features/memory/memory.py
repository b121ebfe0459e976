"""Long-term memory, as the rest of the bot sees it."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

from sqlalchemy import Connection

from qunyou.agent.accounts import Link
from qunyou.agent.feature import Host
from qunyou.chat.types import Chat, Line, UserError
from qunyou.config.blocked import blocked_word
from qunyou.features.memory import index, members, notes, own_lines, rulings
from qunyou.features.memory.aside import Aside
from qunyou.features.memory.corrections import Corrections, checked
from qunyou.features.memory.digest import Digester
from qunyou.features.memory.expression_learning import add_expressions
from qunyou.features.memory.expressions import Expressions
from qunyou.features.memory.forgetting import Forgetter
from qunyou.features.memory.glossary import Glossary
from qunyou.features.memory.hints import add_hints
from qunyou.features.memory.hits import Recalled, forgotten, look_up, people_of
from qunyou.features.memory.indexer import Indexer, add_note
from qunyou.features.memory.log_upload import LogUpload
from qunyou.features.memory.members import Census
from qunyou.features.memory.notes import TOPIC_CHARS, Note, NoteKind
from qunyou.features.memory.query import People, Query
from qunyou.features.memory.recall import Recall
from qunyou.features.memory.settings import MemorySettings
from qunyou.features.memory.undigested import Undigested
from qunyou.features.memory.vectors import Vectors
from qunyou.text.tokens import fold

WORK_SECONDS = 3
FORGET_SECONDS = 60


class Memory:
    def __init__(self, bot: Host[MemorySettings]) -> None:
        config, store = bot.config, bot.store
        self.config, self.store, self._database = config, store, store.database
        self._indexer = Indexer(config, store.database.peek(members.opted_out))
        self.glossary = Glossary(bot)
        self.expressions = Expressions(bot)
        self.digester = Digester(bot, self._indexer)
        self.vectors = Vectors(bot)
        self.forget = Forgetter(bot, self._indexer)
        self.correct = Corrections(bot, self._indexer).correct
        self.aside = Aside(self._indexer)
        self.digests = self._indexer.digests
        self.undigested = Undigested(bot, self.digests)
        self.upload = LogUpload(bot)
        self._models, self._personas = bot.models, bot.personas
        bot.on_prompt(partial(add_hints, bot, self.glossary))
        bot.on_prompt(partial(add_expressions, bot))
        bot.on_stored(self._indexer.added)
        bot.on_reworded(self._indexer.reworded)
        bot.on_forget(self._indexer.forgetting)

        def claim_lines(link: Link) -> None:
            chats = [known.chat for known in store.chats.all()]
            bot.jobs.start(own_lines.claim(store.database, [link.account], chats))

        bot.on_link(claim_lines)

        async def start_digests() -> None:
            bot.jobs.start(self.digester.tick())  # The next tick must not wait for a slow call.

        bot.every(WORK_SECONDS, start_digests)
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
        players = [*self._personas.of(chat, settings.of(chat)).players.items()]

        def find(connection: Connection, gone: set[int]) -> Recalled:
            passed = {*skip, *gone}
            return Recall(connection, settings, chat, query, meaning, asker, passed, players).run()

        return await look_up(self.store, find)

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
            id_, chat.key, "fact", asked.time, matter, checked(text), subject, asked.user_id
        )
        note = replace(note, origin="request", lines=(asked.id,))
        if settings.roleplay:
            note = replace(note, kind="episode", topic="剧情", subject="")

        def keep(connection: Connection) -> None:
            if not index.ids_of(connection, note.lines):
                raise UserError("那条消息已经撤回或删除，不能记")
            names = [name for _, name in members.names_in(connection, [chat.key], [subject])]
            if rulings.restated(connection, note, names):
                raise UserError("主人判定过这件事有误，不能再记")
            if not notes.repeats(connection, note):
                add_note(connection, note)

        await self._database.write(keep)
        return note

    async def people(self, chat: Chat) -> People:
        settings = self.config.settings
        return await self._database.read_fresh(lambda c: people_of(c, settings, [chat.key]))

    async def notes(
        self, chat: Chat, kind: NoteKind, subject: str = "", limit: int = 50, offset: int = 0
    ) -> list[Note]:
        going = set(self.store.lines.going)

        def read(connection: Connection) -> list[Note]:
            found = notes.page(connection, chat.key, kind, subject, limit, offset)
            gone = forgotten(connection, going)
            return [note for note in found if note.id not in gone]

        return await self._database.read_fresh(read)

    async def episodes(self, chat: Chat, start: float, end: float) -> list[Note]:
        """What the digests made of a period, oldest first."""
        settings, going = self.config.settings, set(self.store.lines.going)

        def read(connection: Connection) -> list[Note]:
            gone = forgotten(connection, going)
            return [
                note
                for note in notes.episodes(connection, chat.key, start, end)
                if note.id not in gone and not blocked_word(settings, f"{note.topic} {note.text}")
            ]

        return await self._database.read_fresh(read)

    async def overruled(self, line_ids: Collection[int]) -> set[int]:
        """Those of the lines behind a fact or an episode that the owner deleted or corrected."""
        ruled = await self._database.read(lambda c: rulings.on_lines(c, line_ids))
        return {line for line, ruling in ruled if ruling.kind in ("fact", "episode")}

    async def census(self, chat: Chat) -> Census:
        return await self._database.read_fresh(lambda c: members.census(c, chat.key))
