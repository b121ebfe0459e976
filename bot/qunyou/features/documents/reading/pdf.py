"""PDF has only characters and their places. Headings, paragraphs and tables are told from those."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import pypdfium2
from pypdfium2 import raw

from qunyou.chat.types import UserError
from qunyou.text.tokens import IDEOGRAPH

from .blocks import ENCRYPTED, LOWEST_STYLED, Block, Source, paragraph, row_text
from .grid import Box, Grid, rows_of

SAMPLED_PAGES = 12
LARGER, MAX_HEADING_CHARS = 1.12, 40
CELL_GAP, FEWEST_CELLS = 1.2, 3
"""For unruled tables. In heights of a character; two cells are often a number and its item."""
RUNNING_LINES = 2
"""A page's foot and the next one's head, which do not end a table."""
MAX_LISTED_PAGES = 10
RADICALS = re.compile("[\u2e80-\u2fdf\ufb00-\ufb06]")
"""Some programs write 一 or 人 as the radical that looks the same, and fi as a ligature."""
PAGE_NUMBER = re.compile(r"[-—第\s]*\d+[-—页/共\d\s]*")


@dataclass
class Line:
    cells: list[str]
    height: float
    left: float
    right: float
    middle: float
    cell: Box | None
    """The ruled cell that it lies in."""

    @property
    def is_row(self) -> bool:
        return len(self.cells) >= (2 if self.cell else FEWEST_CELLS)

    @property
    def text(self) -> str:
        return " ".join(" ".join(self.cells).split())


def read_pdf(source: Source) -> Iterator[Block]:
    try:
        document = pypdfium2.PdfDocument(source.file)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise UserError(ENCRYPTED) from None
        raise
    count, blank = len(document), []
    heights: Counter[float] = Counter()
    for number in range(0, count, count // SAMPLED_PAGES + 1):
        for line in _lines(document, number):
            heights[line.height] += len(line.text)
    layout = Layout(heights)
    for number in range(count):
        source.done = number / count
        if not (lines := _lines(document, number)):
            blank.append(str(number + 1))
        yield from layout.blocks(lines, number + 1)
    if len(blank) == count:
        raise UserError("里面没有文字，多半是扫描件。请先用 WPS 等软件识别文字（OCR）")
    if blank:
        pages = "、".join(blank[:MAX_LISTED_PAGES]) + "…" * (len(blank) > MAX_LISTED_PAGES)
        source.remarks.append(f"有 {len(blank)} 页没有文字，可能是扫描的（第 {pages} 页）")


class Layout:
    def __init__(self, heights: Counter[float]) -> None:
        self._usual = max(heights, key=heights.__getitem__, default=0)
        self._heights = sorted(heights, reverse=True)
        self._header: list[str] = []
        """Of the last table. It may go on over the next page."""
        self._last_row_page = self._lines_since = 0

    def blocks(self, lines: list[Line], page: int) -> Iterator[Block]:
        """A line that reaches the margin runs on into the next."""
        margin, text = max((line.right for line in lines), default=0), ""
        width = margin - min((line.left for line in lines), default=0)
        for line in lines:
            block = self._row(line, page) if line.is_row else self._words(line, page)
            if block.level or line.is_row:
                yield from (Block(text, page=page), block)
                text = ""
                continue
            text = _joined(text, line.text)
            short = line.right < margin - 2 * line.height or width < 20 * line.height
            if short or text.endswith(("。", "！")):
                yield Block(text, page=page)
                text = ""
        yield Block(text, page=page)

    def _row(self, line: Line, page: int) -> Block:
        parted = self._lines_since > (0 if page == self._last_row_page else RUNNING_LINES)
        if parted or len(line.cells) > len(self._header):
            self._header = line.cells
        self._last_row_page, self._lines_since = page, 0
        header = row_text(self._header) if len(line.cells) == len(self._header) else ""
        return Block(row_text(line.cells), page=page, header=header)

    def _words(self, line: Line, page: int) -> Block:
        block = paragraph(line.text, page)
        if line.height > LARGER * self._usual > 0 and len(line.text) <= MAX_HEADING_CHARS:
            larger = sum(height > line.height for height in self._heights)
            block = block._replace(level=min(larger + 1, LOWEST_STYLED))
        self._lines_since += 1
        if block.level:
            self._header = []
        return block


def _lines(document: pypdfium2.PdfDocument, number: int) -> list[Line]:
    """In the order in which they were written, less a page number at either end."""
    page, lines = document[number], list[Line]()
    for ruled, run in groupby(_fragments(page), lambda fragment: bool(fragment.cell)):
        if not ruled:
            lines += run
            continue
        cells: dict[Box, str] = {}
        for line in run:
            if line.cell:
                cells[line.cell] = _joined(cells.get(line.cell, ""), line.text)
        rows = [*rows_of(cells)]
        framed = len(rows) < 2 and max(map(len, cells.values())) > MAX_HEADING_CHARS
        for row in [[text] for text in cells.values()] if framed else rows:
            lines.append(Line(row, line.height, line.left, line.left, line.middle, line.cell))
    page.close()
    for line in lines:
        line.cells = [_repaired(cell) for cell in line.cells]
    ends = (0, len(lines) - 1)
    return [x for at, x in enumerate(lines) if at not in ends or not PAGE_NUMBER.fullmatch(x.text)]


def _fragments(page: pypdfium2.PdfPage) -> list[Line]:
    """Each line of the page, or of a ruled cell."""
    characters, box, matrix = page.get_textpage(), raw.FS_RECTF(), raw.FS_MATRIX()
    upright = (-1j) ** (page.get_rotation() // 90)
    handle, grid, space = characters.raw, Grid(page, upright), ""
    lines, guessed = list[Line](), False
    for place in range(characters.count_chars()):
        if (code := raw.FPDFText_GetUnicode(handle, place)) > 0x10FFFF or code <= 32:
            space = " " * (code in (9, 10, 13, 32))
            guessed = raw.FPDFText_IsGenerated(handle, place)
            continue
        raw.FPDFText_GetLooseCharBox(handle, place, box)
        raw.FPDFText_GetMatrix(handle, place, matrix)
        scale = abs(complex(matrix.c, matrix.d))
        height = round(raw.FPDFText_GetFontSize(handle, place) * scale, 1)
        one, other = complex(box.left, box.top) * upright, complex(box.right, box.bottom) * upright
        (left, right), middle = sorted((one.real, other.real)), (one.imag + other.imag) / 2
        cell, line = grid.cell_at((left + right) / 2, middle), lines[-1] if lines else None
        if (
            line
            and line.cell == cell
            and abs(middle - line.middle) < max(height, line.height) * 0.7
        ):
            if left - line.right > CELL_GAP * height:
                line.cells.append("")
            elif guessed and left - line.right < height / 2:
                # Word and LibreOffice leave a little room between Chinese and digits.
                space *= not IDEOGRAPH.search(line.cells[-1][-1] + chr(code))
            line.cells[-1] += space + chr(code)
            line.right, line.height = right, max(height, line.height)
        else:
            lines.append(Line([chr(code)], height, left, right, middle, cell))
        space = ""
    return lines


def _repaired(text: str) -> str:
    """A character beyond 16 bits comes in two halves."""
    whole = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return RADICALS.sub(lambda found: unicodedata.normalize("NFKC", found[0]), whole)


def _joined(text: str, more: str) -> str:
    unspaced = not text or text[-1] == "-" or not text[-1].isascii() or IDEOGRAPH.match(more)
    return f"{text}{'' if unspaced else ' '}{more}"
