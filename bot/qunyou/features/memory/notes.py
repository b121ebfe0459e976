"""Facts and episodes, and the lines that they and learned jargon were made from."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, bindparam, delete, exists, insert, select, update

from qunyou.features.memory.tables import notes, sources
from qunyou.store.sqlite import Prepared, insert_new, listed

NoteKind = Literal["fact", "episode"]

NOTE_CHARS, TOPIC_CHARS = 300, 30

NOTES = select(notes).order_by(notes.c.time.desc(), notes.c.id.desc())
BY_IDS = Prepared(NOTES.where(notes.c.id.in_(listed("ids"))))
ABOUT = Prepared(
    select(notes)
    .where(notes.c.chat.in_(listed("chats")), notes.c.subject == bindparam("user"))
    .where(~notes.c.outdated)
    .order_by(notes.c.origin != "owner", notes.c.speaker != notes.c.subject, notes.c.time.desc())
    .limit(bindparam("limit"))
)
MADE_FROM = Prepared(select(sources.c.derived_id).where(sources.c.line_id.in_(listed("ids"))))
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
    origin: Literal["digest", "request", "owner", "import"] = "digest"
    outdated: bool = False
    """A newer fact replaced it. Forgetting the newer one does not bring it back."""
    lines: tuple[int, ...] = ()

    @property
    def hearsay(self) -> bool:
        return self.speaker != self.subject and self.origin != "owner"


def save(connection: Connection, note: Note) -> None:
    """Hearsay replaces only what the same speaker said, and nothing replaces the owner's word."""
    if note.kind == "fact" and note.topic:
        same = _same(note, "chat", "subject", "topic")
        newer = notes.c.time > note.time, notes.c.speaker.in_((note.speaker, note.subject))
        if note.origin != "owner" and connection.scalar(select(exists().where(*same, *newer))):
            note = replace(note, outdated=True)
        older = [~notes.c.outdated, notes.c.time <= note.time, notes.c.origin != "owner"]
        older += _same(note, "speaker") if note.speaker != note.subject else []
        if not note.outdated:
            connection.execute(update(notes).where(*same, *older).values(outdated=True))
    connection.execute(
        insert(notes), {column.name: getattr(note, column.name) for column in notes.c}
    )
    cite(connection, note.id, note.lines)


def replaced_by(connection: Connection, note: Note) -> list[Note]:
    """The facts that this one may have replaced, newest first, back to one that still holds."""
    if note.kind != "fact" or not note.topic:
        return []
    query = NOTES.where(*_same(note, "chat", "subject", "topic"), notes.c.time < note.time)
    older = takewhile(lambda old: old.outdated, _load(connection, connection.execute(query)))
    return [old for old in older if note.speaker in (note.subject, old.speaker)]


def repeats(connection: Connection, note: Note) -> bool:
    """Whether it is known already and still holds."""
    same = _same(note, "chat", "subject", "speaker", "topic", "text")
    return bool(connection.scalar(select(exists().where(*same, ~notes.c.outdated))))


def drop(connection: Connection, ids: Collection[int]) -> None:
    connection.execute(delete(notes).where(notes.c.id.in_(ids)))
    uncite(connection, ids)


def get(connection: Connection, ids: Collection[int]) -> list[Note]:
    return _load(connection, BY_IDS.rows(connection, ids=list(ids))) if ids else []


def about(connection: Connection, chats: Sequence[str], user_id: str, limit: int) -> list[Note]:
    """A person's facts that hold: corrections, own word, newest first. For "", the episodes."""
    return _load(connection, ABOUT.rows(connection, chats=list(chats), user=user_id, limit=limit))


def page(
    connection: Connection, chat: str, kind: NoteKind, subject: str, limit: int, offset: int = 0
) -> list[Note]:
    """Newest first, outdated ones included. An empty `subject` means anyone."""
    query = NOTES.where(notes.c.chat == chat, notes.c.kind == kind)
    if subject:
        query = query.where(notes.c.subject == subject)
    return _load(connection, connection.execute(query.limit(limit).offset(offset)))


def episodes(connection: Connection, chat: str, start: float, end: float) -> list[Note]:
    """Those that begin in a period, oldest first."""
    query = NOTES.filter_by(chat=chat, kind="episode").where(notes.c.time >= start)
    return _load(connection, connection.execute(query.where(notes.c.time < end)))[::-1]


def involving(connection: Connection, chat: str, user_id: str | None) -> list[int]:
    """The notes about a person or told by them; with None, all of the chat's."""
    query = select(notes.c.id).where(notes.c.chat == chat)
    if user_id is not None:
        query = query.where((notes.c.subject == user_id) | (notes.c.speaker == user_id))
    return list(connection.scalars(query))


def corrections_of(connection: Connection, chat: str, line_ids: Iterable[int]) -> list[int]:
    """The notes in the owner's wording that cite any of these lines."""
    owners = connection.scalars(select(notes.c.id).filter_by(chat=chat, origin="owner")).all()
    cited = cited_by(connection, owners)
    theirs = {line for lines in cited.values() for line in lines}.intersection(line_ids)
    return [id_ for id_, lines in cited.items() if not theirs.isdisjoint(lines)]


def cite(connection: Connection, derived_id: int, line_ids: Collection[int]) -> None:
    insert_new(connection, sources, [{"derived_id": derived_id, "line_id": i} for i in line_ids])


def uncite(connection: Connection, derived_ids: Collection[int]) -> None:
    connection.execute(delete(sources).where(sources.c.derived_id.in_(derived_ids)))


def uncite_lines(connection: Connection, line_ids: Collection[int]) -> None:
    connection.execute(delete(sources).where(sources.c.line_id.in_(line_ids)))


def cited_by(connection: Connection, derived_ids: Collection[int]) -> dict[int, list[int]]:
    cited = defaultdict(list)
    for derived, line in SOURCES.rows(connection, ids=list(derived_ids)):
        cited[derived].append(line)
    return cited


def made_from(connection: Connection, line_ids: Collection[int]) -> set[int]:
    return {id_ for (id_,) in MADE_FROM.rows(connection, ids=list(line_ids))}


def _same(note: Note, *names: str) -> list[ColumnElement[bool]]:
    return [notes.c[name] == getattr(note, name) for name in names]


def _load(connection: Connection, rows: Iterable[Sequence[Any]]) -> list[Note]:
    found = [Note(*row) for row in rows]
    cited = cited_by(connection, [note.id for note in found]) if found else {}
    return [
        replace(note, outdated=bool(note.outdated), lines=tuple(cited.get(note.id, ())))
        for note in found
    ]
