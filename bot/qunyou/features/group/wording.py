"""Whether an admin's own typed words plainly order what the model has called for.

A run reads members' lines, files and nicknames, so the model's call proves nothing. These lists
only spare the admin a confirmation: whatever they miss is asked about, never refused.
"""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping

from qunyou.features.group.records import Kind
from qunyou.prompt.transcript import as_name
from qunyou.text.times.lengths import LENGTH, SECONDS, amount

VERBS: dict[Kind, str] = {
    "unmute": "解除.*禁言|取消.*禁言|禁言(?:解除|取消|解)|解禁",
    "unmark": "(?:取消|移除|移出|撤销).*精华|精华.*(?:取消|移除|撤销)",
    "mute": "禁言",
    "mark": "[设加标][为成个到入]?群?精华|加精|设精",
    "recall": "撤回|撤掉|撤了",
    "kick": "踢|移出|移除",
}
"""Those that undo an action hold its name, so they come first."""
VERB = re.compile("|".join(f"(?P<{kind}>{words})" for kind, words in VERBS.items()))
NO_ORDER = re.compile("[不别没未勿莫被过吗么嘛呢啥谁哪怎何否多几再就若说?:]|如果|要是")
"""Negation, the passive and the past, questions, conditions, and reported speech."""
QUOTED = re.compile(r"[“「『‘《\"'].*?(?:[”」』’》\"']|$)", re.DOTALL)
CLAUSE_END = re.compile(r"[,。;!\n]")
UNSTATED_MINUTES = 60

Roster = Mapping[str, Collection[str]]
"""Each member's names, as `plain_name` gives them."""


def plain_name(name: str) -> str:
    return as_name(_plain(name))


class Wording:
    def __init__(self, typed: str, names: Iterable[str]) -> None:
        """A verb inside one of the `names` is somebody's nickname."""
        self._text = _plain(typed)
        for name in map(_plain, names):
            if VERB.search(name):
                self._text = self._text.replace(name, " ")

    def orders(self, kind: Kind, name: str = "") -> bool:
        """`name` is the target's, whose characters are no part of the grammar."""
        text = self._text.replace(_plain(name), " ") if len(name) > 1 else self._text
        clauses = [
            clause
            for clause in CLAUSE_END.split(QUOTED.sub(" ", text))
            if any(found.lastgroup == kind for found in VERB.finditer(clause))
        ]
        return bool(clauses) and not any(map(NO_ORDER.search, clauses))

    @property
    def most_minutes(self) -> float:
        stated = re.finditer(LENGTH, self._text.replace(" ", ""))
        lengths = (amount(x["n"], x["half"]) * SECONDS[x["unit"]] / 60 for x in stated)
        return max(1, min(lengths, default=UNSTATED_MINUTES))

    def people(self, roster: Roster) -> set[str]:
        """Those whose number or whole name was typed. A name inside a longer one does not count."""
        text = " ".join(re.sub(r"[:#<>()「」]", " ", self._text).split())
        found = {number for number in re.findall(r"\d{5,}", text) if number in roster}
        text = re.sub(rf"{LENGTH}|\d+ (?:{'|'.join(SECONDS)})", " ", text)
        typed = {name for names in roster.values() for name in names if name in text}
        for name in sorted(typed, key=len, reverse=True):
            if len(name) > 1 and name in text and not (name.isdecimal() or VERB.fullmatch(name)):
                found |= {user_id for user_id, names in roster.items() if name in names}
                text = text.replace(name, " ")
        return found


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()
