"""What is kept beside a book: its mode, its tuning and each entry's skill metadata."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Self

from pydantic import Field

from qunyou.config.section import Section, Words
from qunyou.features.lore.entry import Entry
from qunyou.features.lore.settings import Mode, Tuning
from qunyou.llm.tokens import estimate_tokens


class Skill(Section):
    """`uid`, `title` and `digest` are the entry's, as it was when this was written."""

    uid: int = 0
    title: str = ""
    digest: str = ""
    description: str = ""
    trigger: str = ""
    aliases: Words = ()
    tokens: int = 0
    manual: bool = False
    updated: float = 0
    link: str = ""
    """Entries with the same link activate together."""

    @classmethod
    def of(cls, entry: Entry, **fields: Any) -> Self:
        own = {"uid": entry.uid, "title": entry.title, "digest": entry.digest}
        return cls.model_validate(own | {"tokens": estimate_tokens(entry.body)} | fields)

    @property
    def written(self) -> bool:
        return bool(self.description or self.trigger)

    def fits(self, entry: Entry) -> bool:
        """The owner's words are trusted even after the entry has changed."""
        return self.written and (self.manual or self.digest == entry.digest)


class Takeover(Section):
    mode: Mode | None = None
    tuning: Tuning = Field(default_factory=Tuning)
    skillifying: bool = False
    """A run was under way, and goes on after a restart."""
    skills: tuple[Skill, ...] = ()


def pair(entries: Sequence[Entry], skills: Sequence[Skill]) -> dict[Entry, Skill]:
    """Find each entry's metadata, though an update may have renumbered or rewritten it."""
    likenesses: list[Callable[[Entry | Skill], Hashable]] = [
        lambda item: (item.digest, item.uid),
        lambda item: (item.digest, item.title),
        lambda item: item.digest,
        lambda item: (item.title, item.uid),
        lambda item: item.title,
    ]
    paired: dict[Entry, Skill] = {}
    for likeness in likenesses:
        waiting: dict[Hashable, deque[Skill]] = defaultdict(deque)
        for skill in skills:
            waiting[likeness(skill)].append(skill)
        for entry in entries if skills else ():
            if entry not in paired and (alike := waiting.get(likeness(entry))):
                paired[entry] = alike.popleft()
        skills = [skill for alike in waiting.values() for skill in alike]
    return paired
