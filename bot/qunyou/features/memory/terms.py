"""The stored glossaries: each chat's, and the global one."""

from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from sqlalchemy import Connection, bindparam, delete, func, select, update

from qunyou.chat.types import Chat
from qunyou.features.memory import notes
from qunyou.features.memory.tables import jargon
from qunyou.store.sqlite import Prepared, listed, upsert
from qunyou.text.tokens import fold

GLOBAL = ""
Status = Literal["owner", "learned", "pending", "rejected", "deleted", "starter"]
IN_FORCE = ("owner", "learned", "starter")

NEWEST_FIRST = (jargon.c.time.desc(), jargon.c.status.desc(), jargon.c.id.desc())
BY_KEYS = Prepared(
    select(jargon).where(jargon.c.chat.in_(listed("chats")), jargon.c.key.in_(listed("keys")))
)
_part = listed("parts").subquery()
BEGINNINGS = Prepared(
    select(_part.c.value).where(
        select(jargon.c.key)
        .where(jargon.c.chat.in_(listed("chats")), jargon.c.key >= _part.c.value)
        .where(jargon.c.key < _part.c.value.concat(bindparam("highest", "\U0010ffff")))
        .exists()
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


def place_of(chat: Chat | None) -> str:
    return chat.key if chat else GLOBAL


def find(connection: Connection, chat: str, keys: Collection[str]) -> dict[str, Term]:
    rows = BY_KEYS.rows(connection, chats=[chat], keys=list(keys))
    return {term.key: term for term in map(Term._make, rows)}


def in_text(connection: Connection, chats: Sequence[str], folded: str) -> list[Term]:
    """The terms whose key is part of the text, at a cost that does not grow with the glossary.

    The part that starts at each character is made longer for as long as some key begins with it.
    """
    text = folded.replace("\0", " ").encode(errors="replace").decode()
    starts, size, begun = list(range(len(text))), 1, set[str]()
    while parts := {at: text[at : at + size] for at in starts if at + size <= len(text)}:
        rows = BEGINNINGS.rows(connection, chats=list(chats), parts=list({*parts.values()}))
        begun.update(part for (part,) in rows)
        starts, size = [at for at, part in parts.items() if part in begun], size + 1
    rows = BY_KEYS.rows(connection, chats=list(chats), keys=list(begun)) if begun else []
    return [Term(*row) for row in rows]


def page(
    connection: Connection, chat: str, wanted: str, status: str, part: slice
) -> tuple[list[Term], int]:
    """Those that await the owner, then the newest; and how many there are in all."""
    query = select(jargon).where(jargon.c.chat == chat, jargon.c.status != "deleted")
    if status:
        query = query.where(jargon.c.status == status)
    if wanted:
        in_word = jargon.c.key.contains(fold(wanted), autoescape=True)
        query = query.where(in_word | jargon.c.meaning.contains(wanted, autoescape=True))
    found: list[Term] = []
    total, awaits = 0, jargon.c.status == "pending"
    for some in (query.where(awaits), query.where(~awaits)):
        start = max(part.start - total, 0)
        limit = None if part.stop is None else max(part.stop - total - start, 0)
        shown = some.order_by(*NEWEST_FIRST).limit(limit).offset(start)
        found += map(Term._make, connection.execute(shown))
        total += connection.scalar(some.with_only_columns(func.count())) or 0
    return found, total


def pending(connection: Connection) -> list[tuple[str, int]]:
    query = select(jargon.c.chat, func.count()).where(jargon.c.status == "pending")
    return [(chat, count) for chat, count in connection.execute(query.group_by(jargon.c.chat))]


def pending_in(connection: Connection, chat: str, folded: str) -> list[Term]:
    used = func.instr(folded, jargon.c.key) > 0
    query = select(jargon).filter_by(chat=chat, status="pending").where(used)
    return [Term(*row) for row in connection.execute(query)]


def save(connection: Connection, *terms: Term) -> None:
    upsert(connection, jargon, [term._asdict() for term in terms])


def drop(connection: Connection, ids: Collection[int]) -> None:
    connection.execute(delete(jargon).where(jargon.c.id.in_(ids)))
    notes.uncite(connection, ids)


def clear(connection: Connection, chat: str) -> None:
    """For a chat whose lines have gone, so that no term cites any."""
    connection.execute(delete(jargon).filter_by(chat=chat))


def drop_learned(connection: Connection, ids: Collection[int]) -> None:
    """What the owner approved or rejected is theirs now, and outlives the lines it came from.

    A rejection needs only the word, so its learned meaning goes.
    """
    rejected = update(jargon).where(jargon.c.id.in_(ids), jargon.c.status == "rejected")
    connection.execute(rejected.values(meaning=""))
    drop(connection, learned_among(connection, ids))


def learned_among(connection: Connection, ids: Collection[int]) -> list[int]:
    guessed = jargon.c.status.in_(("learned", "pending"))
    return list(connection.scalars(select(jargon.c.id).where(jargon.c.id.in_(ids), guessed)))
