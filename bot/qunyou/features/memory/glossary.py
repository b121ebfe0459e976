"""What words mean: by the chat's glossary, else linked groups', the global or the starter one."""

import time
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from itertools import islice
from typing import Literal, NamedTuple

from sqlalchemy import Connection, Text, bindparam, delete, func, select, update

from qunyou.chat.types import Chat, Line, UserError
from qunyou.config.blocked import blocked_word
from qunyou.config.current import Config
from qunyou.config.files import read_bytes
from qunyou.config.paths import resource
from qunyou.features.memory import index, notes
from qunyou.features.memory.hits import Hit, Recalled, flat, people_of, showable
from qunyou.features.memory.index import Entry
from qunyou.features.memory.query import reach
from qunyou.features.memory.settings import MemorySettings
from qunyou.features.memory.sheets import MAX_MEANING_CHARS, MAX_WORD_CHARS, read_sheet
from qunyou.features.memory.tables import jargon
from qunyou.store.sqlite import Prepared, listed, upsert
from qunyou.store.store import Store
from qunyou.text.tokens import fold, holds, tokenize

FEWEST_USES = 3
USES_READ, USES_SHOWN = 100, 5
GLOSSED_CHARS = 2000
IN_FORCE = ("owner", "learned", "starter")

GLOBAL = ""
Status = Literal["owner", "learned", "pending", "rejected", "starter"]

IN_TEXT = Prepared(
    select(jargon).where(
        jargon.c.chat.in_(listed("chats")), bindparam("text", type_=Text).contains(jargon.c.key)
    )
)


class Term(NamedTuple):
    id: int
    chat: str
    key: str
    """The word, folded."""
    word: str
    meaning: str
    status: Status
    time: float


class Slang(NamedTuple):
    word: str
    meaning: str
    lines: tuple[int, ...]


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
        own = await self._database.read(lambda c: _of_chat(c, _place(chat)))
        keys = {term.key for term in own}
        return own if chat else [*own, *(t for t in self.starter.values() if t.key not in keys)]

    async def pending(self) -> dict[Chat, int]:
        """How many terms await the owner."""
        query = select(jargon.c.chat, func.count()).where(jargon.c.status == "pending")
        rows = await self._database.read(lambda c: c.execute(query.group_by(jargon.c.chat)).all())
        return {Chat.parse(key): count for key, count in rows}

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
            for old in _of_chat(connection, place):
                if old.key in terms:
                    _drop(connection, [old.id])
            _save(connection, *terms.values())

        await self._database.write(save)

    async def judge(self, chat: Chat | None, word: str, status: Status | None) -> None:
        """Make a term the owner's, or reject it so that it is not relearned. None drops it."""
        key, id_ = fold(word).strip(), self._store.new_id()
        shipped = None if chat else self.starter.get(key)

        def change(connection: Connection) -> None:
            if not (term := _find(connection, _place(chat), key) or shipped):
                raise UserError(f"词表里没有“{word}”，可能刚被删除")
            if status:
                _save(connection, term._replace(id=term.id or id_, status=status))
            else:
                _drop(connection, [term.id])

        await self._database.write(change)

    async def clear(self, chat: Chat) -> None:
        await self._database.write(lambda c: _drop(c, [term.id for term in _of_chat(c, chat.key)]))

    def _in_force(self, chat: Chat, folded: str) -> dict[str, Term]:
        settings = self._config.settings
        places = [*reach(settings, chat), GLOBAL]
        stored = self._database.peek(lambda c: _in_text(c, places, folded))
        found = {key: term for key, term in self.starter.items() if key in folded}
        for term in sorted(stored, key=lambda term: -places.index(term.chat)):
            if term.status in IN_FORCE:
                found[term.key] = term
            elif term.chat == GLOBAL:
                found.pop(term.key, None)
        return {k: t for k, t in found.items() if not blocked_word(settings, f"{k} {t.meaning}")}


def describe_term(term: Term, limit: int = 500) -> str:
    origin = "（从聊天里推测的）" if term.status == "learned" else ""
    return f"{flat(term.word, 40)}：{flat(term.meaning, limit)}{origin}"


def learn(
    connection: Connection, chat: Chat, slang: Sequence[tuple[int, Slang]], lines: Sequence[Line]
) -> None:
    """Note what a digest found, each under its new id, and adopt what is now used enough."""
    for id_, (word, meaning, cited) in slang:
        old = _find(connection, chat.key, fold(word))
        if not old or old.status in ("learned", "pending"):
            _drop(connection, [old.id] if old else [])
            term = Term(id_, chat.key, fold(word), word, meaning, "pending", time.time())
            _save(connection, term)
            notes.cite(connection, id_, cited)
    said = fold("\n".join(line.text for line in lines))
    for term in _in_text(connection, [chat.key], said):
        # The owner's global meaning, or refusal, gives way only to the owner's approval.
        if term.status == "pending" and not _find(connection, GLOBAL, term.key):
            speakers = [use.user_id for use in _uses(connection, [chat.key], term.key)]
            if len(speakers) >= FEWEST_USES and len(set(speakers)) > chat.is_group:
                _save(connection, term._replace(status="learned"))


def _uses(connection: Connection, chats: Sequence[str], key: str) -> list[Entry]:
    """Members' latest lines that hold the word, newest first."""
    if not (terms := tokenize(key)):
        return []
    ids: list[int] = []
    for partition in index.partitions_of(connection, chats, "lines"):
        ids += index.holding(connection, partition, [terms], USES_READ)[0]
    found = index.load(connection, ids).values()
    uses = [entry for entry in found if entry.user_id and holds(fold(entry.text), key)]
    return sorted(uses, key=lambda entry: entry.time, reverse=True)


def _place(chat: Chat | None) -> str:
    return chat.key if chat else GLOBAL


def _of_chat(connection: Connection, chat: str) -> list[Term]:
    query = select(jargon).filter_by(chat=chat).order_by(jargon.c.time.desc(), jargon.c.key)
    return [Term(*row) for row in connection.execute(query)]


def _in_text(connection: Connection, chats: Sequence[str], folded: str) -> list[Term]:
    """At least those terms whose key is part of the text."""
    return [Term(*row) for row in IN_TEXT.rows(connection, chats=list(chats), text=folded)]


def _find(connection: Connection, chat: str, key: str) -> Term | None:
    row = connection.execute(select(jargon).filter_by(chat=chat, key=key)).first()
    return Term(*row) if row else None


def _drop(connection: Connection, ids: Collection[int]) -> None:
    connection.execute(delete(jargon).where(jargon.c.id.in_(ids)))
    notes.uncite(connection, ids)


def drop_learned(connection: Connection, ids: Collection[int]) -> None:
    """What the owner approved or rejected is theirs now, and outlives the lines it came from.

    A rejection needs only the word, so its learned meaning goes.
    """
    rejected = update(jargon).where(jargon.c.id.in_(ids), jargon.c.status == "rejected")
    connection.execute(rejected.values(meaning=""))
    learned = jargon.c.status.not_in(("owner", "rejected"))
    connection.execute(delete(jargon).where(jargon.c.id.in_(ids), learned))
    notes.uncite(connection, ids)


def _save(connection: Connection, *terms: Term) -> None:
    upsert(connection, jargon, [term._asdict() for term in terms])
