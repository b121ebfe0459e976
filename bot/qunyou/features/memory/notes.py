"""Facts and episodes, and the lines that they and learned jargon were made from."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from sqlalchemy import Connection, bindparam, delete, exists, insert, select

from qunyou.features.memory.tables import notes, sources
from qunyou.store.sqlite import Prepared, insert_new, listed

NoteKind = Literal["fact", "episode"]

_newer = notes.alias("newer")
OUTDATED = exists().where(
    notes.c.kind == "fact",
    notes.c.topic != "",
    _newer.c.chat == notes.c.chat,
    _newer.c.subject == notes.c.subject,
    _newer.c.topic == notes.c.topic,
    # Hearsay replaces nothing but what the same speaker said before.
    _newer.c.speaker.in_((notes.c.speaker, notes.c.subject)),
    (_newer.c.time > notes.c.time) | ((_newer.c.time == notes.c.time) & (_newer.c.id > notes.c.id)),
)
NOTES = select(notes, OUTDATED).order_by(notes.c.time.desc(), notes.c.id.desc())
BY_IDS = Prepared(NOTES.where(notes.c.id.in_(listed("ids"))))
ABOUT = Prepared(
    select(notes, OUTDATED)
    .where(notes.c.chat.in_(listed("chats")), notes.c.subject == bindparam("user"), ~OUTDATED)
    .order_by(notes.c.speaker != notes.c.subject, notes.c.time.desc())
    .limit(bindparam("limit"))
)
SOURCES = Prepared(select(sources).where(sources.c.derived_id.in_(listed("ids"))))


@dataclass(frozen=True)
class Note:
    id: int
    chat: str
    kind: NoteKind
    time: float
    """When it was said, not when it was written down."""
    topic: str
    """An episode's title; for a fact, the matter on which a newer one replaces it."""
    text: str
    subject: str = ""
    """Whom a fact is about."""
    speaker: str = ""
    """Who said so."""
    origin: Literal["digest", "request", "owner"] = "digest"
    outdated: bool = False
    lines: tuple[int, ...] = ()

    @property
    def hearsay(self) -> bool:
        return self.speaker != self.subject


def save(connection: Connection, note: Note) -> None:
    connection.execute(
        insert(notes), {column.name: getattr(note, column.name) for column in notes.c}
    )
    cite(connection, note.id, note.lines)


def repeats(connection: Connection, note: Note) -> bool:
    """Whether it is known already and still holds, or the owner corrected it when it was."""
    same = {name: getattr(note, name) for name in ("chat", "subject", "speaker", "topic")}
    corrected = (notes.c.origin == "owner") & (notes.c.time == note.time)
    known = ((notes.c.text == note.text) & ~OUTDATED) | corrected
    return connection.scalar(select(notes.c.id).filter_by(**same).where(known)) is not None


def drop(connection: Connection, ids: Collection[int]) -> None:
    connection.execute(delete(notes).where(notes.c.id.in_(ids)))
    uncite(connection, ids)


def get(connection: Connection, ids: Collection[int]) -> list[Note]:
    return _load(connection, BY_IDS.rows(connection, ids=list(ids))) if ids else []


def about(connection: Connection, chats: Sequence[str], user_id: str, limit: int) -> list[Note]:
    """A person's facts that still hold, own word and newest first. For "", the episodes."""
    return _load(connection, ABOUT.rows(connection, chats=list(chats), user=user_id, limit=limit))


def page(
    connection: Connection, chat: str, kind: NoteKind, subject: str, limit: int, offset: int = 0
) -> list[Note]:
    """Newest first, outdated ones included. An empty `subject` means anyone."""
    query = NOTES.where(notes.c.chat == chat, notes.c.kind == kind)
    if subject:
        query = query.where(notes.c.subject == subject)
    return _load(connection, connection.execute(query.limit(limit).offset(offset)))


def involving(connection: Connection, chat: str, user_id: str | None) -> list[int]:
    """The notes about a person or told by them; with None, all of the chat's."""
    query = select(notes.c.id).where(notes.c.chat == chat)
    if user_id is not None:
        query = query.where((notes.c.subject == user_id) | (notes.c.speaker == user_id))
    return list(connection.scalars(query))


def cite(connection: Connection, derived_id: int, line_ids: Collection[int]) -> None:
    insert_new(connection, sources, [{"derived_id": derived_id, "line_id": i} for i in line_ids])


def uncite(connection: Connection, derived_ids: Collection[int]) -> None:
    connection.execute(delete(sources).where(sources.c.derived_id.in_(derived_ids)))


def cited_by(connection: Connection, derived_ids: Collection[int]) -> dict[int, list[int]]:
    cited = defaultdict(list)
    for derived, line in SOURCES.rows(connection, ids=list(derived_ids)):
        cited[derived].append(line)
    return cited


def made_from(connection: Connection, line_ids: Collection[int]) -> set[int]:
    query = select(sources.c.derived_id).where(sources.c.line_id.in_(line_ids))
    return set(connection.scalars(query))


def _load(connection: Connection, rows: Iterable[Sequence[Any]]) -> list[Note]:
    found = [Note(*row) for row in rows]
    cited = cited_by(connection, [note.id for note in found]) if found else {}
    return [
        replace(note, outdated=bool(note.outdated), lines=tuple(cited.get(note.id, ())))
        for note in found
    ]
