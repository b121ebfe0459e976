"""A recall restarts the run that saw the line. Each restart sees less, so that they end."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from qunyou.chat.types import Line

MOST_RESTARTS = 3
MOST_WASTED_CALLS = 3


class Restarts(NamedTuple):
    """What a question has been through."""

    times: int = 0
    calls: int = 0
    """Those that were made in vain."""
    authors: frozenset[str] = frozenset()
    """Whose lines were recalled."""

    def after(self, calls: int, authors: Iterable[str]) -> "Restarts":
        return Restarts(self.times + 1, self.calls + calls, self.authors.union(authors))

    @property
    def one_call_left(self) -> bool:
        """One member has cut it short again and again."""
        return self.times > 1 and self.calls >= MOST_WASTED_CALLS and len(self.authors) == 1

    def hide(self, line: Line, questions: Sequence[Line]) -> bool:
        """One slip costs its author only what they say after the question."""
        if not self.times or line.bot or any(line.id in (q.id, q.quote_id) for q in questions):
            return False
        if self.times >= MOST_RESTARTS:
            return True
        if line.user_id not in self.authors:
            return False
        if any(line.user_id == question.user_id for question in questions):
            return self.one_call_left
        return self.calls > 1 or self.times > 1 or line.position > questions[0].position
