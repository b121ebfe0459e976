"""The books on disk: `books/<name>.json`, and beside each `books/takeover/<name>.json`."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from qunyou.chat.types import UserError
from qunyou.config.files import parse_json, read_text, write_json
from qunyou.config.names import DEVICE, stem
from qunyou.config.section import validate
from qunyou.features.lore import formats
from qunyou.features.lore.book import Book, Skill, Takeover, pair
from qunyou.features.lore.entry import Entry

T = TypeVar("T")
MAX_BYTES = 50 << 20
MAX_NAME_CHARS = 80


def book_name(name: str) -> str:
    """A name that every system allows for a file, and that a list of names can hold."""
    name = stem(name, MAX_NAME_CHARS, ",，、;；")
    return f"_{name}" if DEVICE.match(name) else name or "世界书"


class BookFiles:
    """Every change reads the files afresh, so hand edits and other processes' work survive."""

    def __init__(self, folder: Path) -> None:
        self.books: dict[str, Book] = {}
        self._folder = folder
        self._files: dict[str, Path] = {}
        self._stamps: dict[Path, tuple[int, int]] = {}
        self._lock = asyncio.Lock()

    def find(self, name: str) -> Book | None:
        if name in self.books:
            return self.books[name]
        plain = book_name(name).lower()
        wanted = (plain, plain.removesuffix(".json"))
        return next((book for book in self.books.values() if book.name.lower() in wanted), None)

    def get(self, name: str) -> Book:
        if book := self.find(name):
            return book
        raise UserError(f"没有叫“{name}”的世界书。现有的：{'、'.join(self.books) or '（无）'}")

    async def reload(self) -> list[str]:
        """A book that cannot be read keeps its previous version."""

        def read_all() -> list[str]:
            found = sorted(self._folder.glob("*.[jJ][sS][oO][nN]"))
            self._files = {book_name(file.stem): file for file in found if file.stem[0] != "."}
            report = [f"世界书 {name}：已移除" for name in self.books if name not in self._files]
            self.books = {name: book for name, book in self.books.items() if name in self._files}
            for name in self._files:
                try:
                    if self.books.get(name) is not (book := self._load(name)):
                        report.append(f"世界书 {name}：{len(book.entries)} 个条目")
                except UserError as error:
                    report.append(f"世界书 {name} 没有加载：{error}")
            return report

        return await self._alone(read_all)

    async def add(self, name: str, data: Any) -> tuple[Book, formats.Parsed]:
        """Keep `data` as it is. Metadata from an earlier version stays wherever it still fits."""
        name = known.name if (known := self.find(name)) else book_name(name)

        def write() -> tuple[Book, formats.Parsed]:
            parsed = formats.parse(name, data)
            takeover = self._read_takeover(name) or Takeover()
            skills = pair(parsed.entries, takeover.skills)
            for entry, new in pair(parsed.entries, parsed.skills).items():
                old = skills.get(entry)
                if not (old and old.fits(entry) and _rank(old) >= _rank(new)):
                    skills[entry] = new
            book = Book(name, parsed.header, parsed.entries, takeover)
            self._write(self._file(name), data)
            return self._save(book, skills), parsed

        return await self._alone(write)

    async def remove(self, name: str) -> None:
        name = self.get(name).name

        def delete() -> None:
            try:
                self._file(name).unlink(missing_ok=True)
                self._beside(name).unlink(missing_ok=True)
            except OSError as error:
                raise UserError(f"无法删除 {name}：{error.strerror}") from error
            self.books = {key: book for key, book in self.books.items() if key != name}

        await self._alone(delete)

    async def edit_entry(self, name: str, uid: int | None, fields: dict[str, Any] | None) -> int:
        """Change an entry, add one (no `uid`) or delete one (no `fields`). Returns the uid."""

        def change(book: Book) -> int:
            number = max(book.by_uid, default=-1) + 1 if uid is None else book.entry(uid).uid
            entries, skills = dict(book.by_uid), dict(book.skills)
            old = entries.get(number)
            if fields is None:
                skills.pop(entries.pop(number), None)
            else:
                kept = old.model_dump(by_alias=True) | {"unknown": old.unknown} if old else {}
                entries[number] = formats.read_entry(book.name, kept | fields | {"uid": number})
                if old in skills:
                    skills[entries[number]] = skills.pop(old)
            book = replace(book, entries=list(entries.values()))
            self._write(self._file(book.name), formats.world_info(book.header, book.entries, {}))
            self._save(book, skills)
            return number

        return await self._change(name, change)

    async def edit_skill(self, name: str, uid: int, link: str, **words: Any) -> None:
        """Changed words become the owner's, which Skill 化 leaves alone."""

        def change(book: Book) -> None:
            entry = book.entry(uid)
            old = book.skills.get(entry) or Skill.of(entry)
            new = Skill.of(entry, manual=True, updated=time.time(), **words)
            same = all(getattr(old, key) == getattr(new, key) for key in words)
            skill = (old if same else new).model_copy(update={"link": link.strip()})
            self._save(book, book.skills | {entry: skill})

        await self._change(name, change)

    async def add_skills(self, name: str, made: list[Skill]) -> None:
        """A model's metadata. It yields to what the owner wrote meanwhile."""

        def change(book: Book) -> None:
            skills = dict(book.skills)
            for entry, skill in pair(book.entries, made).items():
                old = skills.get(entry) or Skill()
                if not (old.manual and old.written):
                    skills[entry] = skill.model_copy(update={"link": old.link})
            self._save(book, skills)

        await self._change(name, change)

    async def configure(self, name: str, **values: Any) -> None:
        """Set fields of the book's `Takeover`."""

        def change(book: Book) -> None:
            takeover = validate(Takeover, _dump(book.takeover) | values, "设置")
            book = replace(book, takeover=takeover)
            self._save(book, book.skills)

        await self._change(name, change)

    async def _alone(self, work: Callable[[], T]) -> T:
        """On a thread, one at a time, and to the end even if the caller is cancelled."""
        await self._lock.acquire()
        running = asyncio.get_running_loop().run_in_executor(None, work)
        running.add_done_callback(lambda _: self._lock.release())
        return await asyncio.shield(running)

    async def _change(self, name: str, change: Callable[[Book], T]) -> T:
        return await self._alone(lambda: change(self._load(self.get(name).name)))

    def _file(self, name: str) -> Path:
        return self._files.get(name) or self._folder / f"{name}.json"

    def _beside(self, name: str) -> Path:
        return self._folder / "takeover" / f"{name}.json"

    def _load(self, name: str) -> Book:
        file, beside = self._file(name), self._beside(name)
        stamps = {path: _stamp(path) for path in (file, beside)}
        if name in self.books and stamps.items() <= self._stamps.items():
            return self.books[name]
        if stamps[file][1] > MAX_BYTES:
            raise UserError(f"{file.name} 太大，最多 {MAX_BYTES >> 20} MB")
        parsed = formats.parse(name, parse_json(read_text(file), file.name))
        takeover = self._read_takeover(name) or Takeover(skills=tuple(parsed.skills))
        self._stamps |= stamps
        return self._publish(Book(name, parsed.header, parsed.entries, takeover))

    def _read_takeover(self, name: str) -> Takeover | None:
        if not (path := self._beside(name)).exists():
            return None
        where = f"takeover/{path.name}"
        return validate(Takeover, parse_json(read_text(path), where), where)

    def _save(self, book: Book, skills: dict[Entry, Skill]) -> Book:
        kept = tuple(
            skill.model_copy(update={"uid": entry.uid, "title": entry.title})
            for entry, skill in skills.items()
            if skill.written or skill.link
        )
        takeover = book.takeover.model_copy(update={"skills": kept})
        self._write(self._beside(book.name), _dump(takeover))
        return self._publish(replace(book, takeover=takeover))

    def _write(self, path: Path, data: Any) -> None:
        write_json(path, data)
        self._stamps[path] = _stamp(path)

    def _publish(self, book: Book) -> Book:
        """The dictionary is replaced, never changed, because the event loop may be reading it."""
        self.books = self.books | {book.name: book}
        return book


def _dump(takeover: Takeover) -> dict[str, Any]:
    return takeover.model_dump(mode="json", exclude_unset=True, exclude_none=True)


def _rank(skill: Skill) -> tuple[bool, float]:
    return skill.manual, skill.updated


def _stamp(path: Path) -> tuple[int, int]:
    try:
        status = path.stat()
    except OSError:
        return 0, 0
    return status.st_mtime_ns, status.st_size
