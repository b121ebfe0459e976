"""A search over every setting and page, wherever in the console it lives."""

from collections.abc import Iterator
from math import fsum
from typing import NamedTuple

from fastapi import APIRouter, Response

from qunyou.text.tokens import fold, query_terms, tokenize
from qunyou_webui.forms import labelled_fields
from qunyou_webui.page import Page, Visit

router = APIRouter(prefix="/find")
MAX_QUERY_CHARS, MAX_SHOWN = 100, 30
LEAST_SHARE = 0.3
"""Of the query's terms, by weight."""


class Place(NamedTuple):
    title: str
    href: str
    where: str
    help: str = ""
    key: str = ""


def places(page: Visit) -> Iterator[Place]:
    titles = {nav.href: nav.title for nav in page.entries()}
    for nav in page.console.nav:
        yield Place(nav.title, nav.href, titles.get(nav.under, "页面"))
    for field in labelled_fields(type(page.config.settings)):
        href = field.own_page or "/webui/settings"
        section = titles[max(filter(href.startswith, titles), key=len)]
        where = section if field.own_page else f"{section} › {field.group}"
        about = field.info.description or ""
        yield Place(field.info.title or "", f"{href}#set-{field.key}", where, about, field.key)


def fit(place: Place, words: str) -> float:
    """1 or more where the words stand as typed; else the share of their terms that is there."""
    text = fold(" ".join((place.title, *place[2:])))
    if all(word in text for word in words.split()):
        names = fold(place.title), place.key, place.key.rpartition(".")[2]
        return 1 + (words in names[0]) + (words in names)
    return share(words, text)


def share(words: str, text: str) -> float:
    terms = query_terms(words)
    return fsum(terms[term] for term in terms.keys() & tokenize(text)) / (fsum(terms.values()) or 1)


@router.get("")
async def show(page: Page, words: str = "") -> Response:
    wanted = fold(words[:MAX_QUERY_CHARS]).strip()
    fits = {place: fit(place, wanted) for place in places(page)} if wanted else {}
    found = [place for place in fits if fits[place] >= LEAST_SHARE]
    found.sort(key=lambda place: (fits[place], share(wanted, place.title)), reverse=True)
    return page.render("find.html", found=found[:MAX_SHOWN])
