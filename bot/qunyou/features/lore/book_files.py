"""The books on disk: `books/<name>.json`, and beside each `books/takeover/<name>.json`."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from qunyou.agent.importing import Change
from qunyou.agent.updating import CHANGED, Originals, read_files, write_files
from qunyou.chat.types import UserError
from qunyou.config.files import parse_json, read_text, write_json
from qunyou.config.names import DEVICE, stem
from qunyou.config.paths import Paths
from qunyou.config.section import validate
from qunyou.features.lore import formats
from qunyou.features.lore.book import Book, Skill, Takeover, pair
from qunyou.features.lore.entry import Entry
from qunyou.features.lore.revision import revise

T = TypeVar("T")
MAX_BYTES = 50 << 20
MAX_NAME_CHARS = 80


def book_name(name: str) -> str:
    """A name that every system allows for a file, and that a list of names can hold."""
    name = stem(name, MAX_NAME_CHARS, ",，、;；")
    return f"_{name}" if DEVICE.match(name) else name or "世界书"


class BookFiles:
    """Every change reads the files afresh, so hand edits and other processes' work survive."""

    def __init__(self, paths: Paths) -> None:
        self.books: dict[str, Book] = {}
        self._folder, self.originals = paths.agent / "books", Originals(paths, "books")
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

    def stored(self, name: str) -> str | None:
        """The name of the book's file, even of one that could not be read."""
        wanted = book_name(name).lower()
        return next((n for n in (*self.books, *self._files) if n.lower() == wanted), None)

    async def fresh(self, name: str) -> Book:
        """As its files are now."""
        return await self._change(name, lambda book: book)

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

    async def compare(self, name: str, data: Any) -> tuple[list[Change], bool]:
        """What updating it with `data` would change, and whether the owner's edits can be told."""

        def work() -> tuple[list[Change], bool]:
            try:
                original = self.originals.get(name)
                return revise(self._load(name), original, data).changes, original is not None
            except UserError as error:
                return [Change(("整本书",), CHANGED, f"现在的文件读不出来：{error}", "…")], False

        return await self._alone(work)

    async def add(
        self, name: str, data: Any, *, merging: bool = False
    ) -> tuple[Book, formats.Parsed]:
        """Keep `data` as it is, or with `merging` under the owner's edits.

        Metadata from an earlier version stays wherever it still fits.
        """
        name = self.stored(name) or book_name(name)

        def write() -> tuple[Book, formats.Parsed]:
            given = parsed = formats.parse(name, data)
            takeover, stored = self._read_takeover(name) or Takeover(), data
            known: Sequence[Skill] = takeover.skills
            if merging:
                with suppress(UserError):  # The preview has said that it cannot be read.
                    stored, known, _ = revise(self._load(name), self.originals.get(name), data)
                    parsed = given if stored is data else formats.parse(name, stored)
            skills = pair(parsed.entries, known)
            for entry, new in pair(parsed.entries, given.skills).items():
                if not (old := skills.get(entry, Skill())).outranks(new, entry):
                    skills[entry] = new.over(old)
            self._write(self._file(name), stored)
            self.originals.put(name, data)
            return self._save(Book(name, parsed.header, parsed.entries, takeover), skills), given

        return await self._alone(write)

    async def remember(self, name: str, original: Any) -> None:
        """Note what a book was imported as, if that is not known yet."""
        if original and not self.originals.path(name).exists():
            await self._alone(lambda: self.originals.put(name, original))

    async def files_of(self, name: str) -> dict[str, bytes]:
        return await self._alone(lambda: read_files(self._places(name)))

    async def put_back(self, name: str, files: Mapping[str, bytes]) -> None:
        """What `files_of` gave."""
        await self._alone(lambda: write_files(self._places(name), files))
        await self.reload()

    async def remove(self, name: str) -> None:
        await self.put_back(self.get(name).name, {})

    async def edit_entry(self, name: str, uid: int | None, fields: dict[str, Any] | None) -> int:
        """Change an entry, add one (no `uid`) or delete one (no `fields`). Returns the uid."""

        def change(book: Book) -> int:
            number = self._new_uid(book) if uid is None else book.entry(uid).uid
            entries, skills = dict(book.by_uid), dict(book.skills)
            old = entries.get(number)
            if fields is None:
                skills.pop(entries.pop(number), None)
            else:
                kept = old.model_dump(by_alias=True) | {"unknown": old.unknown} if old else {}
                entries[number] = formats.read_entry(book.name, kept | fields | {"uid": number})
                if old in skills:
                    skills[entries[number]] = skills.pop(old)
            self._rewrite(book, list(entries.values()), skills)
            return number

        return await self._change(name, change)

    async def put_entry(self, name: str, entry: Entry, skill: Skill) -> bool:
        """Add one that was deleted, unless the book has the very same."""

        def change(book: Book) -> bool:
            row = formats.entry_row(entry)
            alike = (other for other in book.entries if other.digest == entry.digest)
            if any(formats.entry_row(other) | {"uid": entry.uid} == row for other in alike):
                return False
            uid = self._new_uid(book) if entry.uid in book.by_uid else entry.uid
            new = formats.parse(book.name, {"entries": [row | {"uid": uid}]}).entries[0]
            at = next((at for at, e in enumerate(book.entries) if e.uid > uid), len(book.entries))
            entries = [*book.entries[:at], new, *book.entries[at:]]
            self._rewrite(book, entries, book.skills | {new: skill})
            return True

        return await self._change(name, change)

    async def edit_skill(self, name: str, uid: int, link: str | None, **words: Any) -> None:
        """Changed words become the owner's, which Skill 化 leaves alone. The rest stay."""

        def change(book: Book) -> None:
            entry = book.entry(uid)
            old = book.skills.get(entry) or Skill.of(entry)
            before = old.model_dump(include={"description", "trigger", "aliases"})
            new = Skill.of(entry, manual=True, updated=time.time(), **before | words)
            theirs = set(old.aliases) - set(old.own_aliases)
            kept = {
                "link": old.link if link is None else link.strip(),
                "own_aliases": tuple(alias for alias in new.aliases if alias not in theirs),
            }
            skill = old if new.model_dump(include={*before}) == before else new
            self._save(book, book.skills | {entry: skill.model_copy(update=kept)})

        await self._change(name, change)

    async def add_skills(self, name: str, made: list[Skill]) -> None:
        """A model's metadata. It yields to what the owner wrote meanwhile."""

        def change(book: Book) -> None:
            skills = dict(book.skills)
            for entry, skill in pair(book.entries, made).items():
                old = skills.get(entry) or Skill()
                if not (old.manual and old.written):
                    skills[entry] = skill.over(old)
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

    def _places(self, name: str) -> dict[str, Path]:
        return {
            "book.json": self._file(name),
            "takeover.json": self._beside(name),
            "imported-book.json": self.originals.path(name),
        }

    def _new_uid(self, book: Book) -> int:
        """Never that of an imported entry which was deleted, or an update would mistake the two."""
        uids = [*book.by_uid]
        with suppress(UserError):
            uids += [e.uid for e in formats.parse("", self.originals.get(book.name)).entries]
        return max(uids, default=-1) + 1

    def _rewrite(self, book: Book, entries: list[Entry], skills: dict[Entry, Skill]) -> None:
        """A book that was never imported has its original from just before the first edit."""
        if not self.originals.path(book.name).exists():
            self.originals.put(book.name, formats.world_info(book.header, book.entries, {}))
        self._write(self._file(book.name), formats.world_info(book.header, entries, {}))
        self._save(replace(book, entries=entries), skills)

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
            if skill.written or skill.link or skill.aliases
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


def _stamp(path: Path) -> tuple[int, int]:
    try:
        status = path.stat()
    except OSError:
        return 0, 0
    return status.st_mtime_ns, status.st_size
