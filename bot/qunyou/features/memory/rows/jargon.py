"""The glossaries: one for each chat, and the owner's global one."""

from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from sqlalchemy import Connection, Text, bindparam, delete, func, select, update

from qunyou.features.memory.rows import notes
from qunyou.features.memory.tables import jargon
from qunyou.store.sqlite import Prepared, listed, upsert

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


def of_chat(connection: Connection, chat: str) -> list[Term]:
    query = select(jargon).filter_by(chat=chat).order_by(jargon.c.time.desc(), jargon.c.key)
    return [Term(*row) for row in connection.execute(query)]


def in_text(connection: Connection, chats: Sequence[str], folded: str) -> list[Term]:
    """At least those terms whose key is part of the text."""
    return [Term(*row) for row in IN_TEXT.rows(connection, chats=list(chats), text=folded)]


def pending(connection: Connection) -> dict[str, int]:
    """How many terms await the owner, by chat."""
    query = select(jargon.c.chat, func.count()).where(jargon.c.status == "pending")
    return {row[0]: row[1] for row in connection.execute(query.group_by(jargon.c.chat))}


def find(connection: Connection, chat: str, key: str) -> Term | None:
    row = connection.execute(select(jargon).filter_by(chat=chat, key=key)).first()
    return Term(*row) if row else None


def save(connection: Connection, terms: Sequence[Term]) -> None:
    upsert(connection, jargon, [term._asdict() for term in terms])


def drop(connection: Connection, ids: Collection[int]) -> None:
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
