"""One turn's lore: keywords, the judge where the mode asks for it, then rendering."""

import time
from dataclasses import dataclass, field

from qunyou.chat.jobs import Jobs
from qunyou.chat.types import Chat
from qunyou.features.lore.book import Book
from qunyou.features.lore.judge import Judge, Ruling
from qunyou.features.lore.owner_tables import OwnerTables
from qunyou.features.lore.rendering import Renderer
from qunyou.features.lore.rows import Decision, Decisions
from qunyou.features.lore.scan import Outcome, Scan
from qunyou.features.lore.scripting.javascript import JavaScript
from qunyou.features.lore.settings import LoreRules, LoreSettings, Mode
from qunyou.features.lore.situation import Situation
from qunyou.llm.ledger import estimate_tokens
from qunyou.llm.models import Models
from qunyou.prompt.scene import Insertion


@dataclass
class Selection:
    outcome: Outcome
    insertions: list[Insertion] = field(default_factory=list)
    ruling: Ruling | None = None
    """The judge's, for the books that it has taken over."""


def mode_of(book: Book, settings: LoreSettings, chat: Chat) -> Mode:
    """The chat's, else the book's, else the global one."""
    rules = settings.chats.get(chat.key)
    if isinstance(rules, LoreRules) and "lore_mode" in rules.model_fields_set:
        return rules.lore_mode
    return book.takeover.mode or settings.lore_mode


@dataclass
class Selector:
    models: Models
    jobs: Jobs
    judge: Judge
    javascript: JavaScript
    tables: OwnerTables
    decisions: Decisions

    def budget(self, settings: LoreSettings) -> int:
        """In tokens: a share of the smaller context of the two models that read the prompt."""
        context = min(self.models.context_size("think"), self.models.context_size("chat"))
        share = max(round(context * settings.lore_budget_percent / 100), 1)
        return min(share, settings.lore_budget_tokens or share)

    def judged(self, situation: Situation, mode: Mode) -> list[Book]:
        chat, settings = situation.chat, situation.settings
        return [b for b in situation.books if mode_of(b, settings, chat) == mode and b.managed]

    async def select(self, situation: Situation, *, ask: bool, log: bool) -> Selection:
        """Without `ask` no model is called, and without `log` nothing is observed or recorded."""
        spent = sum(estimate_tokens(e.body) for e, active in situation.earlier.items() if active)
        budget = max(self.budget(situation.settings) - spent, 0)
        by_keywords = await Scan(situation, self.javascript, budget).run()
        selection = Selection(by_keywords)
        if ask and (books := self.judged(situation, "agent")):
            ruling = selection.ruling = await self.judge.decide(situation, books, budget)
            if log:
                self._record(situation, "agent", _keyed(by_keywords, books), ruling)
            if not ruling.problem:
                names = {book.name for book in books}
                scan = Scan(situation, self.javascript, budget, ruling.picks, names)
                selection.outcome = await scan.run()
                selection.outcome.refused |= ruling.refused
        if ask and log and (books := self.judged(situation, "observe")):
            self.jobs.start(self._observe(situation, books, _keyed(by_keywords, books)))
        for book in situation.books:
            selection.outcome.problems.update(book.seeds.problems)
        renderer = Renderer(situation, self.javascript, self.tables)
        selection.insertions = await renderer.render(selection.outcome, budget)
        return selection

    async def _observe(self, situation: Situation, books: list[Book], keyed: list[str]) -> None:
        budget = self.budget(situation.settings)
        ruling = await self.judge.decide(situation, books, budget, background=True)
        self._record(situation, "observe", keyed, ruling)

    def _record(self, situation: Situation, mode: Mode, keyed: list[str], ruling: Ruling) -> None:
        lines = ruling.lines[::-1] or [line.id for line in situation.fresh[-1:]]
        picks = [entry.label for entry in ruling.picks]
        self.decisions.add(
            Decision(situation.chat, time.time(), mode, lines, keyed, picks, ruling.problem)
        )


def _keyed(outcome: Outcome, books: list[Book]) -> list[str]:
    """What keywords activated among the entries that the judge could have."""
    return [e.label for e in outcome.active if any(e in book.managed for book in books)]
