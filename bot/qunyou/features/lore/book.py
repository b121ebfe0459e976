"""A book as it is in force, with what is kept beside it. An edit makes a new one."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeVar

from pydantic import Field

from qunyou.chat.types import UserError
from qunyou.config.section import Section, Words
from qunyou.features.lore.entry import Entry
from qunyou.features.lore.keys import KeyIndex
from qunyou.features.lore.scripting.variables import MAX_DEPTH, STATS, merged, read_object
from qunyou.features.lore.settings import Mode, Tuning
from qunyou.llm.ledger import estimate_tokens

READS_VARIABLES = re.compile(r"get\w*var|_variable::|variables[.\[]", re.IGNORECASE)


class Skill(Section):
    """`uid`, `title` and `digest` are the entry's, as it was when this was written."""

    uid: int = 0
    title: str = ""
    digest: str = ""
    description: str = ""
    trigger: str = ""
    aliases: Words = ()
    own_aliases: Words = ()
    """Those of them that the owner typed, which stay when the rest is written anew."""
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

    def outranks(self, other: "Skill", entry: Entry) -> bool:
        """To the millisecond, as an export has it."""
        ours, theirs = ((skill.manual, round(skill.updated * 1000)) for skill in (self, other))
        return self.fits(entry) and ours >= theirs

    def over(self, old: "Skill") -> Self:
        """In the place of `old`, whose link and typed aliases stay."""
        aliases = tuple(dict.fromkeys((*old.own_aliases, *self.aliases)))
        kept = {"aliases": aliases, "own_aliases": old.own_aliases, "link": old.link or self.link}
        return self.model_copy(update=kept)


class Takeover(Section):
    mode: Mode | None = None
    tuning: Tuning = Field(default_factory=Tuning)
    skillifying: bool = False
    """A run was under way, and goes on after a restart."""
    skills: tuple[Skill, ...] = ()


Known = TypeVar("Known", Entry, Skill)


def pair(
    entries: Sequence[Entry], known: Sequence[Known], *more: Callable[[Any], Hashable]
) -> dict[Entry, Known]:
    """Find each entry's metadata or earlier self, though it was renumbered or rewritten since.

    `more` are further likenesses to go by.
    """
    likenesses: list[Callable[[Entry | Skill], Hashable]] = [
        lambda item: (item.digest, item.title, item.uid),
        lambda item: (item.digest, item.title),
        lambda item: (item.digest, item.uid),
        lambda item: item.digest,
        lambda item: (item.title, item.uid),
        lambda item: item.title,
        *more,
    ]
    paired: dict[Entry, Known] = {}
    for likeness in likenesses:
        waiting: dict[Hashable, deque[Known]] = defaultdict(deque)
        for item in known:
            waiting[likeness(item)].append(item)
        for entry in entries if known else ():
            if entry not in paired and (alike := waiting.get(likeness(entry))):
                paired[entry] = alike.popleft()
        known = [item for alike in waiting.values() for item in alike]
    return paired


class Seeds(NamedTuple):
    values: dict[str, Any]
    problems: dict[Entry, str]


@dataclass(frozen=True, eq=False)
class Book:
    name: str
    header: dict[str, Any]
    entries: list[Entry]
    takeover: Takeover

    @cached_property
    def by_uid(self) -> dict[int, Entry]:
        return {entry.uid: entry for entry in self.entries}

    @cached_property
    def skills(self) -> dict[Entry, Skill]:
        """Every entry's metadata, stale or not."""
        return pair(self.entries, self.takeover.skills)

    @cached_property
    def eligible(self) -> list[Entry]:
        return [entry for entry in self.entries if not entry.unfit]

    @cached_property
    def managed(self) -> dict[Entry, Skill]:
        """The entries that a judge decides on, in the book's order."""
        known = ((entry, self.skills.get(entry)) for entry in self.eligible)
        return {entry: skill for entry, skill in known if skill and skill.fits(entry)}

    @cached_property
    def shuffled(self) -> dict[Entry, Skill]:
        """The same for a shortlist, whose ties must not always go against the end of the book."""
        return dict(sorted(self.managed.items(), key=lambda item: item[0].digest))

    @cached_property
    def keys(self) -> KeyIndex:
        return KeyIndex(self.entries)

    @cached_property
    def seeds(self) -> Seeds:
        """The variables that a chat starts with. Authors usually disable these entries."""
        values: dict[str, Any] = {}
        problems = {}
        for entry in self.entries:
            if entry.control in ("initvar", "initial_variables"):
                try:
                    seed = read_object(entry.body, "初始变量")
                except UserError as error:
                    problems[entry] = str(error)
                    continue
                inside = entry.control == "initvar" and STATS not in seed
                values = merged(values, {STATS: seed} if inside else seed, MAX_DEPTH)
        return Seeds(values, problems)

    @cached_property
    def has_variables(self) -> bool:
        bodies = (entry.body for entry in self.entries if not entry.disable)
        return bool(self.seeds.values) or any(map(READS_VARIABLES.search, bodies))

    def tuned(self, base: Tuning) -> Tuning:
        own = self.takeover.tuning
        return base.model_copy(update=own.model_dump(exclude_unset=True))

    @cached_property
    def linked(self) -> dict[Entry, list[Entry]]:
        """For each entry that the owner linked, all with the same link."""
        return _bundles({entry: skill.link for entry, skill in self.skills.items() if skill.link})

    @cached_property
    def twins(self) -> dict[Entry, list[Entry]]:
        """For each entry, all that the same words would have triggered."""

        def words(keys: tuple[str, ...]) -> frozenset[str]:
            return frozenset(key.strip().lower() for key in keys if key.strip())

        return _bundles(
            {
                entry: (keys, entry.filters and (words(entry.filters), entry.selective_logic))
                for entry in self.eligible
                if (keys := words(entry.key))
            }
        )

    def entry(self, uid: int) -> Entry:
        if uid not in self.by_uid:
            raise UserError(f"世界书 {self.name} 里没有条目 {uid}")
        return self.by_uid[uid]

    def status(self, entry: Entry) -> str:
        """Where the entry stands with Skill 化, for the owner."""
        skill = self.skills.get(entry)
        if entry.unfit or not (skill and skill.written):
            return entry.unfit or "未 Skill 化"
        if skill.digest != entry.digest:
            return "手动编辑（正文已改）" if skill.manual else "已过期"
        return "手动编辑" if skill.manual else "已 Skill 化"


def _bundles(marks: dict[Entry, Hashable]) -> dict[Entry, list[Entry]]:
    bundles: dict[Hashable, list[Entry]] = defaultdict(list)
    for entry, mark in marks.items():
        bundles[mark].append(entry)
    return {entry: bundles[mark] for entry, mark in marks.items()}
