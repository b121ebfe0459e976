"""What every format is read into: headings, paragraphs and the rows of tables."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import IO, NamedTuple

HEADER_ROWS = 10
"""How far down a table its header is looked for."""
NUMBER = "[零〇一二三四五六七八九十百\\d]+"
NUMBERED = re.compile(
    rf"(第 ?{NUMBER} ?(?:[章篇编]|部分))|(第 ?{NUMBER} ?节)|([一二三四五六七八九十]+、)"
)
MAX_NUMBERED_CHARS = 24
LOWEST_STYLED = 6
ENCRYPTED = "它有密码保护，请去掉密码另存一份"


@dataclass
class Source:
    file: IO[bytes]
    name: str
    done: float = 0
    """The share that has been read."""
    remarks: list[str] = field(default_factory=list)
    """What was left out."""


class Block(NamedTuple):
    text: str
    level: int = 0
    """From 1, if it is a heading."""
    page: int = 0
    header: str = ""
    """If it is a row, that of its table."""


def paragraph(text: str, page: int = 0) -> Block:
    """A short line such as `第三章 请假` is a heading, though nothing styles it as one."""
    short = len(text) <= MAX_NUMBERED_CHARS and not re.search("[\n，。；？！,;?!]", text)
    found = NUMBERED.match(text) if short else None
    return Block(text, LOWEST_STYLED + (found.lastindex or 0) if found else 0, page)


def row_text(cells: Iterable[str]) -> str:
    return " | ".join(" ".join(cell.split()) for cell in cells).rstrip(" |")


def table(rows: Iterable[Sequence[str]]) -> Iterator[Block]:
    """The header is the first row that fills most columns. What stands above it is plain text."""
    filled = (row for row in rows if _width(row))
    top = list(islice(filled, HEADER_ROWS))
    widest = max(map(_width, top), default=0)
    if widest < 2:
        yield from (Block(row_text(row).lstrip(" |")) for row in chain(top, filled))
        return
    start = next(place for place, row in enumerate(top) if _width(row) > widest / 2)
    margin = min(next(at for at, cell in enumerate(row) if cell.strip()) for row in top[start:])
    yield from (Block(row_text(row).lstrip(" |")) for row in top[:start])
    texts = (
        row_text(row if _width(row[:margin]) else row[margin:])
        for row in chain(top[start:], filled)
    )
    header, alone = next(texts), True
    for text in texts:
        yield Block(text, header=header)
        alone = False
    if alone:
        yield Block(header)


def spread(rows: list[list[str]], top: int, left: int, bottom: int) -> None:
    """Repeat a merged cell in each of its rows, so that a row makes sense alone."""
    if 0 <= top < len(rows) and 0 <= left < len(rows[top]):
        for row in rows[top + 1 : bottom + 1]:
            row += [""] * (left + 1 - len(row))
            row[left] = rows[top][left]


def _width(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)
