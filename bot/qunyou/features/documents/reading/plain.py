"""Markdown, plain text and CSV, a line at a time, so that size takes no memory."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain, groupby, islice

from qunyou.chat.types import UserError
from qunyou.config.files import streamed

from .blocks import HEADER_ROWS, Block, Source, paragraph, table

MAX_LINE_CHARS, MAX_PARAGRAPH_LINES = 100_000, 200
HEADING = re.compile(r" {0,3}(#{1,6})\s+(\S.*)")
RULE = re.compile(r"(?:=+|-+)|(?:[-*_] *){3,}")
TABLE_RULE = re.compile(r"(?=.*\|)(?=.*-)[-|: ]+")
FENCES = ("```", "~~~")
PICTURE = re.compile(r"!\[([^\[\]\n]*)\]\([^()\n]*\)")
DELIMITERS = ",\t;|，；"


def read_markdown(source: Source) -> Iterator[Block]:
    held: list[str] = []
    lines, fenced = (line.rstrip() for line in _lines(source)), False

    def release() -> Iterator[Block]:
        if text := "\n".join(held).strip():
            yield Block(text)
        held.clear()

    for is_piped, group in groupby(lines, key=lambda line: "|" in line):
        top = list(islice(group, 2))
        if is_piped and not fenced and top[1:] and TABLE_RULE.fullmatch(top[1]):
            yield from release()
            yield from table(map(_cells, chain(top[:1], group)))  # noqa: B031
            continue
        for line in chain(top, group):
            plain = PICTURE.sub(r"\1", line).strip()
            if plain.startswith(FENCES) and plain.count(plain[:3]) == 1:
                fenced = not fenced
            elif fenced:
                held.append(line)
            elif not plain or RULE.fullmatch(plain):
                if plain[:1] in ("=", "-") and len(held) == 1:
                    yield Block(held.pop(), 1 if plain[0] == "=" else 2)
                yield from release()
            elif (block := _heading(plain)).level:
                yield from chain(release(), [block])
            else:
                held.append(plain)
            if len(held) >= MAX_PARAGRAPH_LINES or len(line) >= MAX_LINE_CHARS // 10:
                yield from release()
    yield from release()


def read_csv(source: Source) -> Iterator[Block]:
    lines = _lines(source)
    top = list(islice(lines, 2 * HEADER_ROWS))
    if top and top[0].lower().startswith("sep="):
        del top[0]
    bare = re.sub(r'"[^"]*"', "", "".join(top)).split("\n")

    def evenness(mark: str) -> tuple[int, int]:
        counts = [count for line in bare if (count := line.count(mark))]
        return len(counts), max(map(counts.count, counts), default=0)

    delimiter = max(DELIMITERS, key=evenness)
    reader = csv.reader(chain(top, lines), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        yield from table(reader)
    except csv.Error:
        raise UserError(f"第 {reader.line_num} 行附近的引号没有配对，或者一格太长") from None


def _lines(source: Source) -> Iterator[str]:
    size = source.file.seek(0, io.SEEK_END)
    source.file.seek(0)
    with streamed(source.file, source.name) as text:
        while line := text.readline(MAX_LINE_CHARS):
            source.done = source.file.tell() / size
            yield line.lstrip("\ufeff")


def _heading(line: str) -> Block:
    found = HEADING.fullmatch(line)
    return Block(re.sub(r" #+$", "", found[2]), len(found[1])) if found else paragraph(line)


def _cells(line: str) -> list[str]:
    inside = line.strip().removeprefix("|").removesuffix("|")
    return [cell.replace("\\|", "|") for cell in re.split(r"(?<!\\)\|", inside)]
