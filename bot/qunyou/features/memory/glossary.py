"""What words mean: by the chat's glossary, else linked groups', the global or the starter one."""

import time
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import islice

from sqlalchemy import Connection

from qunyou.chat.errors import UserError
from qunyou.chat.identity import Chat
from qunyou.chat.line import Line
from qunyou.config.blocked import blocked_word
from qunyou.config.current import Config
from qunyou.config.files import read_bytes
from qunyou.config.paths import resource
from qunyou.features.memory.findings import Slang
from qunyou.features.memory.hits import people_of, showable
from qunyou.features.memory.query import Hit, Recalled, reach
from qunyou.features.memory.rows import index, jargon, notes
from qunyou.features.memory.rows.index import Entry
from qunyou.features.memory.rows.jargon import GLOBAL, Status, Term
from qunyou.features.memory.settings import MemorySettings
from qunyou.features.memory.sheets import MAX_MEANING_CHARS, MAX_WORD_CHARS, read_sheet
from qunyou.store.store import Store
from qunyou.text.tokens import fold, holds, tokenize

FEWEST_USES = 3
USES_READ, USES_SHOWN = 100, 5
GLOSSED_CHARS = 2000
IN_FORCE = ("owner", "learned", "starter")


class Glossary:
    def __init__(self, config: Config[MemorySettings], store: Store) -> None:
        self._config, self._store, self._database = config, store, store.database

    @cached_property
    def starter(self) -> dict[str, Term]:
        rows, _ = read_sheet(read_bytes(resource("jargon.csv")), "jargon.csv")
        return {fold(w): Term(0, GLOBAL, fold(w), w, meaning, "starter", 0) for w, meaning in rows}

    def define(self, chat: Chat, word: str) -> Term | None:
        key = fold(word).strip()
        return self._in_force(chat, key).get(key)

    def in_text(self, chat: Chat, text: str) -> list[Term]:
        """The known terms that a text uses, the chat's own first."""
        folded = fold(text[-GLOSSED_CHARS:])
        found = [
            term
            for key, term in self._in_force(chat, folded).items()
            # A single character is nearly always part of some other word.
            if (holds(folded, key) if key[1:] else key in folded.split())
        ]
        whole = (t for t in found if not any(t.key in o.key and t is not o for o in found))
        return sorted(whole, key=lambda term: term.chat == GLOBAL)

    def sources(self, terms: Iterable[Term]) -> list[int]:
        ids = [term.id for term in terms if term.chat != GLOBAL]
        cited = self._database.peek(lambda c: notes.cited_by(c, ids)) if ids else {}
        return [line for lines in cited.values() for line in lines]

    async def usage(self, chat: Chat, word: str, skip: Sequence[int] = ()) -> Recalled:
        """The latest lines that use a word."""
        settings = self._config.settings
        chats = reach(settings, chat)

        def find(connection: Connection) -> Recalled:
            uses = (use for use in _uses(connection, chats, fold(word)) if use.ref not in skip)
            hits = map(Hit, islice(showable(connection, settings, uses), USES_SHOWN))
            return Recalled(chat, people_of(connection, settings, chats), list(hits))

        return await self._database.read_fresh(find)

    async def terms(self, chat: Chat | None) -> list[Term]:
        """A chat's own terms; with None, the global ones and the starter terms they leave."""
        own = await self._database.read(lambda c: jargon.of_chat(c, _place(chat)))
        keys = {term.key for term in own}
        return own if chat else [*own, *(t for t in self.starter.values() if t.key not in keys)]

    async def pending(self) -> dict[Chat, int]:
        counts = await self._database.read(jargon.pending)
        return {Chat.parse(key): count for key, count in counts.items()}

    async def put(self, chat: Chat | None, rows: Sequence[tuple[str, str]]) -> None:
        """Set the owner's meanings."""
        place, terms = _place(chat), {}
        for word, meaning in ((word.strip(), meaning.strip()) for word, meaning in rows):
            if not word or not meaning:
                raise UserError("词和意思都不能空着")
            if len(word) > MAX_WORD_CHARS or len(meaning) > MAX_MEANING_CHARS:
                raise UserError(f"词最多 {MAX_WORD_CHARS} 个字，意思最多 {MAX_MEANING_CHARS} 个字")
            key, id_ = fold(word), self._store.new_id()
            terms[key] = Term(id_, place, key, word, meaning, "owner", time.time())

        def save(connection: Connection) -> None:
            for old in jargon.of_chat(connection, place):
                if old.key in terms:
                    jargon.drop(connection, [old.id])
            jargon.save(connection, list(terms.values()))

        await self._database.write(save)

    async def judge(self, chat: Chat | None, word: str, status: Status) -> None:
        """Approve a term as the owner's, or reject it so that it is not learned again."""
        id_ = self._store.new_id()
        await self._change(
            chat,
            word,
            lambda c, term: jargon.save(c, [term._replace(id=term.id or id_, status=status)]),
        )

    async def remove(self, chat: Chat | None, word: str) -> None:
        await self._change(chat, word, lambda c, term: jargon.drop(c, [term.id]))

    async def _change(
        self, chat: Chat | None, word: str, change: Callable[[Connection, Term], None]
    ) -> None:
        key = fold(word).strip()
        shipped = None if chat else self.starter.get(key)

        def apply(connection: Connection) -> None:
            if not (term := jargon.find(connection, _place(chat), key) or shipped):
                raise UserError(f"词表里没有“{word}”，可能刚被删除")
            change(connection, term)

        await self._database.write(apply)

    def _in_force(self, chat: Chat, folded: str) -> dict[str, Term]:
        settings = self._config.settings
        places = [*reach(settings, chat), GLOBAL]
        stored = self._database.peek(lambda c: jargon.in_text(c, places, folded))
        found = {key: term for key, term in self.starter.items() if key in folded}
        for term in sorted(stored, key=lambda term: -places.index(term.chat)):
            if term.status in IN_FORCE:
                found[term.key] = term
            elif term.chat == GLOBAL:
                found.pop(term.key, None)
        return {k: t for k, t in found.items() if not blocked_word(settings, f"{k} {t.meaning}")}


def learn(
    connection: Connection, chat: Chat, slang: Sequence[tuple[int, Slang]], lines: Sequence[Line]
) -> None:
    """Note what a digest found, each under its new id, and adopt what is now used enough."""
    for id_, (word, meaning, cited) in slang:
        old = jargon.find(connection, chat.key, fold(word))
        if not old or old.status in ("learned", "pending"):
            jargon.drop(connection, [old.id] if old else [])
            term = Term(id_, chat.key, fold(word), word, meaning, "pending", time.time())
            jargon.save(connection, [term])
            notes.cite(connection, id_, cited)
    said = fold("\n".join(line.text for line in lines))
    for term in jargon.in_text(connection, [chat.key], said):
        # The owner's global meaning, or refusal, gives way only to the owner's approval.
        if term.status == "pending" and not jargon.find(connection, GLOBAL, term.key):
            speakers = [use.user_id for use in _uses(connection, [chat.key], term.key)]
            if len(speakers) >= FEWEST_USES and len(set(speakers)) > chat.is_group:
                jargon.save(connection, [term._replace(status="learned")])


def _uses(connection: Connection, chats: Sequence[str], key: str) -> list[Entry]:
    """Members' latest lines that hold the word, newest first."""
    if not (terms := tokenize(key)):
        return []
    shelves = [shelf for shelf in index.shelves_of(connection, chats) if shelf.kind == "lines"]
    ids = [i for shelf in shelves for i in index.holding(connection, shelf, [terms], USES_READ)[0]]
    found = index.load(connection, ids).values()
    uses = [entry for entry in found if entry.user_id and holds(fold(entry.text), key)]
    return sorted(uses, key=lambda entry: entry.time, reverse=True)


def _place(chat: Chat | None) -> str:
    return chat.key if chat else GLOBAL
