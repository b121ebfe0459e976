"""The owner's documents as they are stored. Until the first is added, there is no file."""

import asyncio
import json
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

from qunyou.chat.alerts import Alerts
from qunyou.chat.types import Chat, UserError
from qunyou.features.documents.reading import index
from qunyou.features.documents.reading.passages import Passage
from qunyou.store.health import Health
from qunyou.store.sqlite import DAMAGE_SIGNS

T = TypeVar("T")
State = Literal["waiting", "ready", "failed", "gone"]
Audience = tuple[str, ...]
"""The keys of the chats that may read a document, in order."""
EVERYONE: Audience = ("*",)
ALERT = "documents"


class Document(NamedTuple):
    """One version. A new one waits, with the same `key`, until it can take the old one's place."""

    id: int
    key: str
    name: str
    chats: Audience
    file: str
    digest: str
    size: int
    time: float
    state: State = "waiting"
    edited: bool = False
    """Its text was typed on the page. `digest` is still that of the last file."""
    remark: str = ""
    """What was left out of it, or why it failed."""
    done: float = 0
    passages: int = 0
    length: int = 0
    """Of all its passages together, in terms."""
    embedder: str = ""
    embedded: int = 0
    """This many passages, from the first, have had their turn with `embedder`."""

    def serves(self, chat: Chat) -> bool:
        return self.chats == EVERYONE or chat.key in self.chats


def documents_in(connection: sqlite3.Connection) -> list[Document]:
    rows = map(Document._make, connection.execute("SELECT * FROM documents ORDER BY id"))
    return [row._replace(chats=tuple(json.loads(str(row.chats)))) for row in rows]


def passages_of(
    connection: sqlite3.Connection, document: int, start: int, count: int
) -> list[Passage]:
    first, last = index.ends(document)
    query = "SELECT heading, page, text FROM passages WHERE id BETWEEN ? AND ? LIMIT ?"
    return [*map(Passage._make, connection.execute(query, (first + start, last, count)))]


class Library:
    def __init__(self, path: Path, health: Health, alerts: Alerts) -> None:
        self.path, self._health, self._alerts = path, health, alerts
        health.watch(path)
        self._watching: sqlite3.Connection | None = None
        self._version: object = None
        self._documents: list[Document] = []

    def all(self, *states: State) -> list[Document]:
        """As of now, whichever process wrote last. It is cheap enough for every reply."""
        if self.path in self._health.damaged or not (self._watching or self.path.exists()):
            return []
        try:
            with self._explaining():
                connection = self._watching = self._watching or index.connect(self.path)
                if (
                    version := connection.execute("PRAGMA data_version").fetchone()
                ) != self._version:
                    made = connection.execute("PRAGMA table_info(documents)").fetchall()
                    self._documents, self._version = (
                        documents_in(connection) if made else [],
                        version,
                    )
                    self._alerts.clear(ALERT)
        except UserError as error:
            self.close()
            if any(sign in str(error) for sign in DAMAGE_SIGNS):
                self._health.found(self.path)
            else:
                self._alerts.report(ALERT, f"{error}。机器人暂时查不到资料。")
        return [document for document in self._documents if document.state in states]

    def of(self, chat: Chat) -> list[Document]:
        return [document for document in self.all("ready") if document.serves(chat)]

    def get(self, key: str) -> Document:
        for document in self.all("ready"):
            if document.key == key:
                return document
        raise UserError("这份资料已经不在了")

    async def read(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """On a thread, in one snapshot."""

        def run() -> T:
            with self._explaining(), closing(index.connect(self.path)) as connection:
                connection.execute("BEGIN")
                return work(connection)

        return await asyncio.to_thread(run)

    async def write(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """On a thread, as one transaction."""

        def run() -> T:
            with self._explaining():
                self._health.prepare(self.path)
                with closing(index.connect(self.path)) as connection:
                    if not connection.execute("PRAGMA table_info(terms)").fetchall():
                        connection.executescript(index.SCHEMA)
                    with index.writing(connection):
                        return work(connection)

        return await asyncio.to_thread(run)

    async def gzipped(self, document: Document) -> bytes:
        """The file as it was added."""

        def load(connection: sqlite3.Connection) -> bytes:
            with connection.blobopen("originals", "gzipped", document.id, readonly=True) as blob:
                return blob.read()

        return await self.read(load)

    def close(self) -> None:
        if self._watching:
            self._watching.close()
        self._watching, self._version, self._documents = None, None, []

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise UserError(f"资料库 {self.path.name} 用不了：{error}") from error
