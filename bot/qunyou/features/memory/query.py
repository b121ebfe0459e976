"""What is asked of the memory, where it may look, and what comes back."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple

from qunyou.chat.errors import UserError
from qunyou.chat.identity import Chat
from qunyou.chat.line import Line
from qunyou.features.memory.people import People
from qunyou.features.memory.rows.index import Span
from qunyou.features.memory.rows.notes import Note
from qunyou.features.memory.settings import MemorySettings
from qunyou.text.times import parse_period
from qunyou.text.tokens import fold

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
        """From the beginning of `start` to the end of `end`. Raises `UserError`."""
        if not self.start.strip() and not self.end.strip():
            return None
        first = parse_period(self.start, now).start.timestamp() if self.start.strip() else ALWAYS[0]
        last = parse_period(self.end, now).end.timestamp() if self.end.strip() else ALWAYS[1]
        if first >= last:  # From 昨晚8点 to 10点, or from 12月20日 to a 1月5日 still to come.
            start = datetime.fromtimestamp(first, now.tzinfo)
            last = parse_period(self.end, now, start).end.timestamp()
        if first >= last:
            raise UserError(f"开始时间“{self.start}”晚于结束时间“{self.end}”")
        return first, last


class Hit(NamedTuple):
    item: Line | Note
    before: Line | None = None
    after: Line | None = None

    @property
    def lines(self) -> list[int]:
        """The lines that it shows or was made from."""
        if isinstance(self.item, Note):
            return list(self.item.lines)
        return [line.id for line in (self.item, self.before, self.after) if line]


@dataclass
class Recalled:
    chat: Chat
    people: People
    hits: list[Hit] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    """What was looked at, and counts. They hold names but no other chat text."""

    @property
    def lines(self) -> list[int]:
        return [id_ for hit in self.hits for id_ in hit.lines]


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
