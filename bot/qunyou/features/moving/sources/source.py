"""What every reader gives, and how it goes on past what is damaged."""

import re
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.resources.abc import Traversable
from typing import Any, NamedTuple, TypeVar

from qunyou.chat.types import Chat, Line, UserError
from qunyou.config.safety import check_patterns
from qunyou.features.moving.report import Report

T = TypeVar("T")
Row = dict[str, Any]
MAX_FILE_BYTES = 16 << 20
MISSHAPEN = (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError)
UNREADABLE = (OSError, EOFError, zipfile.BadZipFile, zlib.error, RuntimeError)
OTHER_PLATFORM = "不是 QQ（OneBot）上的，或者查不到属于哪个会话"
GEMINI = "https://generativelanguage.googleapis.com"


class OldModel(NamedTuple):
    name: str
    provider: str
    protocol: str
    url: str
    keys: list[str]
    entry: dict[str, Any]
    """As in provider.yml."""


class Setting(NamedTuple):
    key: str
    value: Any
    chat: Chat | None = None


class LooseFact(NamedTuple):
    """About a person, and from no known chat."""

    subject: str
    text: str


@dataclass
class Admission:
    """Whom the old bot answered. By kind of chat; a kind that `only` lacks was open to all."""

    only: dict[str, set[str]] = field(default_factory=dict)
    barred: set[Chat] = field(default_factory=set)
    unknown: bool = False

    def allows(self, chat: Chat) -> bool:
        return chat.kind not in self.only or chat.id in self.only[chat.kind]


class Source(ABC):
    program: str

    def __init__(self, report: Report) -> None:
        self.report = report
        self.admission = Admission()
        self.titles: dict[Chat, str] = {}
        self.token = ""
        self.link = ""
        """What to do with NapCat's old connection."""

    @abstractmethod
    def setup(self) -> Iterator[object]:
        """Models and personas, and then the settings that name them."""

    @abstractmethod
    def lines(self) -> Iterator[Line]: ...

    @abstractmethod
    def rest(self) -> Iterator[object]:
        """What is taken after the lines."""

    @contextmanager
    def reading(self, what: str, name: str = "") -> Iterator[None]:
        """A fault ends the block and is reported, without words of the file, which holds keys."""
        try:
            yield
        except UserError as error:
            self.report.leave(what, str(error), name)
        except UNREADABLE:
            self.report.leave(what, "文件不见了、已损坏，或者没有权限读", name)
        except MISSHAPEN:
            self.report.leave(what, "内容已损坏，或者格式不认识", name)

    def each(
        self, what: str, rows: Iterable[Row], read: Callable[[Row], Iterable[T]], named: str = ""
    ) -> Iterator[T]:
        """What `read` makes of each row. `named` is the column that names a bad one."""
        with self.reading(what):
            for row in rows:
                name = row.get(named) if isinstance(row, dict) else ""
                with self.reading(what, str(name or "")):
                    yield from read(row)

    def as_far_as_readable(self, what: str, items: Iterable[T]) -> Iterator[T]:
        with self.reading(what):
            yield from items

    def blocked(self, words: Iterable[str]) -> Setting:
        good: list[str] = []
        for word in words:
            try:
                good += check_patterns((word,))
            except ValueError:
                self.report.leave("屏蔽词", "不是有效的正则，或者连空白也能匹配", word)
        return Setting("blocked_words", good)


def content(file: Traversable) -> bytes:
    with file.open("rb") as opened:
        if len(data := opened.read(MAX_FILE_BYTES + 1)) > MAX_FILE_BYTES:
            raise UserError(f"有文件超过了 {MAX_FILE_BYTES >> 20} MB")
    return data


def at(value: Any, path: str, default: Any = None) -> Any:
    """The value at a dotted path, unless it is missing or of another type than `default`."""
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value if default is None or isinstance(value, type(default)) else default


def numbers(values: Iterable[object]) -> list[str]:
    return [*dict.fromkeys(text for v in values if (text := str(v).strip()).isdecimal())]


def gemini_url(base: str) -> str:
    """The OpenAI-compatible address on the same host."""
    host = re.sub(r"/v1(beta)?(/.*)?$", "", base.strip().rstrip("/"))
    return f"{host or GEMINI}/v1beta/openai"
