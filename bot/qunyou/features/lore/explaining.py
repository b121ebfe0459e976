"""For the owner: where a book is used, and which entries a line would activate, and why."""

import time
from dataclasses import dataclass
from datetime import datetime

from qunyou.chat.types import Chat, Line, UserError
from qunyou.features.lore.book import Book
from qunyou.features.lore.entry import Entry
from qunyou.features.lore.judge import Ruling
from qunyou.features.lore.lore import Lore, carried_by
from qunyou.features.lore.persona_texts import situate
from qunyou.features.lore.selection import Selection, mode_of
from qunyou.features.lore.settings import MODES
from qunyou.prompt.scene import Scene

NOWHERE = Chat("group", "lore", "sandbox")


@dataclass
class Explanation:
    books: list[Book]
    modes: dict[str, str]
    selection: Selection
    observed: Ruling | None
    others: list[tuple[Entry, str]]
    """The entries that are not active, and why: first those that came close."""


def users(lore: Lore, book: Book) -> list[str]:
    """Where the book is bound: 全局, cards, and chats by their keys."""
    settings, personas = lore.config.settings, lore.personas
    bound = {"全局": settings.lore_books}
    for card in personas.cards.names():
        persona = personas.of(NOWHERE, settings.model_copy(update={"card": card}))
        bound[f"角色卡 {card}"] = (*carried_by(persona), *settings.lore_card_books.get(card, ()))
    bound |= {key: lore.bound(Chat.parse(key)) for key in settings.chats}
    return [who for who, names in bound.items() if book in map(lore.files.find, names)]


async def explain_line(lore: Lore, text: str, chat: Chat | None, only: str = "") -> Explanation:
    """What a line would activate. A judge is really asked, but nothing is recorded or changed."""
    if not text.strip():
        raise UserError("请先输入一句话")
    chat = chat or NOWHERE
    settings = lore.config.settings.of(chat)
    persona = lore.personas.of(chat, settings)
    books = [lore.files.get(only)] if only else lore.books_of(chat, persona)
    if not books:
        raise UserError("这里没有绑定世界书，请选一本来试")
    line = Line(0, chat, time.time(), "0", "群友", text)
    name = persona.name or lore.config.names[0]
    scene = Scene(chat, datetime.now(settings.zone), name, line.name, [line])
    situation = situate(lore, persona, scene, [line], books)
    selector, observed = lore.selector, None
    selection = await selector.select(situation, ask=True, log=False)
    if watched := selector.judged(situation, "observe"):
        observed = await selector.judge.decide(situation, watched, selector.budget(settings))
    outcome, ruling = selection.outcome, selection.ruling
    decided = selector.judged(situation, "agent") if ruling and not ruling.problem else []
    shown = set(ruling.candidates if ruling else ())

    def why_not(book: Book, entry: Entry) -> str:
        if book in decided and entry in book.managed:
            return "Agent 没有选它" if entry in shown else "与这句话关系不大，没有进入候选"
        keyed = any(key.strip() for key in entry.key)
        return entry.dormant or ("没有命中关键词" if keyed else "没有关键词")

    close = outcome.problems | outcome.refused
    far = {entry: why_not(book, entry) for book in books for entry in book.entries}
    others = [pair for pair in (close | far | close).items() if pair[0] not in outcome.active]
    modes = {book.name: MODES[mode_of(book, settings, chat)] for book in books}
    return Explanation(books, modes, selection, observed, others)
