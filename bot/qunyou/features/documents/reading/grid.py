"""A PDF's ruled tables: which cell the lines drawn around a character make."""

from collections.abc import Iterator
from ctypes import c_float
from itertools import islice, pairwise
from typing import NamedTuple

import pypdfium2
from pypdfium2 import raw

SLACK = 2
"""In points. Lines have a thickness, and seldom quite meet."""
MAX_RULES = 4000
"""A page with more is a drawing."""


class Box(NamedTuple):
    left: float
    right: float
    bottom: float
    top: float


class Grid:
    def __init__(self, page: pypdfium2.PdfPage, upright: complex) -> None:
        """A point is a complex number, and `upright` turns it as the page is shown."""
        found = [*islice(_rules(page, upright), MAX_RULES)]
        rules = found if len(found) < MAX_RULES else []
        self._standing = [rule for rule in rules if rule.right - rule.left < 1]
        self._lying = [rule for rule in rules if rule.top - rule.bottom < 1]
        self._last: Box | None = None

    def cell_at(self, x: float, y: float) -> Box | None:
        """None unless it is closed, and has another beside it. A mere frame is no cell."""
        if (last := self._last) and last.left < x < last.right and last.bottom < y < last.top:
            return last
        xs = sorted(r.left for r in self._standing if r.bottom - SLACK < y < r.top + SLACK)
        if not (across := _around(x, xs)) or xs[-1] - xs[0] < across[1] - across[0] + 4 * SLACK:
            return None
        ys = sorted(r.top for r in self._lying if r.left - SLACK < x < r.right + SLACK)
        self._last = Box(*across, *down) if (down := _around(y, ys)) else None
        return self._last


def rows_of(cells: dict[Box, str]) -> Iterator[list[str]]:
    """From the top. A merged cell is repeated in each of its rows."""
    lefts = _apart([box.left for box in cells])
    for top in reversed(_apart([box.top for box in cells])):
        row = [""] * len(lefts)
        for box, text in cells.items():
            if box.bottom < top - SLACK < box.top:
                row[sum(left <= box.left for left in lefts) - 1] += text
        yield row


def _rules(page: pypdfium2.PdfPage, upright: complex) -> Iterator[Box]:
    x, y = c_float(), c_float()
    for path in page.get_objects([raw.FPDF_PAGEOBJ_PATH], max_depth=1):
        matrix, start = path.get_matrix(), 0j
        for place in range(raw.FPDFPath_CountSegments(path)):
            segment = raw.FPDFPath_GetPathSegment(path, place)
            raw.FPDFPathSegment_GetPoint(segment, x, y)
            end = complex(*matrix.on_point(x.value, y.value)) * upright
            straight = raw.FPDFPathSegment_GetType(segment) == raw.FPDF_SEGMENT_LINETO
            if straight and abs(end - start) > 2 * SLACK:
                left, right = sorted((start.real, end.real))
                yield Box(left, right, min(start.imag, end.imag), max(start.imag, end.imag))
            start = end


def _around(place: float, edges: list[float]) -> tuple[float, float] | None:
    return next(((low, high) for low, high in pairwise(edges) if low < place <= high), None)


def _apart(edges: list[float]) -> list[float]:
    ordered = sorted(edges)
    return ordered[:1] + [high for low, high in pairwise(ordered) if high - low > 2 * SLACK]
