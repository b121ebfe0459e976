"""PDF has only characters and their places. Headings, paragraphs and tables are told from those."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import pypdfium2
from pypdfium2 import raw

from qunyou.chat.types import UserError
from qunyou.text.tokens import IDEOGRAPH

from .blocks import ENCRYPTED, LOWEST_STYLED, Block, Source, paragraph, row_text

SAMPLED_PAGES = 12
LARGER, MAX_HEADING_CHARS = 1.12, 40
CELL_GAP, FEWEST_CELLS = 1.2, 3
"""In heights of a character. Two cells are as often a number and its item."""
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
        """Of the table that is open. It may go on over the next page."""

    def blocks(self, lines: list[Line], page: int) -> Iterator[Block]:
        margin, text = max((line.right for line in lines), default=0), ""
        width = margin - min((line.left for line in lines), default=0)
        for line in lines:
            block = self._block(line, page)
            alone = bool(block.level) or len(line.cells) >= FEWEST_CELLS
            if alone and text:
                yield Block(text, page=page)
            text = "" if alone else _joined(text, line.text)
            if alone:
                yield block
            elif line.right < margin - 2 * line.height or width < 20 * line.height:
                yield Block(text, page=page)
                text = ""
            else:
                self._header = []
        yield Block(text, page=page)

    def _block(self, line: Line, page: int) -> Block:
        if len(line.cells) >= FEWEST_CELLS:
            if not self._header or len(line.cells) > len(self._header):
                self._header = line.cells
            header = row_text(self._header) if len(line.cells) == len(self._header) else ""
            return Block(row_text(line.cells), page=page, header=header)
        block = paragraph(line.text, page)
        if line.height > LARGER * self._usual > 0 and len(line.text) <= MAX_HEADING_CHARS:
            larger = sum(height > line.height for height in self._heights)
            block = block._replace(level=min(larger + 1, LOWEST_STYLED))
        if block.level:
            self._header = []
        return block


def _lines(document: pypdfium2.PdfDocument, number: int) -> list[Line]:
    """In the order in which they were written, less a page number at either end."""
    page = document[number]
    characters, box, matrix = page.get_textpage(), raw.FS_RECTF(), raw.FS_MATRIX()
    handle, turned, space = characters.raw, page.get_rotation() % 180, ""
    lines: list[Line] = []
    for place in range(characters.count_chars()):
        if (code := raw.FPDFText_GetUnicode(handle, place)) > 0x10FFFF or code <= 32:
            space = " " * (code in (9, 10, 13, 32))
            continue
        raw.FPDFText_GetLooseCharBox(handle, place, box)
        raw.FPDFText_GetMatrix(handle, place, matrix)
        height = round(
            raw.FPDFText_GetFontSize(handle, place) * abs(complex(matrix.c, matrix.d)), 1
        )
        sides = (
            (box.bottom, box.top, box.left, box.right)
            if turned
            else (box.left, box.right, box.bottom, box.top)
        )
        left, right, middle = sides[0], sides[1], (sides[2] + sides[3]) / 2
        line = lines[-1] if lines else None
        if not line or abs(middle - line.middle) > 0.7 * max(height, line.height):
            lines.append(Line([chr(code)], height, left, right, middle))
        else:
            if left - line.right > CELL_GAP * height:
                line.cells.append("")
            line.cells[-1] += space + chr(code)
            line.right, line.height = right, max(height, line.height)
        space = ""
    page.close()
    for line in lines:
        line.cells = [_repaired(cell) for cell in line.cells]
    ends = (0, len(lines) - 1)
    return [x for at, x in enumerate(lines) if at not in ends or not PAGE_NUMBER.fullmatch(x.text)]


def _repaired(text: str) -> str:
    """A character beyond 16 bits comes in two halves."""
    whole = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return RADICALS.sub(lambda found: unicodedata.normalize("NFKC", found[0]), whole)


def _joined(text: str, more: str) -> str:
    unspaced = not text or not text[-1].isascii() or IDEOGRAPH.match(more)
    return f"{text}{'' if unspaced else ' '}{more}"
