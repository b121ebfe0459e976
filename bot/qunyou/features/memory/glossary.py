"""What words mean: by the chat's glossary, else linked groups', the global or the starter one."""

import time
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from sqlalchemy import Connection

from qunyou.agent.feature import Host
from qunyou.chat.types import Chat, Line
from qunyou.config.blocked import blocked_word
from qunyou.config.files import read_bytes
from qunyou.config.paths import resource
from qunyou.features.memory import index, notes, terms
from qunyou.features.memory.hits import (
    Hit,
    Recalled,
    apply_rulings,
    flat,
    forgotten,
    look_up,
    people_of,
    showable,
)
from qunyou.features.memory.index import Entry
from qunyou.features.memory.query import reach
from qunyou.features.memory.settings import MemorySettings
from qunyou.features.memory.sheets import MAX_MEANING_CHARS, read_sheet
from qunyou.features.memory.term_edits import TermEdits
from qunyou.features.memory.terms import GLOBAL, IN_FORCE, Term, place_of
from qunyou.text.tokens import fold, holds, tokenize

FEWEST_USES = 3
USES_READ, USES_SHOWN = 100, 5
GLOSSED_CHARS, MAX_MATCHES = 2000, 100


class Slang(NamedTuple):
    word: str
    meaning: str
    lines: tuple[int, ...]


class Glossary:
    def __init__(self, bot: Host[MemorySettings]) -> None:
        self._config, self._store, self._database = bot.config, bot.store, bot.store.database
        self.edits = TermEdits(bot, lambda: self.starter)
        self.put, self.judge = self.edits.put, self.edits.judge

    @cached_property
    def starter(self) -> dict[str, Term]:
        rows, _ = read_sheet(read_bytes(resource("jargon.csv")), "jargon.csv")
        return {fold(w): Term(0, GLOBAL, fold(w), w, meaning, "starter", 0) for w, meaning in rows}

    def define(self, chat: Chat, word: str) -> Term | None:
        key = fold(word).strip()
        term = self._in_force(chat, key[:GLOSSED_CHARS]).get(key)
        return term if term and self._allowed(term) else None

    def in_text(self, chat: Chat, text: str) -> Iterator[Term]:
        """The known terms that a text uses, the chat's own first."""
        folded = fold(text[-GLOSSED_CHARS:])[-GLOSSED_CHARS:]
        alone = set(folded.split())
        # A single character is nearly always part of some other word.
        found = [t for key, t in self._in_force(chat, folded).items() if key[1:] or key in alone]
        found.sort(key=lambda term: (term.chat == GLOBAL, -len(term.key)))
        used = [t for t in found[:MAX_MATCHES] if holds(folded, t.key) and self._allowed(t)]
        return (t for t in used if not any(t.key in o.key and t is not o for o in used))

    def sources(self, used: Iterable[Term]) -> list[int]:
        ids = [term.id for term in used if term.chat != GLOBAL]
        cited = self._database.peek(lambda c: notes.cited_by(c, ids)) if ids else {}
        return [line for lines in cited.values() for line in lines]

    async def usage(self, chat: Chat, word: str, skip: Sequence[int] = ()) -> Recalled:
        """The latest lines that use a word."""
        settings = self._config.settings
        chats = reach(settings, chat)

        def find(connection: Connection, gone: set[int]) -> Recalled:
            gone.update(skip)
            uses = (use for use in uses_of(connection, chats, fold(word)) if use.ref not in gone)
            hits = map(Hit, islice(showable(connection, settings, uses), USES_SHOWN))
            recalled = Recalled(chat, people_of(connection, settings, chats), list(hits))
            apply_rulings(connection, settings, recalled)
            return recalled

        return await look_up(self._store, find)

    async def terms(self, chat: Chat | None) -> list[Term]:
        return (await self.page(chat))[0]

    async def page(
        self,
        chat: Chat | None,
        wanted: str = "",
        status: str = "",
        part: slice = slice(0, None),
    ) -> tuple[list[Term], int]:
        """Part of a chat's own terms, and their number. The global ones end with the starter's."""
        starter = {} if chat or status not in ("", "starter") else self.starter

        def read(connection: Connection) -> tuple[list[Term], int]:
            own, total = terms.page(connection, place_of(chat), wanted, status, part)
            covered = terms.find(connection, GLOBAL, starter)
            left = [
                term
                for key, term in starter.items()
                if key not in covered or covered[key].status == "deleted"
                if fold(wanted) in fold(f"{term.word} {term.meaning}")
            ]
            stop = None if part.stop is None else max(part.stop - total, 0)
            return own + left[max(part.start - total, 0) : stop], total + len(left)

        return await self._database.read(read)

    async def pending(self) -> dict[Chat, int]:
        """How many terms await the owner."""
        return {Chat.parse(key): count for key, count in await self._database.read(terms.pending)}

    async def clear(self, chat: Chat) -> None:
        await self._database.write(lambda c: terms.clear(c, chat.key))

    def _in_force(self, chat: Chat, folded: str) -> dict[str, Term]:
        places = [*reach(self._config.settings, chat), GLOBAL]
        stored = self._database.peek(lambda c: terms.in_text(c, places, folded))
        gone = self._database.peek(lambda c: forgotten(c, self._store.lines.going))
        found = {key: term for key, term in self.starter.items() if key in folded}
        for term in sorted(stored, key=lambda term: -places.index(term.chat)):
            if term.status in IN_FORCE and term.id not in gone:
                found[term.key] = term
            elif term.chat == GLOBAL and term.status == "rejected":
                found.pop(term.key, None)
        return found

    def _allowed(self, term: Term) -> bool:
        return not blocked_word(self._config.settings, f"{term.key} {term.meaning}")


def describe_term(term: Term, limit: int = MAX_MEANING_CHARS) -> str:
    """The owner's meaning is never cut."""
    origin = "（从聊天里推测的）" if term.status == "learned" else ""
    meaning = flat(term.meaning, MAX_MEANING_CHARS if term.status == "owner" else limit)
    return f"{flat(term.word, 40)}：{meaning}{origin}"


def learn(
    connection: Connection, chat: Chat, slang: Sequence[tuple[int, Slang]], lines: Sequence[Line]
) -> None:
    """Note what a digest found, each under its new id, and adopt what is now used enough."""
    for id_, (word, meaning, cited) in slang:
        old = terms.find(connection, chat.key, [fold(word)]).get(fold(word))
        if not old or old.status in ("learned", "pending"):
            terms.drop(connection, [old.id] if old else [])
            term = Term(id_, chat.key, fold(word), word, meaning, "pending", time.time())
            terms.save(connection, term)
            notes.cite(connection, id_, cited)
    said = fold("\n".join(line.text for line in lines))
    for term in terms.pending_in(connection, chat.key, said):
        # The owner's global meaning, or refusal, gives way only to the owner's approval.
        if not terms.find(connection, GLOBAL, [term.key]):
            speakers = [use.user_id for use in uses_of(connection, [chat.key], term.key)]
            if len(speakers) >= FEWEST_USES and len(set(speakers)) > chat.is_group:
                terms.save(connection, term._replace(status="learned"))


def uses_of(connection: Connection, chats: Sequence[str], key: str) -> list[Entry]:
    """Members' latest lines that hold the word, newest first."""
    if not (parts := tokenize(key)):
        return []
    ids: list[int] = []
    for partition in index.partitions_of(connection, chats, "lines"):
        ids += index.holding(connection, partition, [parts], USES_READ)[0]
    found = index.load(connection, ids).values()
    uses = [entry for entry in found if entry.user_id and holds(fold(entry.text), key)]
    return sorted(uses, key=lambda entry: entry.time, reverse=True)
