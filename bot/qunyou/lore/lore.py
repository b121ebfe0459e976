"""World books: what the rest of the bot asks of them."""

from typing import Any

from qunyou.chat.alerts import Alerts
from qunyou.chat.identity import Chat
from qunyou.chat.jobs import Jobs
from qunyou.config.current import Config
from qunyou.llm.models import Models
from qunyou.lore import formats
from qunyou.lore.library import Library, book_name
from qunyou.store.store import Store


class Lore:
    def __init__(
        self, config: Config, store: Store, models: Models, jobs: Jobs, alerts: Alerts
    ) -> None:
        self._config = config
        self.library = Library(config.paths.agent / "books")

    async def reload(self) -> list[str]:
        return await self.library.reload()

    async def close(self) -> None:
        """Nothing is held open."""

    def recognise(self, data: Any) -> bool:
        return formats.recognise(data)

    def check_book(self, name: str, data: Any) -> None:
        """Raise the `UserError` that `add_book` would, and write nothing."""
        formats.parse(name, data)

    async def add_book(self, name: str, data: Any) -> list[str]:
        """Add or update a book in any dialect, and say what became of it."""
        book, parsed = await self.library.add(name, data)
        report = [f"世界书 {book.name}：{len(book.entries)} 个条目"]
        if book.managed:
            report.append(f"其中 {len(book.managed)} 个带有 Skill 元数据")
        if parsed.restored:
            report.append(f"{parsed.restored} 个条目导出时正被接管，已恢复原样；模式请另行选择")
        return report

    def bind(self, name: str, chat: Chat | None = None, *, on: bool = True) -> None:
        """Use a book in all chats or in one, or stop using it."""
        settings = self._config.settings
        name = book.name if (book := self.library.find(name)) else book_name(name)
        rules = settings.chats.get(chat.key) if chat else settings
        names = [bound for bound in rules.lore_books if bound != name] if rules else []
        self._config.update({"lore_books": names + [name] * on or None}, chat)
