"""What the owner deleted or corrected, kept so that it is not learned again.

A ruling has the negative of the id of the note or term that it is about, and cites the same lines.
Its wording goes when any of them is forgotten. Only a checksum of it stays.
"""

import time
from collections.abc import Collection, Iterable, Sequence
from typing import Literal, NamedTuple
from zlib import crc32

from sqlalchemy import Connection, bindparam, delete, exists, insert, select, update

from qunyou.features.memory import notes
from qunyou.features.memory.notes import Note
from qunyou.features.memory.tables import rulings, sources
from qunyou.store.sqlite import Prepared, listed
from qunyou.text.tokens import fold, is_ideograph, tokenize

Kind = Literal["fact", "episode", "term", "replaced"]
"""The last is no ruling of the owner's, but all that is left of an outdated fact."""

COMPARED = 200
ALIKE = 0.6
NEGATIONS = "不没"

ON_LINES = Prepared(
    select(sources.c.line_id, rulings)
    .join_from(sources, rulings, rulings.c.id == sources.c.derived_id)
    .where(sources.c.line_id.in_(listed("lines")))
)
ABOUT = Prepared(
    select(rulings)
    .where(rulings.c.chat == bindparam("chat"), rulings.c.subject.in_(listed("users")))
    .where(rulings.c.checksum != 0)
    .order_by(rulings.c.time.desc())
    .limit(bindparam("limit"))
)


class Ruling(NamedTuple):
    id: int
    chat: str
    kind: Kind
    subject: str = ""
    speaker: str = ""
    topic: str = ""
    text: str = ""
    checksum: int = 0
    time: float = 0


def rule(connection: Connection, note: Note) -> None:
    said = note.subject, note.speaker, note.topic, note.text, _checksum(note.text)
    add(connection, Ruling(-note.id, note.chat, note.kind, *said), note.lines)


def add(connection: Connection, ruling: Ruling, line_ids: Collection[int]) -> None:
    connection.execute(insert(rulings), ruling._replace(time=time.time())._asdict())
    notes.cite(connection, ruling.id, line_ids)


def lift(connection: Connection, ids: Iterable[int]) -> None:
    """Take back every ruling on these notes or terms."""
    own = [-id_ for id_ in ids]
    connection.execute(delete(rulings).where(rulings.c.id.in_(own)))
    notes.uncite(connection, own)


def lift_wording(connection: Connection, note: Note) -> None:
    """The owner now holds this wording right. The note's lines stay corrected."""
    same = update(rulings).filter_by(id=-note.id, checksum=_checksum(note.text))
    connection.execute(same.values(topic="", text="", checksum=0))


def blank(connection: Connection, ids: Collection[int]) -> None:
    """One of their lines has gone. Those that then say nothing at all are dropped."""
    these, cited = rulings.c.id.in_(ids), exists().where(sources.c.derived_id == rulings.c.id)
    connection.execute(update(rulings).where(these).values(topic="", text=""))
    connection.execute(delete(rulings).where(these, rulings.c.checksum == 0, ~cited))


def erase(connection: Connection, chat: str, user_id: str | None) -> None:
    """Leave nothing of a member in them; with None, drop all of the chat's."""
    here = rulings.c.chat == chat
    if user_id is None:
        cited = sources.c.derived_id.in_(select(rulings.c.id).where(here))
        connection.execute(delete(sources).where(cited))
        connection.execute(delete(rulings).where(here))
    else:
        theirs = (rulings.c.subject == user_id) | (rulings.c.speaker == user_id)
        empty = dict.fromkeys(("subject", "speaker", "topic", "text"), "")
        connection.execute(update(rulings).where(here, theirs).values(checksum=0, **empty))


def on_lines(connection: Connection, line_ids: Iterable[int]) -> list[tuple[int, Ruling]]:
    return [(line, Ruling(*row)) for line, *row in ON_LINES.rows(connection, lines=list(line_ids))]


def about(connection: Connection, chat: str, users: Iterable[str], limit: int) -> list[Ruling]:
    """The latest that have a wording, or its checksum."""
    rows = ABOUT.rows(connection, chat=chat, users=list(users), limit=limit)
    return [Ruling(*row) for row in rows]


def is_settled(connection: Connection, note: Note) -> bool:
    """Whether the lines that it rests on were read before, and what they gave was ruled out."""
    ruled = on_lines(connection, note.lines if note.kind == "episode" else note.lines[:1])
    if note.kind == "episode":
        return 2 * len({line for line, r in ruled if r.kind == "episode"}) > len(note.lines)
    older = notes.get(connection, notes.made_from(connection, note.lines[:1]))
    return any(
        ruling.kind in ("fact", "replaced") and ruling.subject in (note.subject, "")
        for _, ruling in ruled
    ) or any(old.outdated and old.subject == note.subject for old in older)


def restated(connection: Connection, note: Note, names: Sequence[str]) -> Ruling | None:
    """A ruling on what the note says again, perhaps in other words. `names` are its subject's."""
    checksum = _checksum(note.text)
    for ruling in about(connection, note.chat, [note.subject], COMPARED):
        if ruling.checksum == checksum or (note.kind == "fact" and _alike(ruling, note, names)):
            return ruling
    return None


def _alike(ruling: Ruling, note: Note, names: Sequence[str]) -> bool:
    """The same characters for the most part, and no other number, Latin word or negation."""
    old, new = (_units(text, names) for text in (ruling.text, note.text))
    if any(not is_ideograph(unit) or unit in NEGATIONS for unit in old - new):
        return False
    if any(unit in NEGATIONS for unit in new - old):
        return False
    if ruling.topic and ruling.topic == note.topic and (core := old - _units(ruling.topic)):
        return len(core & new) > ALIKE * len(core)
    return len(old & new) > ALIKE * max(len(old), len(new))


def _units(text: str, names: Sequence[str] = ()) -> set[str]:
    """Characters and words. Pairs would tell 家住杭州 from 住在杭州."""
    text = fold(text)
    for name in names:
        text = text.replace(fold(name), " ")
    units = {term for term in tokenize(text) if len(term) == 1 or not is_ideograph(term)}
    return units | {sign for sign in NEGATIONS if sign in text}


def _checksum(text: str) -> int:
    return crc32((" ".join(sorted(_units(text))) or text).encode(errors="replace")) + 1
