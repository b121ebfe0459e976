"""SillyTavern's activation: passes of collecting, grouping, rolling and budgeting."""

import random
import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from qunyou.features.lore.entry import Entry
from qunyou.features.lore.matching import Matcher
from qunyou.features.lore.scripting.javascript import JavaScript
from qunyou.features.lore.situation import Situation
from qunyou.llm.ledger import estimate_tokens

CODE = re.compile(r"<%(?:(?!<%).)*?%>", re.DOTALL)
OVER_BUDGET = "超出了世界书预算"


@dataclass
class Outcome:
    active: dict[Entry, str] = field(default_factory=dict)
    """In the order of admission, each with why."""
    refused: dict[Entry, str] = field(default_factory=dict)
    """Why others that came close are not active."""
    problems: dict[Entry, str] = field(default_factory=dict)
    """What the owner should mend."""
    settled: set[Entry] = field(default_factory=set)
    """Those that were rolled for, whatever came of it."""


class Scan:
    """`forced` entries need no key, and the keys of `judged` ones do not count."""

    def __init__(
        self,
        situation: Situation,
        javascript: JavaScript,
        budget: int,
        forced: Mapping[Entry, str] | None = None,
        judged: Collection[str] = (),
    ) -> None:
        self._situation, self._timers = situation, situation.timers
        self._books = {book.name: book for book in situation.books}
        self._ranks = {name: rank for rank, name in enumerate(self._books)}
        self._matcher = Matcher(situation, javascript)
        self._left = budget
        self._forced = dict(forced or {})
        self._judged = judged
        self._settled = set(situation.earlier)
        self._tried: set[Entry] = set()
        self._outcome = Outcome(problems=self._matcher.problems, settled=self._settled)

    async def run(self) -> Outcome:
        situation, books, matcher = self._situation, self._situation.books, self._matcher
        depth = max([situation.depth, *(book.keys.depth for book in books)])
        pool = {*self._forced, *(entry for book in books for entry in book.keys.always)}
        levels = sorted({level for book in books for level in book.keys.levels}) or [1]
        texts, level = situation.said(depth), 0
        for _ in range(situation.settings.lore_scan_passes):
            pool.update(*(book.keys.find("\n".join(texts)) for book in books))
            taken = await self._collect(pool - self._settled - self._tried, level)
            texts = self._admit(self._contest(taken))
            wanting = len(self._outcome.active) < situation.settings.lore_min_activations
            if self._left <= 0:
                break
            if not texts and wanting and matcher.depth < len(situation.passages):
                matcher.deepen()
                self._tried.clear()
                texts, level = situation.said(matcher.depth), 0
                continue
            if not texts:
                if not levels[1:]:
                    break
                del levels[0]
            matcher.extend(texts)
            level = levels[0]
        return self._outcome

    async def _collect(self, pool: set[Entry], level: int) -> dict[Entry, str]:
        """`level` is the open level of recursion, and 0 in the first pass."""
        refused, taken, keyed = self._outcome.refused, {}, []
        for entry in pool:
            if bar := self._barred(entry, level):
                refused.setdefault(entry, bar)
            elif reason := self._unkeyed(entry):
                taken[entry] = reason
            elif entry.book in self._judged and entry in self._books[entry.book].managed:
                refused[entry] = "由 Agent 决定，这一轮没有选中"
            else:
                keyed.append(entry)
        await self._matcher.prepare(keyed)
        for entry in keyed:
            if entry.exclude_recursion:
                self._tried.add(entry)
            if not (hits := self._matcher.hits(entry, entry.key)):
                continue
            if bar := self._matcher.filtered(entry):
                refused[entry] = f"命中了「{hits[0]}」，但{bar}"
            else:
                taken[entry] = f"{'别的条目里有' if level else '命中'}关键词「{hits[0]}」"
        for entry in list(taken):
            for other in self._books[entry.book].linked.get(entry, ()):
                if other not in self._settled and not self._barred(other, level):
                    taken.setdefault(other, f"与「{entry.title}」联动")
        return {entry: taken[entry] for entry in sorted(taken, key=self._priority)}

    def _barred(self, entry: Entry, level: int) -> str:
        if entry.dormant:
            return entry.dormant
        if (only := entry.character_filter) and only.names:  # noqa: SIM102
            if (self._situation.card in only.names) == only.exclude:
                return "不适用于当前角色"
        if self._timers.turn < entry.delay:
            return f"要等机器人回复过 {entry.delay} 轮"
        if self._timers.sticks(entry):
            return ""
        if self._timers.cools(entry):
            return "还在冷却"
        if entry.delay_until_recursion > level:
            return "只能由别的条目递归触发"
        return "不能由别的条目递归触发" if level and entry.exclude_recursion else ""

    def _unkeyed(self, entry: Entry) -> str:
        if entry.constant or "activate" in entry.decorators:
            return "常驻"
        return self._forced.get(entry) or ("黏性延续" if self._timers.sticks(entry) else "")

    def _priority(self, entry: Entry) -> tuple[bool, int, float, int]:
        place = self._books[entry.book].keys.places[entry]
        return not self._timers.sticks(entry), self._ranks[entry.book], -entry.order, place

    def _contest(self, taken: dict[Entry, str]) -> dict[Entry, str]:
        """Leave one member of each inclusion group."""
        groups = defaultdict(list)
        for entry in taken:
            for name in entry.groups:
                groups[name].append(entry)
        for name, members in groups.items():
            members = [entry for entry in members if entry in taken]
            winners = self._winners(name, members) if members else []
            for loser in set(members).difference(winners):
                self._outcome.refused[loser] = f"分组「{name}」里别的条目胜出"
                del taken[loser]
        return taken

    def _winners(self, name: str, members: list[Entry]) -> list[Entry]:
        if sticky := [entry for entry in members if self._timers.sticks(entry)]:
            return sticky
        earlier = (entry for entry, active in self._situation.earlier.items() if active)
        if any(entry.group.strip() == name for entry in (*earlier, *self._outcome.active)):
            return []
        scores = {entry: self._matcher.score(entry) for entry in members}
        best = max(score or 0 for score in scores.values())
        members = [entry for entry in members if scores[entry] in (None, best)]
        if overriding := [entry for entry in members if entry.group_override]:
            return [max(overriding, key=lambda entry: entry.order)]
        weights = [entry.group_weight for entry in members]
        return random.choices(members, weights if any(weights) else None)

    def _admit(self, taken: dict[Entry, str]) -> list[str]:
        """Roll and budget. Returns the contents that may trigger other entries."""
        outcome, texts = self._outcome, []
        for entry, reason in taken.items():
            self._settled.add(entry)
            if not self._timers.sticks(entry) and random.random() * 100 >= entry.chance:
                outcome.refused[entry] = f"{reason}，但没有掷中 {entry.chance:g}% 的概率"
                continue
            text = CODE.sub("", self._situation.expand(entry.body))
            if not entry.ignore_budget:
                self._left -= estimate_tokens(text)
                if self._left <= 0:
                    outcome.refused[entry] = f"{reason}，但{OVER_BUDGET}"
                    continue
            outcome.active[entry] = reason
            outcome.refused.pop(entry, None)
            if not entry.prevent_recursion:
                texts.append(text)
        return texts
