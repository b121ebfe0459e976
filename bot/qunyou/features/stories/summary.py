"""The story so far: a chain of folds, each the one before it plus the lines that left history."""

from dataclasses import asdict, dataclass, field
from typing import Any

from sqlalchemy import Connection, Row, delete, insert, select

from qunyou.chat.types import Chat, Line
from qunyou.features.stories.tables import folds, saves
from qunyou.store.database import Database
from qunyou.store.values import Values

SPACE = "story_summary"

Fold = Row[Any]


@dataclass
class Summary:
    folds: list[int] = field(default_factory=list)
    """Oldest first. Some may have been forgotten since."""
    pinned: list[str] = field(default_factory=list)
    """The lines that the owner wrote. No fold rewrites them."""

    def head(self, connection: Connection) -> Fold | None:
        for id_ in reversed(self.folds):
            if found := connection.execute(select(folds).filter_by(id=id_)).first():
                return found
        return None

    def points(self, head: Fold | None) -> list[str]:
        return [*(head.text.splitlines() if head else ()), *self.pinned]


def of(database: Database, chat: Chat) -> Values:
    """Where the present story's `Summary` is kept."""
    return Values(database, chat, SPACE)


def current(connection: Connection, database: Database, chat: Chat) -> tuple[Summary, Fold | None]:
    summary = Summary(**of(database, chat).read(connection))
    return summary, summary.head(connection)


def add_fold(
    connection: Connection, id_: int, head: Fold | None, read: list[Line], text: str
) -> None:
    """The fold after `head`. With no lines, it is the owner's edit of that one."""
    row: dict[str, Any] = (
        head._asdict() if head else {"chat": read[0].chat.key, "people": [], "time": 0}
    )
    people = sorted({*row["people"], *(line.user_id for line in read if not line.bot)})
    if read:
        row |= {"until": read[-1].position, "time": max(row["time"], *(x.time for x in read))}
    row |= {"id": id_, "lines": [line.id for line in read], "people": people, "text": text}
    connection.execute(insert(folds), row)


def edit(connection: Connection, database: Database, chat: Chat, id_: int, text: str) -> None:
    summary, head = current(connection, database, chat)
    made = head.text.splitlines() if head else []
    points = as_points(text)
    summary.pinned = [point for point in points if point not in made]
    if (kept := [point for point in points if point in made]) != made:
        add_fold(connection, id_, head, [], "\n".join(kept))
        summary.folds.append(id_)
    of(database, chat).write(connection, asdict(summary))


def rewind(connection: Connection, database: Database, chat: Chat, position: float) -> None:
    """Leave out the folds that read anything from there on."""
    summary, head = current(connection, database, chat)
    if head and head.until >= position:
        earlier = select(folds.c.id).where(folds.c.chat == chat.key, folds.c.until < position)
        kept = set(connection.scalars(earlier))
        of(database, chat).write(connection, {"folds": [n for n in summary.folds if n in kept]})
        drop_unused(connection, database, chat)


def as_points(text: str) -> list[str]:
    return [point for line in text.splitlines() if (point := line.strip())]


def chains(connection: Connection, database: Database, chat: Chat) -> list[list[int]]:
    """The folds of the present story, and of each save."""
    saved = connection.scalars(select(saves.c.summary).filter_by(chat=chat.key))
    return [one.get("folds", []) for one in (of(database, chat).read(connection), *saved)]


def drop_unused(connection: Connection, database: Database, chat: Chat) -> None:
    used = {id_ for chain in chains(connection, database, chat) for id_ in chain}
    stored = connection.scalars(select(folds.c.id).filter_by(chat=chat.key))
    for id_ in {*stored} - used:
        connection.execute(delete(folds).filter_by(id=id_))
