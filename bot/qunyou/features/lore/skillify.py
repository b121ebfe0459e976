"""一键 Skill 化: a model writes each entry's metadata, and what is done is saved as it comes."""

import asyncio
import contextlib
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from pydantic import ValidationError

from qunyou.chat.jobs import Jobs
from qunyou.chat.types import UserError
from qunyou.config.current import Config
from qunyou.features.lore.book import Book, Skill
from qunyou.features.lore.book_files import BookFiles
from qunyou.features.lore.entry import Entry
from qunyou.features.lore.settings import LoreSettings, Tuning
from qunyou.llm.models import Models
from qunyou.llm.parsing import json_object
from qunyou.llm.types import ModelError, Request

MAX_CONTENT_CHARS = 6000
MAX_FIELD_CHARS = 300
MAX_ALIASES = 20
MAX_OUTAGES = 10
"""After this many entries in a row without an answer, the provider is taken to be down."""


@dataclass
class Progress:
    total: int
    succeeded: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    failed: list[tuple[str, str]] = field(default_factory=list)
    """Each entry's title, and the cause."""
    running: bool = True

    @property
    def done(self) -> int:
        return self.succeeded + self.skipped.total() + len(self.failed)

    @property
    def counts(self) -> str:
        return f"成功 {self.succeeded}，跳过 {self.skipped.total()}，失败 {len(self.failed)}"

    @property
    def reasons(self) -> list[str]:
        titles: dict[str, list[str]] = {}
        for title, cause in self.failed:
            titles.setdefault(cause, []).append(title)
        return [f"跳过 {count} 条：{reason}" for reason, count in self.skipped.items()] + [
            f"失败 {len(named)} 条（{'、'.join(named[:10])}{'…' * (len(named) > 10)}）：{cause}"
            for cause, named in titles.items()
        ]


class Skillifier:
    def __init__(
        self, config: Config[LoreSettings], models: Models, jobs: Jobs, files: BookFiles
    ) -> None:
        self._config, self._models, self._jobs, self._files = config, models, jobs, files
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self.progress: dict[str, Progress] = {}
        """The latest run for each book."""

    def start(self, name: str) -> asyncio.Task[None]:
        """Do what is missing or stale. A run that is under way is not started again."""
        book = self._files.get(name)
        if book.name in self._tasks:
            return self._tasks[book.name]
        if not self._models.has("skillify"):
            raise UserError("还没有配置模型，无法 Skill 化")
        tuning = book.tuned(self._config.settings)
        prompt = tuning.lore_skillify_prompt or self._config.prompt("lore_skillify")
        run = _Run(book, tuning, prompt, self._models, self._files)
        self.progress[book.name] = run.progress
        task = self._tasks[book.name] = self._jobs.start(run.run(resumable=self._jobs.serving))

        def ended(_: object) -> None:
            run.progress.running = False
            del self._tasks[book.name]

        task.add_done_callback(ended)
        return task

    async def stop(self, name: str) -> None:
        """What is done stays done."""
        if task := self._tasks.get(name):
            task.cancel()
            await asyncio.wait([task])
        if self._files.get(name).takeover.skillifying:
            await self._files.configure(name, skillifying=False)

    async def resume(self) -> None:
        """Go on with the runs that the last shutdown cut short."""
        for book in self._files.books.values():
            untouched = book.name not in self.progress
            if book.takeover.skillifying and untouched and self._models.has("skillify"):
                self.start(book.name)


class _Run:
    def __init__(
        self, book: Book, tuning: Tuning, prompt: str, models: Models, files: BookFiles
    ) -> None:
        self._name, self._tuning, self._prompt = book.name, tuning, prompt
        self._models, self._files = models, files
        self._unsaved: list[Skill] = []
        self._outages = 0
        self._halted = ""
        self.progress = Progress(len(book.entries))
        self._waiting: list[Entry] = []
        for entry in book.entries:
            if entry.unfit or entry in book.managed:
                self.progress.skipped[book.status(entry)] += 1
            elif 0 < tuning.lore_skillify_limit <= len(self._waiting):
                self.progress.skipped["超出单次上限，再运行一次即可继续"] += 1
            else:
                self._waiting.append(entry)

    async def run(self, *, resumable: bool) -> None:
        waiting, workers = iter(self._waiting), list[asyncio.Task[None]]()
        try:
            if resumable:
                await self._files.configure(self._name, skillifying=True)
            count = self._tuning.lore_skillify_concurrency
            workers = [asyncio.create_task(self._work(waiting)) for _ in range(count)]
            pause = 0.1
            while (await asyncio.wait(workers, timeout=pause))[1]:
                # Saving rewrites the whole file, so a large book is saved less often.
                began = time.monotonic()
                await self._save()
                pause = max(0.1, 5 * (time.monotonic() - began))
            await asyncio.gather(*workers)
            await self._save()
            if self._files.get(self._name).takeover.skillifying:
                await self._files.configure(self._name, skillifying=False)
        except UserError as error:
            self.progress.failed.append((self._name, f"没能保存：{error}"))
        finally:
            for worker in workers:
                worker.cancel()
            with contextlib.suppress(UserError):
                await self._save()

    async def _save(self) -> None:
        if self._unsaved:
            made, self._unsaved = self._unsaved, []
            await self._files.add_skills(self._name, made)

    async def _work(self, waiting: Iterator[Entry]) -> None:
        for entry in waiting:
            if cause := self._halted or await self._describe(entry):
                self.progress.failed.append((entry.title, cause))

    async def _describe(self, entry: Entry) -> str:
        """Why it failed, if it did."""
        keys = "、".join(entry.key) or "（无）"
        material = f"标题：{entry.title}\n关键词：{keys}\n正文：\n{entry.body[:MAX_CONTENT_CHARS]}"
        messages = [
            {"role": "system", "content": self._prompt},
            {"role": "user", "content": material},
        ]
        request, cause = Request("skillify", "Skill 化", messages, background=True), ""
        for _ in range(self._tuning.lore_attempts):
            try:
                answer = json_object((await self._models.ask(request)).text)
            except ModelError as error:
                cause, down = str(error), error.kind == "unavailable"
                self._outages += down
                hopeless = error.kind in ("unconfigured", "cap", "auth", "balance")
                if hopeless or self._outages >= MAX_OUTAGES * self._tuning.lore_attempts:
                    self._halted = cause
                if self._halted or not down:
                    break
                continue
            self._outages = 0
            if answer == {}:
                self.progress.skipped["模型认为没有可写的"] += 1
                return ""
            if answer and (skill := read_skill(entry, answer)):
                self._unsaved.append(skill)
                self.progress.succeeded += 1
                return ""
            cause = "模型的回答不是带 description 和 triggerWhen 的 JSON"
        return cause


def read_skill(entry: Entry, answer: dict[str, object]) -> Skill | None:
    description, trigger = answer.get("description"), answer.get("triggerWhen")
    if not (isinstance(description, str) and isinstance(trigger, str) and trigger.strip()):
        return None
    try:
        aliases = Skill.model_validate({"aliases": answer.get("aliases")}).aliases
    except ValidationError:
        aliases = ()
    return Skill.of(
        entry,
        description=description.strip()[:MAX_FIELD_CHARS],
        trigger=trigger.strip()[:MAX_FIELD_CHARS],
        aliases=[alias[:40] for alias in aliases[:MAX_ALIASES]],
        updated=time.time(),
    )
