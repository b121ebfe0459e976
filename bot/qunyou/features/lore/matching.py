"""Testing one entry's keys against the conversation."""

from collections import defaultdict
from collections.abc import Iterable

from qunyou.chat.types import UserError
from qunyou.features.lore.entry import LOGIC, Entry
from qunyou.features.lore.keys import as_pattern, occurs, spellings
from qunyou.features.lore.scripting.javascript import TOO_SLOW, JavaScript, Pattern, Verdict
from qunyou.features.lore.situation import Situation


class Matcher:
    def __init__(self, situation: Situation, javascript: JavaScript) -> None:
        self._situation = situation
        self._javascript = javascript
        self.depth = situation.depth
        """For entries that have none of their own."""
        self._recursion: list[str] = []
        self._recursing = False
        self._texts: dict[tuple[int, tuple[str, ...]], tuple[str, str]] = {}
        self._verdicts: dict[str, dict[Pattern, Verdict]] = defaultdict(dict)
        self.problems: dict[Entry, str] = {}

    def extend(self, texts: Iterable[str]) -> None:
        """Scan these too from now on: the contents of active entries."""
        self._recursion += texts
        self._recursing = True
        self._texts.clear()

    def deepen(self) -> None:
        """Scan one passage more, and until the next `extend` only the conversation."""
        self.depth += 1
        self._recursing = False
        self._texts.clear()

    async def prepare(self, entries: Iterable[Entry]) -> None:
        """Run the entries' regular expressions, which `hits` then looks up."""
        wanted: dict[str, dict[Pattern, list[Entry]]] = defaultdict(lambda: defaultdict(list))
        for entry in entries:
            for pattern in filter(None, map(as_pattern, (*entry.key, *entry.filters))):
                if (text := self._text(entry)[0]) and pattern not in self._verdicts[text]:
                    wanted[text][pattern].append(entry)
        for text, patterns in wanted.items():
            try:
                verdicts, cause = await self._javascript.search(list(patterns), text), TOO_SLOW
            except UserError as error:
                verdicts, cause = dict.fromkeys(patterns, "slow"), str(error)
            self._verdicts[text] |= verdicts
            for pattern in (pattern for pattern in patterns if verdicts[pattern] == "slow"):
                problem = f"正则关键词 /{pattern[0][:60]}/ {cause}"
                self.problems |= dict.fromkeys(patterns[pattern], problem)

    def hits(self, entry: Entry, keys: Iterable[str]) -> list[str]:
        text, lowered = self._text(entry)
        settings = self._situation.settings
        exact = _own(entry.case_sensitive, settings.lore_case_sensitive)
        whole = _own(entry.match_whole_words, settings.lore_whole_words)

        def matches(key: str) -> bool:
            pattern = as_pattern(key)
            if pattern and (verdict := self._verdicts[text].get(pattern)) != "invalid":
                return verdict == "hit"
            key = self._situation.expand(key)
            words = spellings(key if exact else key.lower())
            return any(occurs(word, text if exact else lowered, whole=whole) for word in words)

        return list(filter(matches, keys))

    def filtered(self, entry: Entry) -> str:
        """Why the secondary keys keep it out, if they do."""
        if not (keys := entry.filters):
            return ""
        count = len(self.hits(entry, keys))
        passes = (count > 0, count < len(keys), count == 0, count == len(keys))
        logic = entry.selective_logic
        return "" if passes[logic] else f"次要关键词（{'、'.join(keys)}）需要{LOGIC[logic]}"

    def score(self, entry: Entry) -> int | None:
        """Its standing in a group, if it is scored."""
        if not _own(entry.use_group_scoring, self._situation.settings.lore_group_scoring):
            return None
        extra = len(self.hits(entry, entry.filters))
        counted = {0: True, 3: extra == len(entry.filters)}.get(entry.selective_logic, False)
        return len(self.hits(entry, entry.key)) + extra * counted

    def _text(self, entry: Entry) -> tuple[str, str]:
        """What the entry scans, as written and in lower case, laid out as SillyTavern does."""
        situation = self._situation
        depth = self.depth if entry.scan_depth is None else entry.scan_depth
        if (depth, entry.sources) not in self._texts:
            pieces = [*situation.said(depth), *map(situation.expand, entry.sources)]
            pieces += self._recursion if self._recursing else ()
            text = "\n".join(f"\x01{piece}" for piece in pieces) if depth else ""
            self._texts[depth, entry.sources] = text, text.lower()
        return self._texts[depth, entry.sources]


def _own(value: bool | None, default: bool) -> bool:
    return default if value is None else value
