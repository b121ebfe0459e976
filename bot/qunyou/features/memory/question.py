"""What a query asks for: its terms, and the people and times that it names."""

import re
from dataclasses import dataclass
from datetime import datetime

from qunyou.features.memory.people import People
from qunyou.features.memory.rows.index import Span
from qunyou.text.calendar import HOLIDAYS
from qunyou.text.times import VAGUE, find_period
from qunyou.text.tokens import FUNCTION_CHARS, fold, is_character, query_terms

MAX_QUERY_CHARS = 600
MAX_TERMS = 300
NAME_WEIGHT = 0.3
RECALLING = re.compile("还?记不?得|记不记得|上次|上回|之前|以前|那天|后来|[说提聊讲]过|来着")
PROMPTING = re.compile(
    rf"{RECALLING.pattern}|最近|近况|大家|群里|怎么样|怎样了?|(?<=[我你他她谁])说的?"
    r"|(?:[说聊干做]|讨论|发生)了?些?(?:什么|啥)事?情?|发生了?的?事?情?"
)
"""Words that ask for a memory and say nothing of which."""


@dataclass(frozen=True)
class Question:
    terms: dict[str, float]
    topic: dict[str, float]
    """The terms that are left without the names and the time."""
    people: frozenset[str]
    span: Span | None
    vague: bool
    """Whether the time is no more than a word such as 最近."""

    @classmethod
    def read(cls, text: str, people: People, now: datetime, asker: str = "") -> "Question":
        text = fold(text[:MAX_QUERY_CHARS])
        when = find_period(text, now)
        named = people.named_in(text)
        # 国庆 is a subject as well as a time.
        timeless = when.rest if when and not any(day in when.words for day in HOLIDAYS) else text
        unnamed, bare = _without(text, named), _without(timeless, named)
        names = query_terms(" ".join(named))
        terms = {term: NAME_WEIGHT * names[term] for term in names if not is_character(term)}
        said = query_terms(unnamed)
        topic = said if bare == unnamed else query_terms(bare)
        terms = (terms | said) or query_terms(text)
        meant = {user_id for ids in named.values() for user_id in ids}
        if asker and re.search("我(?!们)", text):
            meant.add(asker)
        return cls(
            dict(list(terms.items())[-MAX_TERMS:]),
            {} if FUNCTION_CHARS.issuperset("".join(topic)) else topic,
            frozenset(meant),
            (when.period.start.timestamp(), when.period.end.timestamp()) if when else None,
            bool(when and when.words in VAGUE),
        )


def _without(text: str, names: dict[str, set[str]]) -> str:
    for name in sorted(names, key=len, reverse=True):
        text = text.replace(name, " ")
    return PROMPTING.sub(" ", text)
