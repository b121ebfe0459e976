"""World books: what the rest of the bot asks of them."""

import asyncio
from collections.abc import Sequence
from functools import partial
from typing import Any

from qunyou.agent.feature import Host
from qunyou.chat.types import Chat, UserError
from qunyou.features.lore import formats
from qunyou.features.lore.book import Book
from qunyou.features.lore.book_files import BookFiles, book_name
from qunyou.features.lore.entry import Entry
from qunyou.features.lore.judge import Judge
from qunyou.features.lore.owner_tables import OwnerTables
from qunyou.features.lore.rows import Decisions, Vectors
from qunyou.features.lore.scripting.javascript import JavaScript
from qunyou.features.lore.scripting.variables import merged
from qunyou.features.lore.selection import Selection, Selector
from qunyou.features.lore.settings import LoreRules, LoreSettings
from qunyou.features.lore.shortlist import Shortlist
from qunyou.features.lore.situation import Timers
from qunyou.features.lore.skillify import Skillifier
from qunyou.features.lore.story import VARIABLES, Story
from qunyou.prompt.personas import Persona, unknown_macros

TIMERS = "lore"


def card_book(card: str) -> str:
    """What the book inside a card is called, apart from the owner's other books."""
    return book_name(f"{card}（卡内）")


def carried_by(persona: Persona) -> tuple[str, ...]:
    """The book that its card holds, or names."""
    if persona.card.book:
        return (card_book(persona.card_name),)
    return (persona.card.extensions.world,) if persona.card.extensions.world else ()


class Lore:
    def __init__(self, bot: Host[LoreSettings]) -> None:
        config, store, models, jobs = bot.config, bot.store, bot.models, bot.jobs
        self.config, self.values, self.alerts = config, store.values, bot.alerts
        self.personas, self.lines = bot.personas, store.lines
        self.database, self.trash = store.database, bot.trash
        self._vectors = Vectors(store.database)
        self._troubled: dict[str, tuple[Chat, Entry]] = {}
        self.files = BookFiles(config.paths)
        self.tables = OwnerTables(config.paths.agent / "tables.db", store.health)
        self.javascript = JavaScript()
        self.decisions = Decisions(store.database)
        self.skillifier = Skillifier(config, models, jobs, self.files)
        self.shortlist = Shortlist(models, self._vectors, jobs)
        judge = Judge(config, models, self.shortlist)
        self.selector = Selector(models, jobs, judge, self.javascript, self.tables, self.decisions)
        self.story = Story(store.database, self.tables)

    async def reload(self) -> list[str]:
        report = await self.files.reload()
        try:
            await self.tables.reload()
        except UserError as error:
            report.append(str(error))
        settings = self.config.settings
        bound = {
            name for chat in (None, *map(Chat.parse, settings.chats)) for name in self.bound(chat)
        }
        missing = sorted(name for name in bound if not self.files.find(name))
        return report + [f"lore_books 里的世界书 {name} 不存在" for name in missing]

    async def close(self) -> None:
        self.javascript.close()

    def recognise(self, data: Any) -> bool:
        return formats.recognise(data)

    def check_book(self, name: str, data: Any) -> None:
        """Raise the `UserError` that `add_book` would, and write nothing."""
        formats.parse(name, data)

    async def add_book(self, name: str, data: Any, *, merging: bool = False) -> list[str]:
        """Add or update a book in any dialect, and say what became of it."""
        book, parsed = await self.files.add(name, data, merging=merging)
        report = [f"世界书 {book.name}：{len(book.entries)} 个条目"]
        if book.skills:
            missing = len(book.eligible) - len(book.managed)
            report.append(f"{len(book.managed)} 个条目有 Skill 元数据，{missing} 个还需要 Skill 化")
        if parsed.restored:
            report.append(f"{parsed.restored} 个条目导出时正被接管，已恢复原样；模式请另行选择")
        texts = [entry.body for entry in book.entries]
        return report + await asyncio.to_thread(unknown_macros, texts)

    async def as_edited(self, card: str, carried: Any) -> dict[str, Any] | None:
        """A card's book in the card's dialect, unless it is still the one that it `carried`."""
        if not (book := self.files.find(card_book(card))):
            return None
        changes, _ = await self.files.compare(book.name, carried)
        if not (changes or book.skills):
            return None
        return formats.card_book(carried["data"], book.entries, book.skills)

    def export(self, name: str) -> dict[str, Any]:
        book = self.files.get(name)
        return formats.world_info(book.header, book.entries, book.skills)

    async def let_go(self, name: str) -> None:
        """Stop the work on a book that is about to go, and drop what was computed from it."""
        if not (book := self.files.find(name)):
            return
        name = book.name
        await self.skillifier.stop(name)
        self.skillifier.progress.pop(name, None)
        await self._vectors.keep(name, ())

    def bound(self, chat: Chat | None) -> tuple[str, ...]:
        """The chat's own books, or with None the global ones."""
        settings = self.config.settings
        rules = settings.chats.get(chat.key) if chat else settings
        return rules.lore_books if isinstance(rules, LoreRules) else ()

    def bind(self, name: str, chat: Chat | None = None, *, on: bool = True) -> None:
        """Use a book in all chats or in one, or stop using it."""
        names = self._toggled(self.bound(chat), name, on)
        self.config.update({"lore_books": names or None}, chat)

    def bind_to_card(self, name: str, card: str, *, on: bool = True) -> None:
        bound = dict(self.config.settings.lore_card_books)
        bound[card] = self._toggled(bound.get(card, ()), name, on)
        kept = {key: names for key, names in bound.items() if names}
        self.config.update({"lore_card_books": kept or None})

    def books(self, chat: Chat, card: str = "", card_books: Sequence[str] = ()) -> list[Book]:
        """Those in use, by priority: the chat's, the card's, then the global ones."""
        if not self.files.books:
            return []
        settings = self.config.settings
        own = self.bound(chat)
        names = (*own, *card_books, *settings.lore_card_books.get(card, ()), *settings.lore_books)
        return list(dict.fromkeys(filter(None, map(self.files.find, names))))

    def books_of(self, chat: Chat, persona: Persona | None = None) -> list[Book]:
        if not self.files.books:
            return []
        persona = persona or self.personas.of(chat, self.config.settings.of(chat))
        return self.books(chat, persona.card_name, carried_by(persona))

    def variables(
        self, chat: Chat, books: Sequence[Book], stored: dict[str, Any] | None = None
    ) -> dict[str, Any]:
        """The chat's variables over the books' seeds."""
        stored = self.values(chat, VARIABLES).peek() if stored is None else stored
        seeds: dict[str, Any] = {}
        for book in reversed(books):
            seeds = merged(seeds, book.seeds.values, depth=20)
        # Merging any deeper would bring back what the story has removed.
        return merged(seeds, stored, depth=1)

    def timers(self, chat: Chat) -> Timers:
        return Timers(**self.values(chat, TIMERS).peek())

    def report(self, chat: Chat, selection: Selection) -> None:
        """Tell the owner of each trouble once; withdraw it when the entry works or is edited."""
        alerts, outcome = self.alerts, selection.outcome
        for key, (where, entry) in list(self._troubled.items()):
            works = where == chat and entry in outcome.active and entry not in outcome.problems
            if works or not self._is_current(entry):
                alerts.clear(key)
                del self._troubled[key]
        for entry, problem in outcome.problems.items():
            self._troubled[key := f"lore:{entry.book}/{entry.uid}"] = chat, entry
            text = f"世界书条目 {entry.label}：{problem}（在 {chat}）"
            alerts.report(key, text, lasts=partial(self._is_current, entry))
        if selection.ruling and selection.ruling.problem:
            text = f"世界书决策失败，暂时改用关键词：{selection.ruling.problem}"
            settings = self.config.settings
            alerts.report(
                "lore:judge", text, tell=False, lasts=lambda: self.config.settings == settings
            )
        elif selection.ruling:
            alerts.clear("lore:judge")

    def _is_current(self, entry: Entry) -> bool:
        book = self.files.books.get(entry.book)
        return bool(book and book.by_uid.get(entry.uid) is entry)

    def _toggled(self, names: Sequence[str], name: str, on: bool) -> tuple[str, ...]:
        def plain(given: str) -> str:
            return book_name(given).lower().removesuffix(".json")

        proper = book.name if (book := self.files.find(name)) else book_name(name)
        return (*(other for other in names if plain(other) != plain(name)), *[proper] * on)
