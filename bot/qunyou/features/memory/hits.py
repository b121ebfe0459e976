"""From entries to the lines and notes that may be shown."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from sqlalchemy import Connection

from qunyou.chat.line import Line
from qunyou.config.blocked import blocked_word
from qunyou.features.memory.people import People
from qunyou.features.memory.rows import members, notes
from qunyou.features.memory.rows.index import Entry
from qunyou.features.memory.rows.notes import Note
from qunyou.features.memory.settings import MemorySettings
from qunyou.store.lines import BY_IDS, as_lines

CHUNK = 20


def showable(
    connection: Connection, settings: MemorySettings, entries: Iterable[Entry]
) -> Iterator[Line | Note]:
    """In the same order, without outdated facts and whatever holds a word blocked since."""
    allowed = (entry.ref for entry in entries if not blocked_word(settings, entry.text))
    while refs := list(islice(allowed, CHUNK)):
        lines = as_lines(connection.execute(BY_IDS, {"ids": refs}))
        found: dict[int, Line | Note] = {line.id: line for line in lines}
        others = notes.get(connection, set(refs) - found.keys())
        found |= {note.id: note for note in others if not note.outdated}
        yield from (found[ref] for ref in refs if ref in found)


def people_of(
    connection: Connection,
    settings: MemorySettings,
    chats: Sequence[str],
    users: set[str] | None = None,
) -> People:
    names = members.names_in(connection, chats, users)
    if settings.blocked_words:
        names = [(user, name) for user, name in names if not blocked_word(settings, name)]
    return People(names)
