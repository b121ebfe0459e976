"""DOCX, by way of the HTML that mammoth makes of it."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, fromstring

import mammoth

from .blocks import Block, Source, paragraph, spread, table

STYLES = "p[style-name='Title'] => h1:fresh"
BREAKING = ("p", "li", "br", "td", "th")
NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f]")


def read_word(source: Source) -> Iterator[Block]:
    html = mammoth.convert_to_html(
        source.file,
        style_map=STYLES,
        include_embedded_style_map=False,
        convert_image=lambda _: [],
    ).value
    body = fromstring(f"<body>{NOT_IN_XML.sub('', html)}</body>")
    for count, element in enumerate(body):
        source.done = count / len(body)
        yield from _blocks(element)


def _blocks(element: Element) -> Iterator[Block]:
    if element.tag == "table":
        yield from table(_rows(element))
    elif element.tag in ("ol", "ul"):
        yield from (Block(f"- {_text(item)}") for item in element)
    elif heading := re.fullmatch(r"h(\d)", element.tag):
        yield Block(_text(element), int(heading[1]))
    else:
        yield paragraph(_text(element))


def _rows(element: Element) -> list[list[str]]:
    found = [*element.findall("thead/tr"), *element.findall("tr"), *element.findall("tbody/tr")]
    rows: list[list[str]] = [[] for _ in found]
    covered: set[tuple[int, int]] = set()
    for top, row in enumerate(found):
        left = 0
        for cell in row:
            while (top, left) in covered:
                left += 1
            bottom, right = top + int(cell.get("rowspan", 1)), left + int(cell.get("colspan", 1))
            rows[top] += [""] * (left + 1 - len(rows[top]))
            rows[top][left] = _text(cell)
            spread(rows, top, left, bottom - 1)
            covered.update((y, x) for y in range(top + 1, bottom) for x in range(left, right))
            left = right
    return rows


def _text(element: Element) -> str:
    def pieces(node: Element) -> Iterator[str]:
        yield node.text or ""
        for child in node:
            if not child.get("href", "").startswith(("#footnote-ref", "#endnote-ref")):
                yield "\n" * (child.tag in BREAKING)
                yield from pieces(child)
            if child.get("href", "").startswith("http") and child.get("href") != child.text:
                yield f"（{child.get('href')}）"
            yield child.tail or ""

    return "".join(pieces(element)).strip()
