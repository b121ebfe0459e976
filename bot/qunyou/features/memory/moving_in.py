"""Another bot's lines, facts, episodes, slang and expressions."""

import textwrap
import time
from dataclasses import replace

from sqlalchemy import Connection

from qunyou.agent.belongings import SOMEONE, Expression, History, Jargon, Recollection
from qunyou.agent.feature import Host
from qunyou.chat.types import UserError
from qunyou.config.blocked import blocked_word
from qunyou.features.memory import members, notes, terms
from qunyou.features.memory.expressions import Expressions
from qunyou.features.memory.importing import Import, Imported, is_running
from qunyou.features.memory.indexer import add_note
from qunyou.features.memory.notes import NOTE_CHARS, TOPIC_CHARS, Note, NoteKind
from qunyou.features.memory.settings import MemorySettings
from qunyou.features.memory.sheets import MAX_MEANING_CHARS, MAX_WORD_CHARS
from qunyou.features.memory.staging import Log
from qunyou.features.memory.terms import Term, place_of
from qunyou.text.tokens import fold


class MovingIn:
    def __init__(self, bot: Host[MemorySettings], expressions: Expressions) -> None:
        self._config, self._store, self._database = bot.config, bot.store, bot.store.database
        bot.take_over(History, self._history)
        bot.take_over(Recollection, self._recollection)
        bot.take_over(Jargon, self._jargon)
        bot.take_over(Expression, lambda old, dry: expressions.add(*old, dry=dry))

    async def _history(self, history: History, dry: bool) -> bool:
        # There, a line with no known speaker may be that of the member who opted out.
        wary = {chat for chat, _ in await self._database.read(members.opted_out)}
        unsigned = 0

        def log() -> Log:
            nonlocal unsigned
            for number, line in enumerate(history.lines, 1):
                if line.user_id == SOMEONE and not line.bot and line.chat.key in wary:
                    unsigned += 1
                else:
                    yield number, line

        def count(now: Imported) -> None:
            history.done, history.added, history.known = now.done, now.added, now.known
            history.withheld = now.withheld + now.expired + unsigned

        if not dry:
            config = self._config
            job = Import(config, self._store, export=True, alone=lambda: not is_running(config))
            try:
                await job.run(log(), count)
            finally:
                count(job.result)
        return True

    async def _recollection(self, old: Recollection, dry: bool) -> bool:
        """An episode cites a line of each who spoke in it, and so is forgotten with them."""
        chat, subject, settings = old.chat.key, old.subject, self._config.settings.of(old.chat)
        if blocked_word(settings, f"{old.title} {old.text}"):
            raise UserError("含有屏蔽词")
        if settings.has_expired(old.start):
            raise UserError("超过了记忆的保留天数")
        title, parts = old.title[:TOPIC_CHARS], textwrap.wrap(old.text, NOTE_CHARS)
        kind: NoteKind = "fact" if subject else "episode"
        blank = Note(0, chat, kind, old.start, title, "", subject, subject, "import")

        def keep(connection: Connection) -> bool:
            named = {(chat, user_id) for user_id in (subject, *old.people)}
            if named & members.opted_out(connection):
                raise UserError("提到了不愿被记住的成员")
            cited = members.first_lines(connection, chat, old.start, old.end) if old.end else ()
            new = False
            for part in parts:
                note = replace(blank, text=part, lines=cited)
                if not notes.repeats(connection, note):
                    new = True
                    if not dry:
                        add_note(connection, replace(note, id=self._store.new_id()))
            return new

        return await (self._database.read(keep) if dry else self._database.write(keep))

    async def _jargon(self, old: Jargon, dry: bool) -> bool:
        if len(old.word) > MAX_WORD_CHARS:
            raise UserError(f"词超过了 {MAX_WORD_CHARS} 个字")
        place, key, meaning = place_of(old.chat), fold(old.word), old.meaning[:MAX_MEANING_CHARS]

        def keep(connection: Connection) -> bool:
            if terms.find(connection, place, [key]):
                return False
            if not dry:
                id_, now = self._store.new_id(), time.time()
                terms.save(connection, Term(id_, place, key, old.word, meaning, old.status, now))
            return True

        return await (self._database.read(keep) if dry else self._database.write(keep))
