"""A run that a feature starts, and no line triggered."""

from collections.abc import Collection
from dataclasses import dataclass

from qunyou.chat.types import Sender
from qunyou.store.runs import Run


@dataclass(eq=False)
class Errand:
    reason: str
    """Its label in the trace and the ledger. It outlives forgetting, so it holds no chat text."""
    brief: str
    """What the model is to do. The trace shows it."""
    sender: Sender | None = None
    """Whose authority it has. With none, the bot acts for itself, as a member."""
    sources: Collection[int] = ()
    """The lines that the brief was made from. Forgetting one ends the run, and blanks its trace."""
    owed: bool = False
    """Someone expects to hear from it. Otherwise it is background work, which a cap stops first."""
    run: Run | None = None
    """Set when it begins."""
