"""What is asked of the memory: its terms, the people and times it names, and where to look."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Literal

from qunyou.chat.types import Chat, UserError
from qunyou.features.memory.index import Span
from qunyou.features.memory.settings import MemorySettings
from qunyou.text.times.calendar import HOLIDAYS
from qunyou.text.times.past import VAGUE, find_period, parse_period
from qunyou.text.tokens import FUNCTION_CHARS, fold, holds, identifiers, is_character, query_terms

MAX_SUGGESTIONS = 5
FULL_NAME = re.compile(r"(?![老小阿])[\u4e00-\u9fff]{2,4}")
FAMILIAR = re.compile(r"[老小阿]?(?P<stem>.{1,4}?)(?:(?P=stem)|[哥姐总叔姨工]|老师|同学|师傅)?")
PLAIN_DATE = re.compile(r"(?:[\x00-\x7f年月日号]|[零〇一二三四五六七八九十])+")

Mode = Literal["search", "time", "episode", "aggregate", "hybrid"]
MODES: dict[Mode, str] = {
    "search": "事实和原话",
    "time": "某段时间",
    "episode": "事情经过",
    "aggregate": "近况统计",
    "hybrid": "都查一下",
}
MAX_HITS = 100
ALWAYS: Span = (0, 1e11)

MAX_QUERY_CHARS = 600
MAX_TERMS = 300
MAX_IDENTIFIERS = 4
NAME_WEIGHT = 0.3
RECALLING = re.compile("还?记不?得|记不记得|上次|上回|之前|以前|那天|后来|[说提聊讲]过|来着")
PROMPTING = re.compile(
    rf"{RECALLING.pattern}|最近|近况|大家|群里|怎么样|怎样了?|(?<=[我你他她谁])说的?"
    r"|(?:[说聊干做]|讨论|发生)了?些?(?:什么|啥)事?情?|发生了?的?事?情?"
)
"""Words that ask for a memory and say nothing of which."""


class People:
    def __init__(self, names: Iterable[tuple[str, str]]) -> None:
        """`names` are (user id, name), oldest first."""
        self.names: dict[str, list[str]] = {}
        for user_id, name in names:
            self.names.setdefault(user_id, []).append(name)

    def name(self, user_id: str) -> str:
        return self.names[user_id][-1] if user_id in self.names else "某人"

    def resolve(self, name: str) -> str:
        """The one person of that name or id. Raises `UserError` rather than guess."""
        wanted = fold(name).strip().lstrip("@").strip()
        # Our own suggestions read 小王（10001）, and come back whole.
        if (id_ := wanted.rpartition("(")[2].removesuffix(")")) in self.names:
            return id_
        # 小王 is the member whose card reads 小王-北京, but not 小王子.
        found = (
            self._called.get(wanted)
            or self._bearing(lambda part: part == wanted)
            or self._bearing(lambda part: _is_familiar_for(wanted, part))
        )
        if len(found) == 1:
            return next(iter(found))
        if found:
            raise UserError(f"叫“{wanted[:30]}”的不止一个人：{self._list(found)}。请改用 QQ 号")
        alike = {
            user_id
            for known, holders in self._called.items()
            if wanted and (wanted in known or known in wanted)
            for user_id in holders
        }
        hint = f"。名字相近的有：{self._list(alike)}" if alike else ""
        raise UserError(f"这里没有叫“{wanted[:30]}”的人{hint}")

    def _bearing(self, fits: Callable[[str], bool]) -> set[str]:
        return {
            user_id
            for known, holders in self._called.items()
            if any(map(fits, filter(None, re.split(r"[\W_]+", known))))
            for user_id in holders
        }

    def named_in(self, text: str) -> dict[str, set[str]]:
        """The names that a sentence contains, folded, each with those who bear it."""
        folded = fold(text)
        return {name: ids for name, ids in self._called.items() if name[1:] and holds(folded, name)}

    @cached_property
    def _called(self) -> dict[str, set[str]]:
        called: dict[str, set[str]] = {}
        for user_id, names in self.names.items():
            for name in filter(None, (fold(name).strip() for name in names)):
                called.setdefault(name, set()).add(user_id)
        return called

    def _list(self, user_ids: set[str]) -> str:
        return "、".join(f"{self.name(id_)}（{id_}）" for id_ in sorted(user_ids)[:MAX_SUGGESTIONS])


def _is_familiar_for(called: str, name: str) -> bool:
    """Whether a full name such as 王建国 is shortened so: 老王, 王哥, 建国, 阿国, 建国哥."""
    if not (FULL_NAME.fullmatch(name) and (found := FAMILIAR.fullmatch(called))):
        return False
    stem = found["stem"]
    if stem == name or (stem[1:] and name.endswith(stem)):
        return True
    return stem != called and stem in (name[0], *name[-1] * (not called.startswith("老")))


@dataclass(frozen=True)
class Query:
    text: str = ""
    mode: Mode = "search"
    person: str = ""
    start: str = ""
    end: str = ""
    limit: int | None = None

    @property
    def most(self) -> int:
        usual = 15 if self.mode in ("time", "episode") else 8
        return min(self.limit, MAX_HITS) if self.limit and self.limit > 0 else usual

    def span(self, now: datetime) -> Span | None:
        """From the beginning of `start` to the end of `end`. Raises `UserError`.

        With no `end`, a span such as 昨晚 is itself, and a date or a moment is all since then.
        """
        if not self.start.strip() and not self.end.strip():
            return None
        first = parse_period(self.start, now).start.timestamp() if self.start.strip() else ALWAYS[0]
        last = parse_period(self.end, now).end.timestamp() if self.end.strip() else ALWAYS[1]
        if not self.end.strip() and not self._is_a_beginning(now):
            last = parse_period(self.start, now).end.timestamp()
        if first >= last:  # From 昨晚8点 to 10点, or from 12月20日 to a 1月5日 still to come.
            start = datetime.fromtimestamp(first, now.tzinfo)
            last = parse_period(self.end, now, start).end.timestamp()
        if first >= last:
            raise UserError(f"开始时间“{self.start}”晚于结束时间“{self.end}”")
        return first, last

    def _is_a_beginning(self, now: datetime) -> bool:
        text, (start, end) = fold(self.start).strip(), parse_period(self.start, now)
        plain = PLAIN_DATE.fullmatch(text) and not re.search(r"~|\bto\b| - ", text)
        moment = (end - start).total_seconds() <= 3600 or re.search("[^以之]前$", text)
        return bool(plain or moment)


def read_mode(text: str) -> Mode:
    wanted = fold(text).strip() or "search"
    if found := [mode for mode in MODES if mode == wanted]:
        return found[0]
    raise UserError(f"mode 只能是 {'、'.join(MODES)}")


def reach(settings: MemorySettings, chat: Chat) -> list[str]:
    """The chats whose memory may be read from `chat`: itself, then the groups linked to it."""
    if not chat.is_group or chat.is_simulated:
        return [chat.key]
    groups = (link.lower().removeprefix("group:") for link in settings.of(chat).memory_links)
    return list(dict.fromkeys([chat.key, *(chat._replace(id=id_).key for id_ in groups)]))


@dataclass(frozen=True)
class Question:
    terms: dict[str, float]
    topic: dict[str, float]
    """The terms that are left without the names and the time."""
    people: frozenset[str]
    span: Span | None
    vague: bool
    """Whether the time is no more than a word such as 最近."""
    identifiers: tuple[str, ...]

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
        whole = identifiers(text)
        meant = {user_id for ids in named.values() for user_id in ids}
        if asker and re.search("我(?!们)", text):
            meant.add(asker)
        return cls(
            dict(list(terms.items())[-MAX_TERMS:]),
            {} if FUNCTION_CHARS.issuperset("".join(topic)) else topic,
            frozenset(meant),
            (when.period.start.timestamp(), when.period.end.timestamp()) if when else None,
            bool(when and when.words in VAGUE),
            tuple(dict.fromkeys(code for code in identifiers(bare) if code in whole))[
                :MAX_IDENTIFIERS
            ],
        )


def _without(text: str, names: dict[str, set[str]]) -> str:
    for name in sorted(names, key=len, reverse=True):
        text = text.replace(name, " ")
    return PROMPTING.sub(" ", text)
