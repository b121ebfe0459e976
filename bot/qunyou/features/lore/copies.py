"""Deleting and resetting books, entries and tunings, and bringing each back from the trash."""

from functools import partial
from typing import Any

from qunyou.agent.trash import DISPLACED, SWAPPED, Copy, Restorer
from qunyou.chat.types import Chat, UserError
from qunyou.features.lore import formats
from qunyou.features.lore.book import Skill
from qunyou.features.lore.lore import Lore, card_book
from qunyou.features.lore.settings import Tuning


def register(lore: Lore) -> None:
    lore.trash.kinds |= {
        "book": Restorer("世界书", partial(_restore_book, lore)),
        "entry": Restorer("世界书条目", partial(_restore_entry, lore)),
        "takeover": Restorer("世界书的 Skill 元数据", partial(_restore_takeover, lore)),
        "tuning": Restorer("世界书高级设置", partial(_restore_tuning, lore)),
    }


async def book_copy(lore: Lore, name: str, why: str, **data: Any) -> Copy:
    book = lore.files.books.get(name)
    detail = f"{len(book.entries)} 个条目，{len(book.skills)} 个有 Skill 元数据" if book else ""
    return Copy("book", name, why, detail, data | {"name": name}, await lore.files.files_of(name))


async def delete_book(lore: Lore, name: str) -> None:
    """It leaves whatever it was bound to. One that came in a card leaves the card too."""
    book, cards, settings = lore.files.get(name), lore.personas.cards, lore.config.settings
    name = book.name

    def among(names: tuple[str, ...]) -> bool:
        return book in map(lore.files.find, names)

    chats = [key for key in ("", *settings.chats) if among(lore.bound(_chat(key)))]
    bound = [card for card, names in settings.lore_card_books.items() if among(names)]
    inside = {c: cards.get(c).character_book for c in cards.names() if name == card_book(c)}
    await lore.let_go(name)
    copy = await book_copy(lore, name, "删除", chats=chats, cards=bound, inside=inside)
    async with lore.trash.keeping(copy):
        await lore.files.remove(name)
    _bind(lore, copy, on=False)


async def _restore_book(lore: Lore, copy: Copy) -> str:
    await lore.files.reload()
    name, current = copy.data["name"], None
    if known := lore.files.stored(name):
        name, current = known, await book_copy(lore, known, DISPLACED)
        await lore.let_go(name)
    async with lore.trash.keeping(current):
        await lore.files.put_back(name, copy.files)
    _bind(lore, copy, on=True)
    bound = "和它的绑定" if copy.data.get("chats") or copy.data.get("cards") else ""
    return f"已找回世界书 {name} {bound}".strip() + SWAPPED * bool(current)


def _bind(lore: Lore, copy: Copy, *, on: bool) -> None:
    name, cards = copy.data["name"], lore.personas.cards
    for key in copy.data.get("chats", ()):
        lore.bind(name, _chat(key), on=on)
    for card in copy.data.get("cards", ()):
        if not on or cards.find(card):
            lore.bind_to_card(name, card, on=on)
    for card, book in copy.data.get("inside", {}).items():
        if cards.find(card) and bool(cards.get(card).book) != on:
            cards.put(card, cards.load(card).edited({"character_book": book if on else None}))


def _chat(key: str) -> Chat | None:
    return Chat.parse(key) if key else None


async def delete_entry(lore: Lore, name: str, uid: int) -> None:
    book = await lore.files.fresh(name)
    entry = book.entry(uid)
    skill = book.skills.get(entry)
    data = {"book": book.name, "row": formats.entry_row(entry)}
    data["skill"] = skill.model_dump(mode="json") if skill else {}
    async with lore.trash.keeping(Copy("entry", entry.label, "删除", entry.content[:100], data)):
        await lore.files.edit_entry(name, uid, None)


async def _restore_entry(lore: Lore, copy: Copy) -> str:
    name = _still_there(lore, copy.data["book"])
    (entry,) = formats.parse(name, {"entries": [copy.data["row"]]}).entries
    if not await lore.files.put_entry(name, entry, Skill.model_validate(copy.data["skill"])):
        return f"{name} 里已经有一模一样的条目 {entry.title} 了"
    return f"已把条目 {entry.title} 放回 {name}"


async def clear_takeover(lore: Lore, name: str) -> None:
    """清理并初始化: the book's metadata, links, mode and tuning go; its entries stay."""
    await lore.let_go(name)
    await _put_takeover(lore, name, {}, "清理并初始化")


async def _restore_takeover(lore: Lore, copy: Copy) -> str:
    await lore.let_go(name := _still_there(lore, copy.data["book"]))
    swapped = await _put_takeover(lore, name, copy.data["takeover"], DISPLACED)
    return f"已找回 {name} 的 Skill 元数据、模式和高级设置" + SWAPPED * swapped


async def _put_takeover(lore: Lore, name: str, values: dict[str, Any], why: str) -> bool:
    book = await lore.files.fresh(name)
    blank: dict[str, Any] = {"mode": None, "tuning": {}, "skills": []}
    old = book.takeover.model_dump(mode="json", include={*blank}, exclude_unset=True)
    detail = f"{len(book.skills)} 个条目的元数据，以及模式和高级设置"
    copy = Copy("takeover", book.name, why, detail, {"book": book.name, "takeover": old})
    async with lore.trash.keeping(copy if any(old.values()) else None):
        await lore.files.configure(name, **blank | values)
    return any(old.values())


def own_tuning(lore: Lore, name: str) -> dict[str, Any]:
    """What was set for a book, or with no name for all."""
    tuning: Tuning = lore.files.get(name).takeover.tuning if name else lore.config.settings
    return tuning.model_dump(include=set(Tuning.model_fields), exclude_unset=True)


async def put_tuning(lore: Lore, name: str, values: dict[str, Any], why: str = "") -> bool:
    """None removes a value. With `why`, those that it replaces are kept; say if there were any."""
    own = own_tuning(lore, name)
    lost = {key: own[key] for key in values if why and own.get(key) not in (None, values[key])}
    titles = "、".join(Tuning.model_fields[key].title or key for key in lost)
    copy = Copy("tuning", name or "全局", why, titles, {"book": name, "values": lost})
    async with lore.trash.keeping(copy if lost else None):
        if name:
            kept = {key: value for key, value in (own | values).items() if value is not None}
            await lore.files.configure(name, tuning=kept)
        else:
            lore.config.update(values)
    return bool(lost)


async def _restore_tuning(lore: Lore, copy: Copy) -> str:
    name = copy.data["book"] and _still_there(lore, copy.data["book"])
    swapped = await put_tuning(lore, name, copy.data["values"], DISPLACED)
    return f"已找回 {copy.name} 的高级设置" + SWAPPED * swapped


def _still_there(lore: Lore, name: str) -> str:
    if not (book := lore.files.find(name)):
        raise UserError(f"世界书 {name} 已经不在了，请先找回那本书")
    return book.name
