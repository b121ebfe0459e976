"""World books: what the rest of the bot asks of them."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from qunyou.chat.alerts import Alerts
from qunyou.chat.errors import UserError
from qunyou.chat.identity import Chat
from qunyou.chat.jobs import Jobs
from qunyou.config.current import Config
from qunyou.llm.models import Models
from qunyou.lore import formats
from qunyou.lore.book import Book
from qunyou.lore.entry import Entry
from qunyou.lore.judge import Judge
from qunyou.lore.library import Library, book_name
from qunyou.lore.selection import Selection, Selector
from qunyou.lore.shortlist import Shortlist
from qunyou.lore.situation import Timers
from qunyou.lore.skillify import Skillifier
from qunyou.store.lore import Decisions, Vectors
from qunyou.store.owner_tables import OwnerTables
from qunyou.store.store import Store
from qunyou.store.story import VARIABLES, Story
from qunyou.templates.javascript import JavaScript
from qunyou.templates.variables import merged

TIMERS = "lore"


class Lore:
    def __init__(
        self, config: Config, store: Store, models: Models, jobs: Jobs, alerts: Alerts
    ) -> None:
        self._config, self._store, self._alerts = config, store, alerts
        self._vectors = Vectors(store.database)
        self._troubled: dict[str, tuple[Chat, Entry]] = {}
        self.library = Library(config.paths.agent / "books")
        self.tables = OwnerTables(config.paths.agent / "tables.db")
        self.javascript = JavaScript()
        self.decisions = Decisions(store.database)
        self.skillifier = Skillifier(config, models, jobs, self.library)
        self.shortlist = Shortlist(models, self._vectors, jobs)
        judge = Judge(config, models, self.shortlist)
        self.selector = Selector(models, jobs, judge, self.javascript, self.tables, self.decisions)
        self.story = Story(store.database, self.tables)
        store.lines.on_remove += self.decisions.forgetting, self.story.forgetting

    async def reload(self) -> list[str]:
        report = await self.library.reload()
        try:
            await self.tables.reload()
        except UserError as error:
            report.append(str(error))
        settings = self._config.settings
        bound = {
            name for rules in (settings, *settings.chats.values()) for name in rules.lore_books
        }
        missing = sorted(name for name in bound if not self.library.find(name))
        return report + [f"lore_books 里的世界书 {name} 不存在" for name in missing]

    async def close(self) -> None:
        self.javascript.close()

    def recognise(self, data: Any) -> bool:
        return formats.recognise(data)

    def check_book(self, name: str, data: Any) -> None:
        """Raise the `UserError` that `add_book` would, and write nothing."""
        formats.parse(name, data)

    async def add_book(self, name: str, data: Any) -> list[str]:
        """Add or update a book in any dialect, and say what became of it."""
        book, parsed = await self.library.add(name, data)
        report = [f"世界书 {book.name}：{len(book.entries)} 个条目"]
        if book.skills:
            missing = len(book.eligible) - len(book.managed)
            report.append(f"{len(book.managed)} 个条目有 Skill 元数据，{missing} 个还需要 Skill 化")
        if parsed.restored:
            report.append(f"{parsed.restored} 个条目导出时正被接管，已恢复原样；模式请另行选择")
        return report

    def export(self, name: str) -> dict[str, Any]:
        book = self.library.get(name)
        return formats.world_info(book.header, book.entries, book.skills)

    async def clear(self, name: str) -> None:
        """清理并初始化: the book's metadata, links, mode and tuning go; its entries stay."""
        await self._let_go(name)
        await self.library.configure(name, mode=None, tuning={}, skills=[])

    async def remove(self, name: str) -> None:
        await self._let_go(name)
        await self.library.remove(name)

    async def _let_go(self, name: str) -> None:
        name = self.library.get(name).name
        await self.skillifier.stop(name)
        self.skillifier.progress.pop(name, None)
        await self._vectors.keep(name, ())

    def bind(self, name: str, chat: Chat | None = None, *, on: bool = True) -> None:
        """Use a book in all chats or in one, or stop using it."""
        settings = self._config.settings
        rules = settings.chats.get(chat.key) if chat else settings
        names = self._toggled(rules.lore_books if rules else (), name, on)
        self._config.update({"lore_books": names or None}, chat)

    def bind_to_card(self, name: str, card: str, *, on: bool = True) -> None:
        bound = dict(self._config.settings.lore_card_books)
        bound[card] = self._toggled(bound.get(card, ()), name, on)
        kept = {key: names for key, names in bound.items() if names}
        self._config.update({"lore_card_books": kept or None})

    def books(self, chat: Chat, card: str = "", card_books: Sequence[str] = ()) -> list[Book]:
        """Those in use, by priority: the chat's, the card's, then the global ones."""
        if not self.library.books:
            return []
        settings = self._config.settings
        own = rules.lore_books if (rules := settings.chats.get(chat.key)) else ()
        names = (*own, *card_books, *settings.lore_card_books.get(card, ()), *settings.lore_books)
        return list(dict.fromkeys(filter(None, map(self.library.find, names))))

    def variables(self, chat: Chat, books: Sequence[Book]) -> dict[str, Any]:
        """The chat's variables over the books' seeds."""
        seeds: dict[str, Any] = {}
        for book in reversed(books):
            seeds = merged(seeds, book.seeds.values, depth=20)
        # Merging any deeper would bring back what the story has removed.
        return merged(seeds, self._store.values(chat, VARIABLES).peek(), depth=1)

    async def save_variables(
        self, chat: Chat, values: dict[str, Any], *, replace: bool = False
    ) -> None:
        await self._store.values(chat, VARIABLES).update(values, replace=replace)

    def timers(self, chat: Chat) -> Timers:
        return Timers(**self._store.values(chat, TIMERS).peek())

    async def save_timers(self, chat: Chat, timers: Timers) -> None:
        await self._store.values(chat, TIMERS).update(asdict(timers))

    async def reset(self, chat: Chat) -> None:
        """Start the story over. The tables are the owner's, and stay."""
        for space in (VARIABLES, TIMERS):
            await self._store.values(chat, space).update({}, replace=True)

    def report(self, chat: Chat, selection: Selection) -> None:
        """Tell the owner of each trouble once; withdraw it when the entry works or is edited."""
        alerts, outcome = self._alerts, selection.outcome
        for key, (where, entry) in list(self._troubled.items()):
            book = self.library.books.get(entry.book)
            edited = not book or book.by_uid.get(entry.uid) is not entry
            works = where == chat and entry in outcome.active and entry not in outcome.problems
            if works or edited:
                alerts.clear(key)
                del self._troubled[key]
        for entry, problem in outcome.problems.items():
            self._troubled[key := f"lore:{entry.book}/{entry.uid}"] = chat, entry
            alerts.report(key, f"世界书条目 {entry.label}：{problem}（在 {chat}）")
        if selection.ruling and selection.ruling.problem:
            text = f"世界书决策失败，暂时改用关键词：{selection.ruling.problem}"
            alerts.report("lore:judge", text, tell=False)
        elif selection.ruling:
            alerts.clear("lore:judge")

    def _toggled(self, names: Sequence[str], name: str, on: bool) -> tuple[str, ...]:
        def proper(given: str) -> str:
            return book.name if (book := self.library.find(given)) else book_name(given)

        return (*(other for other in names if proper(other) != proper(name)), *[proper(name)] * on)
