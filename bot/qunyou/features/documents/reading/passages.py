"""Blocks as passages: so short that several fit in a prompt, each whole enough to stand alone."""

import math
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .blocks import Block

SIZE, MAX_SIZE = 160, 200
MAX_HEADING_CHARS, MAX_HEADER_CHARS = 80, 300
BREAKS = tuple(
    map(
        re.compile,
        (r"[。！!][”’」』）)]*\s*|\.\s+|(?<![？?：:])\n", r"[；;？?]\s*", r"[，,、|]\s*", r"\s+"),
    )
)
"""Where a paragraph may be cut, best first. A question stays with its answer."""
LEADS_ON = ("？", "?", "：", ":")
INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f\xad\u200b\u2060\ufeff\ud800-\udfff]")


class Passage(NamedTuple):
    heading: str
    page: int
    text: str

    @property
    def shown(self) -> str:
        return f"{self.heading}\n{self.text}".lstrip()


def split(blocks: Iterable[Block]) -> Iterator[Passage]:
    held: list[str] = []
    place, header = ("", 0), ""
    for heading, block in _under_headings(blocks):
        for piece in _pieces(block.text):
            moved = (heading, block.page) != place
            if held and (moved or header not in ("", block.header) or not _fits(held, piece)):
                if lead := not moved and len(held) > 1 and held[-1].endswith(LEADS_ON):
                    lead = not header and size(held[-1]) < SIZE / 2
                yield Passage(*place, "\n".join(held[: len(held) - lead]))
                held, header = held[len(held) - lead :], ""
            if block.header != header and block.header != piece:
                held.append(block.header[:MAX_HEADER_CHARS])
            held.append(piece)
            place, header = (heading, block.page), block.header
    if held:
        yield Passage(*place, "\n".join(held))


def size(text: str) -> float:
    """In Chinese characters. A Latin letter counts as half of one."""
    return (len(text) + len(text.encode())) / 4


def _fits(held: list[str], piece: str) -> bool:
    alone = len(held) == 1 and held[0].endswith(LEADS_ON) and size(held[0]) < SIZE / 2
    return alone or sum(map(size, held)) + size(piece) <= MAX_SIZE


def _under_headings(blocks: Iterable[Block]) -> Iterator[tuple[str, Block]]:
    """A heading with nothing under it is text, or it would be lost."""
    above: list[Block] = []
    path, bare = "", False
    for block in blocks:
        if not (text := INVISIBLE.sub("", block.text).replace("\xa0", " ").strip()):
            continue
        if not block.level or len(text) > MAX_HEADING_CHARS:
            yield (
                path,
                block._replace(
                    text=text, header=INVISIBLE.sub("", block.header).replace("\xa0", " ").strip()
                ),
            )
            bare = False
            continue
        if bare and above[-1].level >= block.level:
            yield _path(above[:-1]), above[-1]
        above = [higher for higher in above if higher.level < block.level]
        above.append(block._replace(text=" ".join(text.split())))
        path, bare = _path(above), True
    if bare:
        yield _path(above[:-1]), above[-1]


def _path(headings: list[Block]) -> str:
    """The outermost give way if they are too long."""
    paths = (" > ".join(h.text for h in headings[start:]) for start in range(len(headings)))
    return next((path for path in paths if len(path) <= MAX_HEADING_CHARS), "")


def _pieces(text: str) -> Iterator[str]:
    """Of about equal size."""
    scale, start = len(text) / size(text), 0
    while (left := len(text) - start) > MAX_SIZE * scale:
        even = left / math.ceil(left / (SIZE * scale))
        low, high = start + int(even * 0.4), start + int(min(even * 1.6, MAX_SIZE * scale))
        choices = ([found.end() for found in kind.finditer(text, low, high)] for kind in BREAKS)
        ends = next(filter(None, choices), [start + int(even)])
        _, end = min((abs(end - start - even), end) for end in ends)
        if piece := text[start:end].strip():
            yield piece
        start = end
    yield text[start:].strip()
