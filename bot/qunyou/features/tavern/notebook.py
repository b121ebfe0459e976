"""`persist/`: a chat's small notebook. A run writes to a draft, which is saved if it succeeds."""

import json
from collections.abc import Sequence
from typing import TypedDict

from sqlalchemy import Connection, delete, select

from qunyou.chat.types import Line, UserError
from qunyou.prompt.transcript import as_data
from qunyou.store.lines import Reason
from qunyou.store.tables import chat_values as table
from qunyou.store.values import Values

SPACE = "persist"
MAX_FILES = 20
MAX_NAME_CHARS = 60
MAX_FILE_CHARS = 4000
MAX_SOURCES = 50
SHOWN_CHARS = 400


class Note(TypedDict):
    text: str
    sources: list[int]


class Notebook:
    def __init__(self, values: Values) -> None:
        self._values = values
        self._saved: dict[str, Note] = values.peek()
        self.draft: dict[str, str] = {}

    @property
    def files(self) -> dict[str, str]:
        saved = {name: note["text"] for name, note in self._saved.items()}
        return {name: text for name, text in sorted((saved | self.draft).items()) if text}

    @property
    def sources(self) -> set[int]:
        return {line for note in self._saved.values() for line in note["sources"]}

    def overview(self) -> str:
        """A short notebook whole, which saves the model a step; a longer one by its names."""
        files = self.files
        if sum(map(len, files.values())) <= SHOWN_CHARS:
            return "\n".join(as_data(f"persist/{name}：{text}") for name, text in files.items())
        return as_data("、".join(f"persist/{name}（{len(files[name])} 字）" for name in files))

    def read(self, path: str) -> str:
        if not (name := _name(path)):
            return self.overview() or "persist/ 是空的"
        if name not in self.files:
            raise UserError(f"没有 persist/{name}。现有：{'、'.join(self.files) or '无'}")
        return self.files[name]

    def write(self, path: str, content: str) -> None:
        name = _name(path)
        if not name or len(name) > MAX_NAME_CHARS or ".." in name or not name.isprintable():
            raise UserError(f"请给一个 persist/ 下的文件名，最多 {MAX_NAME_CHARS} 字")
        if len(content) > MAX_FILE_CHARS:
            raise UserError(f"一个文件最多 {MAX_FILE_CHARS} 字，请精简")
        if content.strip() and len({*self.files, name}) > MAX_FILES:
            raise UserError(f"最多 {MAX_FILES} 个文件，请先合并或删除")
        self.draft[name] = content if content.strip() else ""

    def save(self, connection: Connection, sources: Sequence[int]) -> None:
        """A file that was forgotten during the run stays forgotten."""
        notes = self._values.read(connection)
        for name, text in self.draft.items():
            old = notes.pop(name, None)
            if text and (old or name not in self._saved):
                lines = [*(old["sources"] if old else ()), *sources]
                notes[name] = Note(text=text, sources=lines[-MAX_SOURCES:])
        self._values.write(connection, notes, replace=True)


def forgetting(connection: Connection, going: Sequence[Line], reason: Reason) -> None:
    ids = {line.id for line in going}
    for chat in {line.chat.key for line in going}:
        place = table.c.chat == chat, table.c.space == SPACE
        rows = connection.execute(select(table.c.key, table.c.value).where(*place)).all()
        for key, value in rows:
            if is_lost(json.loads(value), ids, reason):
                connection.execute(delete(table).where(*place, table.c.key == key))


def is_lost(note: Note, ids: set[int], reason: Reason) -> bool:
    """A line that merely grew old takes only the files that were last written for it."""
    return not ids.isdisjoint(note["sources"][-1:] if reason == "retention" else note["sources"])


def _name(path: str) -> str:
    return f"{path.strip()}/".replace("\\", "/").lstrip("/").removeprefix("persist/").strip("/")
