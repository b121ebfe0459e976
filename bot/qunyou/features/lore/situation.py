"""What lore needs to know of a turn, and what it remembers of a chat between turns."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby

from qunyou.chat.types import Chat, Line, UserError
from qunyou.features.lore.book import Book
from qunyou.features.lore.entry import Entry
from qunyou.features.lore.settings import LoreSettings
from qunyou.prompt.macro_syntax import TOKEN
from qunyou.prompt.macros import Macros, Work

MAX_LINE_CHARS = 4000
MAX_RECENT = 20
MENTION = r"(?<![A-Za-z0-9_])@[^\s@]{1,40}(?=\s|$)"


@dataclass(frozen=True)
class Timers:
    """All count the bot's turns. An entry is named by its `ref`."""

    turn: int = 0
    sticky: dict[str, int] = field(default_factory=dict)
    cooldown: dict[str, int] = field(default_factory=dict)
    """The first turn in which the effect is over, as for `sticky`."""
    recent: list[str] = field(default_factory=list)
    """The latest entries to be active, newest first."""

    def sticks(self, entry: Entry) -> bool:
        return bool(entry.sticky) and self.turn < self.sticky.get(entry.ref, 0)

    def cools(self, entry: Entry) -> bool:
        return bool(entry.cooldown) and self.turn < self.cooldown.get(entry.ref, 0)

    def after(self, active: Iterable[Entry]) -> "Timers":
        sticky, cooldown, recent = dict(self.sticky), dict(self.cooldown), []
        for entry in active:
            if not self.sticks(entry):
                sticky[entry.ref] = self.turn + entry.sticky
                cooldown[entry.ref] = self.turn + entry.sticky + entry.cooldown
            if not entry.constant:
                recent.append(entry.ref)
        turn = self.turn + 1
        return Timers(
            turn,
            {ref: end for ref, end in sticky.items() if end > turn},
            {ref: end for ref, end in cooldown.items() if end > turn},
            list(dict.fromkeys(recent + self.recent))[:MAX_RECENT],
        )


@dataclass
class Situation:
    chat: Chat
    settings: LoreSettings
    books: list[Book]
    """By priority: the chat's, the card's, then the global ones."""
    history: list[Line]
    fresh: list[Line]
    """The part of the history that the bot has not answered yet."""
    macros: Macros
    """Its `changed` gathers the turn's writes to variables."""
    late_macros: Macros
    """The same for text that follows the history, where `{{user}}` is the asker."""
    card: str = ""
    timers: Timers = field(default_factory=Timers)
    earlier: dict[Entry, bool] = field(default_factory=dict)
    """Entries that this turn settled before the asker went on, and whether each is active."""
    keyed_last: bool = True
    """The preset puts the entries that vary after the history."""
    looking: Work = field(default_factory=Work)
    """What `expand` has cost, apart from the rendering."""

    @cached_property
    def passages(self) -> list[list[Line]]:
        """Newest first: the fresh lines, then each run of the bot's or of members' lines."""
        fresh = {line.id for line in self.fresh}
        earlier = (line for line in reversed(self.history) if line.id not in fresh)
        runs = groupby(earlier, lambda line: line.bot)
        return [self.fresh, *([*lines][::-1] for _, lines in runs)]

    @property
    def depth(self) -> int:
        return 1 if self.chat.is_group else self.settings.lore_scan_depth

    def words(self, line: Line) -> str:
        """What the line says, without the names of those whom it mentions."""
        text = line.text[:MAX_LINE_CHARS]
        if "@" in text:
            for name in sorted({other.name for other in self.history}, key=len, reverse=True):
                text = text.replace(f"@{name}", " ") if name else text
            text = re.sub(MENTION, "", text)
        return text.strip()

    def said(self, depth: int) -> list[str]:
        """The texts of the latest passages, newest first."""
        return [self.words(line) for lines in self.passages[:depth] for line in reversed(lines)]

    def expand(self, text: str, macros: Macros | None = None) -> str:
        """Macros expanded for looking at, with no variable written."""
        if not TOKEN.search(text):
            return text
        macros = macros or replace(self.macros, passing={})
        scratch = replace(macros, changed={}, work=self.looking, _settled=set())
        try:
            return scratch.expand(text)
        except UserError:
            return text  # If it is rendered, that fails too and is reported.
