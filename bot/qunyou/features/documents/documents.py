"""The owner's documents, as the rest of the bot sees them."""

import re
import sqlite3
from collections.abc import Collection, Sequence

from qunyou.agent.belongings import NAME_TAKEN, DocumentText
from qunyou.agent.feature import Host
from qunyou.agent.importing import Report, Upload
from qunyou.chat.types import Chat, UserError
from qunyou.config.files import encode
from qunyou.features.documents.editing import Editor
from qunyou.features.documents.indexing import Indexer
from qunyou.features.documents.library import EVERYONE, Document, Library
from qunyou.features.documents.misses import Misses
from qunyou.features.documents.ranking import COVERED, Hit, Search
from qunyou.features.documents.settings import DocumentSettings
from qunyou.features.documents.vectors import Vectors
from qunyou.text.tokens import FUNCTION_CHARS

WORK_SECONDS = 5
UNASKED = 6
FLOOR = 0.5
"""Beside a strong hit, the share of its score that another needs."""
QUESTION = re.compile(
    r"(?i)[?？吗么呢哪谁啥几何否咋怎问查]|多[少久大长远]|(.)[不没]\1|[不没]$|\b(?:wh|how)"
)
COVERED_OF_A_REMARK = 0.6
"""What is neither a question nor bare keywords is mostly small talk, and must match better."""


class Documents:
    def __init__(self, bot: Host[DocumentSettings]) -> None:
        path = bot.config.paths.agent / "documents" / "documents.db"
        self.library = Library(path, bot.store.health, bot.alerts)
        self.indexer = Indexer(bot, self.library)
        self.editor = Editor(bot, self.library, self.indexer)
        self.vectors = Vectors(bot, self.library)
        self.misses = Misses(bot.store)
        self._chats = bot.store.chats
        bot.every(WORK_SECONDS, self.indexer.tick)
        bot.every(WORK_SECONDS, self.vectors.tick)
        bot.on_forget(self.misses.forgetting)
        bot.take_over(DocumentText, self._take_over)
        bot.on_close(self._close)

    async def add(self, file: str, data: bytes, chats: Collection[Chat] | None = None) -> Report:
        """Add a file, for all chats unless some are given, and wait until it can be searched.

        Its ending says how text is read, and its stem is its name. It updates the document of
        that name and those chats. On `UserError` nothing has changed.
        """
        audience = EVERYONE if chats is None else tuple(sorted({chat.key for chat in chats}))
        return await self.editor.report(await self.editor.add(Upload(file, data), audience), None)

    def knows(self, chat: Chat) -> bool:
        return self._chats.get(chat) is not None

    async def search(self, chat: Chat | None, query: str, limit: int) -> list[Hit]:
        """With no chat, in every document: for the owner."""
        if not (documents := self._open_to(chat)):
            return []
        similar = await self.vectors.similar(documents, query, chat)
        return await self.library.read(lambda c: Search(c, documents).hits(query, limit, similar))

    async def unasked(self, chat: Chat | None, question: str) -> list[Hit]:
        """What goes into the prompt with a question. It calls no model, since the answer waits."""
        documents = self._open_to(chat)
        asks = QUESTION.search(question) or FUNCTION_CHARS.isdisjoint(question)
        covered = COVERED if asks else COVERED_OF_A_REMARK

        def find(connection: sqlite3.Connection) -> list[Hit]:
            hits = (search := Search(connection, documents, covered)).hits(question, UNASKED)
            if not any(hit.strong for hit in hits):
                return []
            return [
                *(h for h in hits if h.strong or h.score >= FLOOR * hits[0].score),
                *search.beside(hits[0]),
            ]

        return await self.library.read(find) if documents else []

    def _open_to(self, chat: Chat | None) -> Sequence[Document]:
        return self.library.of(chat) if chat else self.library.all("ready")

    async def _take_over(self, old: DocumentText, dry: bool) -> bool:
        if self.editor.named(old.name):
            raise UserError(NAME_TAKEN)
        if not dry:
            await self.add(f"{old.name}.md", encode(old.text, "replace"), old.chats)
        return True

    async def _close(self) -> None:
        self.library.close()
