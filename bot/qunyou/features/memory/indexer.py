"""Keeping the index, the notes and the jargon in step with the lines, on the writer's thread."""

from collections.abc import Collection, Sequence

from sqlalchemy import Connection

from qunyou.chat.types import Chat, Line
from qunyou.config.current import Config
from qunyou.features.memory import index, notes
from qunyou.features.memory.glossary import drop_learned
from qunyou.features.memory.index import Document
from qunyou.features.memory.notes import Note
from qunyou.features.memory.settings import MemorySettings
from qunyou.store.lines import Reason
from qunyou.text.tokens import tokenize

MAX_INDEXED_CHARS = 4000


class Indexer:
    def __init__(self, config: Config[MemorySettings], opted_out: set[tuple[str, str]]) -> None:
        self._config = config
        self.opted_out = opted_out
        """(chat key, user id) of each member who does not want to be remembered."""
        self.untidy = False
        """Whether removed terms linger in the full-text index."""

    def digests(self, chat: Chat) -> bool:
        settings = self._config.settings.of(chat)
        return settings.memory_digest and not settings.roleplay and not chat.is_simulated

    def added(self, connection: Connection, added: Sequence[Line]) -> None:
        digested = {chat: self.digests(chat) for chat in {line.chat for line in added}}
        kept = (line for line in added if (line.chat.key, line.user_id) not in self.opted_out)
        index.add(connection, "lines", [_of_line(line, digested[line.chat]) for line in kept])

    def forgetting(self, connection: Connection, going: Sequence[Line], reason: Reason) -> None:
        """The owner's corrections go only with an opt-out, or at the owner's own word."""
        index.remove(connection, [_of_line(line) for line in going])
        self.untidy = True
        if derived := notes.made_from(connection, [line.id for line in going]):
            origins = {note.id: note.origin for note in notes.get(connection, derived)}
            # A line that asked to be remembered in a story must not be digested after all.
            digested = [id_ for id_ in derived if origins.get(id_) != "request"]
            survivors = notes.cited_by(connection, digested).values()
            # What an expired line leaves expires next, and would be paid for once a line.
            if reason != "retention":
                index.set_waiting(connection, {line for ids in survivors for line in ids}, True)
            erasing = reason in ("opt-out", "owner")
            drop_notes(connection, [id_ for id_ in origins if erasing or origins[id_] != "owner"])
            drop_learned(connection, derived)


def add_note(connection: Connection, note: Note) -> None:
    notes.save(connection, note)
    index.add(connection, "notes", [_of_note(note)])


def drop_notes(connection: Connection, ids: Collection[int]) -> None:
    index.remove(connection, [_of_note(note) for note in notes.get(connection, ids)])
    notes.drop(connection, ids)


def terms_of(text: str) -> list[str]:
    return tokenize(text[:MAX_INDEXED_CHARS])


def _of_line(line: Line, waiting: bool = False) -> Document:
    speaker = "" if line.bot else line.user_id
    return Document(line.chat.key, line.id, speaker, line.time, terms_of(line.text), waiting)


def _of_note(note: Note) -> Document:
    terms = terms_of(f"{note.topic} {note.text}")
    return Document(note.chat, note.id, note.subject, note.time, terms)
