"""The stored expressions: ways of speaking that a group shares, each with its situation."""

import re
from collections.abc import Collection, Iterable
from typing import Literal, NamedTuple

from sqlalchemy import Connection, bindparam, delete, select, update

from qunyou.features.memory import notes
from qunyou.features.memory.tables import expressions
from qunyou.store.sqlite import Prepared, upsert
from qunyou.text.tokens import fold

Status = Literal["owner", "learned", "rejected", "deleted"]
IN_FORCE = ("owner", "learned")
BLANK = "…"

IN_CHAT = select(expressions).where(expressions.c.chat == bindparam("chat"))
ALL = Prepared(IN_CHAT.order_by(expressions.c.time.desc(), expressions.c.id.desc()))
USABLE = Prepared(
    IN_CHAT.where((expressions.c.status == "owner") | (expressions.c.status == "learned"))
)


class Expression(NamedTuple):
    id: int
    chat: str
    key: str
    style: str
    situation: str
    status: Status
    time: float


def key_of(style: str) -> str:
    """Its fixed words, with a `BLANK` wherever it has a blank, a space or punctuation."""
    folded = fold(style)
    return BLANK.join(re.findall(r"[^\W_]+", folded)) or folded.replace(".", " ").strip()


def of_chat(connection: Connection, chat: str) -> dict[str, Expression]:
    """By key, newest first."""
    return {one.key: one for one in map(Expression._make, ALL.rows(connection, chat=chat))}


def in_force(connection: Connection, chat: str) -> list[Expression]:
    return [*map(Expression._make, USABLE.rows(connection, chat=chat))]


def is_ruled_out(known: Iterable[Expression], key: str) -> bool:
    """A word more or less does not make a rejected one new."""
    words = key.replace(BLANK, "")
    ruled = (one.key.replace(BLANK, "") for one in known if one.status not in IN_FORCE)
    pairs = (sorted((words, other), key=len) for other in ruled)
    return any(short == long or (short[1:] and short in long) for short, long in pairs)


def save(connection: Connection, expression: Expression) -> None:
    upsert(connection, expressions, [expression._asdict()])


def drop(connection: Connection, ids: Collection[int]) -> None:
    connection.execute(delete(expressions).where(expressions.c.id.in_(ids)))
    notes.uncite(connection, ids)


def drop_learned(connection: Connection, ids: Collection[int]) -> None:
    """Their lines are going. A rejection needs only the words, so its situation goes too."""
    these = expressions.c.id.in_(ids)
    connection.execute(update(expressions).where(these).values(situation=""))
    learned = select(expressions.c.id).where(these).filter_by(status="learned")
    drop(connection, connection.scalars(learned).all())


def clear(connection: Connection, chat: str, *, rulings: bool) -> None:
    known = of_chat(connection, chat).values()
    drop(connection, [one.id for one in known if rulings or one.status == "learned"])
