"""Keeping the index, the notes and the jargon in step with the lines, on the writer's thread."""

from collections.abc import Collection, Sequence

from sqlalchemy import Connection

from qunyou.chat.types import Chat, Line
from qunyou.config.current import Config
from qunyou.features.memory import barred, expression_rows, index, members, notes, rulings, terms
from qunyou.features.memory.index import Document
from qunyou.features.memory.notes import Note
from qunyou.features.memory.rulings import Ruling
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
        self.clearing: set[Chat] = set()
        """The chats that the owner is emptying, whose logs may be imported again."""

    def digests(self, chat: Chat) -> bool:
        settings = self._config.settings.of(chat)
        return settings.memory_digest and not settings.roleplay and not chat.is_simulated

    def added(self, connection: Connection, added: Sequence[Line]) -> None:
        digested = {chat: self.digests(chat) for chat in {line.chat for line in added}}
        kept = (line for line in added if (line.chat.key, line.user_id) not in self.opted_out)
        index.add(connection, "lines", [of_line(line, digested[line.chat]) for line in kept])

    def reworded(self, connection: Connection, old: Line, new: Line) -> None:
        index.remove(connection, [of_line(old)])
        self.added(connection, [new])

    def forgetting(self, connection: Connection, going: Sequence[Line], reason: Reason) -> None:
        """Of the owner's corrections, only an opt-out takes any."""
        index.remove(connection, [of_line(line) for line in going])
        self.untidy = True
        if reason not in ("retention", "refusal"):
            gone = [line for line in going if line.chat not in self.clearing]
            members.bar_imports(connection, gone, by_owner=reason == "owner")
            barred.bar_lines(connection, gone, by_owner=reason == "owner")
        ids = [line.id for line in going]
        if not (derived := notes.made_from(connection, ids)):
            return
        made = notes.get(connection, derived)
        # What an expired line leaves expires next, and would be paid for once a line.
        if reason != "retention":
            # A line that asked to be remembered in a story must not be digested after all.
            undigested = {note.id for note in made if note.origin != "digest"}
            digested = [id_ for id_ in derived - undigested if id_ > 0]
            survivors = notes.cited_by(connection, digested).values()
            index.set_waiting(connection, {line for ids in survivors for line in ids}, True)
        for note in made:
            if note.outdated and (left := {*note.lines} - {*ids}):
                rulings.add(connection, Ruling(-note.id, note.chat, "replaced", note.subject), left)
        drop_notes(connection, [n.id for n in made if reason == "opt-out" or n.origin != "owner"])
        terms.drop_learned(connection, derived)
        expression_rows.drop_learned(connection, derived)
        notes.uncite_lines(connection, ids)
        rulings.blank(connection, derived)


def add_note(connection: Connection, note: Note) -> None:
    notes.save(connection, note)
    index.add(connection, "notes", [_of_note(note)])


def drop_notes(connection: Connection, ids: Collection[int]) -> None:
    index.remove(connection, [_of_note(note) for note in notes.get(connection, ids)])
    notes.drop(connection, ids)


def terms_of(text: str) -> list[str]:
    return tokenize(text[:MAX_INDEXED_CHARS])


def of_line(line: Line, waiting: bool = False) -> Document:
    speaker = "" if line.bot else line.user_id
    return Document(line.chat.key, line.id, speaker, line.time, terms_of(line.text), waiting)


def _of_note(note: Note) -> Document:
    words = terms_of(f"{note.topic} {note.text}")
    return Document(note.chat, note.id, note.subject, note.time, words)
