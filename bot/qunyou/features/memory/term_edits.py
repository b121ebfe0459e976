"""The owner writes, approves, rejects or deletes terms, or has second thoughts."""

import asyncio
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any
from zlib import crc32

from sqlalchemy import Connection

from qunyou.agent.feature import Host
from qunyou.agent.trash import Copy, Restorer
from qunyou.chat.types import Chat, UserError
from qunyou.features.memory import notes, rulings, terms
from qunyou.features.memory.pacing import paced
from qunyou.features.memory.rulings import Ruling
from qunyou.features.memory.settings import MemorySettings
from qunyou.features.memory.sheets import MAX_MEANING_CHARS, MAX_WORD_CHARS
from qunyou.features.memory.terms import Status, Term, place_of
from qunyou.store.lines import is_kept
from qunyou.text.tokens import fold

CHUNK = 500
Cited = tuple[Term, Sequence[int]]
"""A term and the lines that it was learned from."""


class TermEdits:
    def __init__(
        self, bot: Host[MemorySettings], starter: Callable[[], Mapping[str, Term]]
    ) -> None:
        self._bot, self._database, self._starter = bot, bot.store.database, starter
        bot.trash.kinds["term"] = Restorer("黑话", self._restore)
        bot.trash.kinds["terms"] = Restorer("一批黑话", self._restore, _without)

    async def present(self, chat: Chat | None, keys: Collection[str]) -> dict[str, Term]:
        """What this glossary has under those keys. The global one has the starter terms too."""
        starter = {} if chat else self._starter()
        own = await self._database.read(lambda c: terms.find(c, place_of(chat), keys))
        shown = {k: t for k, t in own.items() if t.status != "deleted" or k not in starter}
        return {key: term for key, term in starter.items() if key in keys} | shown

    async def put(
        self, chat: Chat | None, rows: Sequence[tuple[str, str]], why: str = "修改前的意思"
    ) -> bool:
        """Set the owner's meanings. True if a copy was kept of any that they replace."""

        def make(word: str, meaning: str) -> Cited:
            word, meaning = word.strip(), meaning.strip()
            if not word or not meaning:
                raise UserError("词和意思都不能空着")
            if len(word) > MAX_WORD_CHARS or len(meaning) > MAX_MEANING_CHARS:
                raise UserError(f"词最多 {MAX_WORD_CHARS} 个字，意思最多 {MAX_MEANING_CHARS} 个字")
            return Term(0, place_of(chat), fold(word), word, meaning, "owner", now), ()

        now = time.time()
        return await self._replace(
            chat, await asyncio.to_thread(lambda: [make(*r) for r in rows]), why
        )

    async def judge(
        self, chat: Chat | None, word: str, status: Status | None, seen: str | None = None
    ) -> None:
        """Approve, reject or delete a term. None takes a rejection back.

        `seen` is the `fingerprint` of the term that the owner had before them.
        """
        key, id_ = fold(word).strip(), self._bot.store.new_id()
        shipped = None if chat else self._starter().get(key)

        def change(connection: Connection) -> None:
            term = terms.find(connection, place_of(chat), [key]).get(key)
            if term and term.status == "deleted" and shipped:
                terms.drop(connection, [term.id])
            if not (term := term if term and term.status != "deleted" else shipped):
                raise UserError(f"词表里没有“{word}”，可能刚被删除")
            if seen is not None and seen != fingerprint(term):
                raise UserError(f"“{word}”刚在别处改过，请看过现在的样子再决定")
            if status == "owner" and not term.meaning:
                raise UserError(f"“{word}”的意思已经随原来的消息删除了，请点“修改”写一个")
            cited = notes.cited_by(connection, [term.id])[term.id]
            if status in ("rejected", "deleted"):
                _rule(connection, term, cited)
            else:
                rulings.lift(connection, [term.id])
            if status == "deleted":
                self._bot.trash.add(connection, _copy(chat, [(term, ())], "删除"))
                notes.uncite(connection, [term.id])
                term = term._replace(meaning="")
            if status:
                terms.save(connection, term._replace(id=term.id or id_, status=status))
            else:
                terms.drop(connection, [term.id])

        await self._database.write(change)

    async def _restore(self, copy: Copy) -> str:
        if not (kept := [(Term(*row), lines) for row, lines in copy.data]):
            raise UserError("这些词义来自已经删除的消息，无法找回")
        await self._replace(copy.chat, kept, "找回旧的一份时被换下")
        return f"已找回 {_name(kept)}"

    async def _replace(self, chat: Chat | None, new: Sequence[Cited], why: str) -> bool:
        by_key = {term.key: (term, lines) for term, lines in new}

        def losing(connection: Connection) -> list[Cited]:
            old = terms.find(connection, place_of(chat), by_key).values()
            lost = [term for term in old if term.meaning not in ("", by_key[term.key][0].meaning)]
            cited = notes.cited_by(connection, [term.id for term in lost if term.status != "owner"])
            return [(term, cited[term.id]) for term in lost]

        def save(part: Sequence[Cited], connection: Connection) -> None:
            old = terms.find(connection, place_of(chat), [term.key for term, _ in part])
            cited = notes.cited_by(connection, [term.id for term in old.values()])
            saving = []
            for term, lines in part:
                if term.id:  # It comes from the trash.
                    rulings.lift(connection, [term.id] if term.status != "rejected" else [])
                elif (was := old.get(term.key)) and was.meaning != term.meaning:
                    _rule(connection, was, cited[was.id] if was.status != "owner" else ())
                id_ = old[term.key].id if term.key in old else self._bot.store.new_id()
                saving.append((term._replace(id=id_), lines))
            notes.uncite(connection, list(cited))
            terms.save(connection, *(term for term, _ in saving))
            for term, lines in saving:
                notes.cite(connection, term.id, [i for i in lines if is_kept(connection, i)])

        lost, rows = await self._database.read(losing), list(by_key.values())
        async with self._bot.trash.keeping(_copy(chat, lost, why) if lost else None):
            for start in range(0, len(rows), CHUNK):
                writing = self._database.write(partial(save, rows[start : start + CHUNK]))
                await (paced(writing) if start else writing)
        return bool(lost)


def fingerprint(term: Term) -> str:
    """A guess that comes into force by itself is still the same guess."""
    status = "learned" if term.status == "pending" else term.status
    return f"{crc32(f'{status} {term.meaning}'.encode(errors='replace')):x}"


def _rule(connection: Connection, term: Term, lines: Sequence[int]) -> None:
    if lines:
        rulings.add(connection, Ruling(-term.id, term.chat, "term"), lines)


def _copy(chat: Chat | None, kept: Sequence[Cited], why: str) -> Copy:
    kind, detail = ("terms", "") if kept[1:] else ("term", kept[0][0].meaning)
    lines = {line for _, cited in kept for line in cited}
    return Copy(kind, _name(kept), why, detail, kept, chat=chat, lines=lines)


def _name(kept: Sequence[Cited]) -> str:
    return f"{len(kept)} 个词" if kept[1:] else kept[0][0].word


def _without(data: Any, ids: set[int]) -> Any:
    return [(row, lines) for row, lines in data if ids.isdisjoint(lines)]
