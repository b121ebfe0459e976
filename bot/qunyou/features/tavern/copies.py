"""Deleting cards, presets, Profiles and prompts, and bringing them back from the trash."""

from functools import partial
from pathlib import Path

from qunyou.agent.trash import DISPLACED, SWAPPED, Copy, Restorer
from qunyou.agent.updating import read_files, write_files
from qunyou.chat.types import UserError
from qunyou.features.lore.lore import card_book
from qunyou.features.tavern.preset_order import arranged, without
from qunyou.features.tavern.tavern import Tavern
from qunyou.prompt.preset import Slot


def register(tavern: Tavern) -> None:
    for kind, folder in tavern.personas.folders.items():
        tavern.trash.kinds[kind] = Restorer(folder.title, partial(_restore, tavern))
    tavern.trash.kinds["prompt"] = Restorer("预设里的提示词", partial(_restore_prompt, tavern))


async def copy_of(
    tavern: Tavern, kind: str, name: str, why: str, *, with_book: bool = False
) -> Copy | None:
    """None if the owner has no such file."""
    files = read_files(_places(tavern, kind, name))
    book = await tavern.lore.files.files_of(card_book(name)) if with_book else {}
    if not (files or book):
        return None
    detail = tavern.describe(kind, name) if files else ""
    detail += "（连同卡内的世界书）" if book else ""
    return Copy(kind, name, why, detail, {"name": name, "with_book": with_book}, files | book)


async def delete(tavern: Tavern, kind: str, name: str) -> None:
    """One that is in use is refused. A card's book stays, as the owner may have worked on it."""
    folder, lore = tavern.personas.folders[kind], tavern.lore
    shipped = folder.is_shipped(name)
    if not shipped and (users := tavern.personas.users(kind, name)):
        raise UserError(f"{'、'.join(users)} 还在用这个{folder.title}，请先换一个")
    bound = lore.config.settings.lore_card_books.get(name, ())
    books = bound if kind == "card" and not shipped else ()
    if copy := await copy_of(tavern, kind, name, "恢复内置" if shipped else "删除"):
        copy.data["books"] = books
    async with tavern.trash.keeping(copy):
        folder.delete(name)
    write_files(_places(tavern, kind, name), {})
    for book in books:
        lore.bind_to_card(book, name, on=False)


async def _restore(tavern: Tavern, copy: Copy) -> str:
    folder, lore = tavern.personas.folders[copy.kind], tavern.lore
    name, with_book = folder.find(copy.data["name"]) or copy.data["name"], copy.data["with_book"]
    current = await copy_of(tavern, copy.kind, name, DISPLACED, with_book=with_book)
    async with tavern.trash.keeping(current):
        # A copy of a book alone must not take away the card that chats are using.
        if "document.json" in copy.files or folder.is_shipped(name):
            write_files(_places(tavern, copy.kind, name), copy.files)
            folder.reload()
        if with_book:
            await lore.let_go(card_book(name))
            await lore.files.put_back(card_book(name), copy.files)
    for book in filter(lore.files.find, copy.data.get("books", ())):
        lore.bind_to_card(book, name)
    return f"已找回{folder.title} {name}" + SWAPPED * bool(current)


def _places(tavern: Tavern, kind: str, name: str) -> dict[str, Path]:
    folder = tavern.personas.folders[kind]
    return {
        "document.json": folder.file(name),
        "picture.png": folder.picture(name),
        "imported.json": tavern.originals[kind].path(name),
    }


async def delete_prompt(tavern: Tavern, name: str, key: str) -> None:
    rows = tavern.personas.presets.load(name).rows
    keys = [slot.identifier for slot, _ in rows]
    if key not in keys:
        raise UserError("这条提示词已经不在预设里了")
    slot, on = rows[at := keys.index(key)]
    data = {"preset": name, "slot": slot.export(), "on": on, "after": keys[:at]}
    copy = Copy("prompt", f"{name}·{slot.label}", "删除", slot.content[:100], data)
    async with tavern.trash.keeping(copy):
        tavern.edit("preset", name, lambda preset: without(preset, key))


async def _restore_prompt(tavern: Tavern, copy: Copy) -> str:
    name, slot = copy.data["preset"], Slot.model_validate(copy.data["slot"])
    if not tavern.personas.presets.find(name):
        raise UserError(f"预设 {name} 已经不在了，请先找回它")
    rows = tavern.personas.presets.load(name).rows
    twin = next((other for other, _ in rows if other.identifier == slot.identifier), None)
    if twin and twin.export() == slot.export():
        return f"预设 {name} 里已经有一模一样的提示词了"
    if twin:
        slot = slot.edited({"identifier": f"{slot.identifier}-{len(rows)}"})
    earlier = (at + 1 for at, row in enumerate(rows) if row[0].identifier in copy.data["after"])
    at = max(earlier, default=0)
    rows = [*rows[:at], (slot, copy.data["on"] and not twin), *rows[at:]]
    tavern.edit("preset", name, lambda preset: arranged(preset, rows))
    return f"已把 {slot.label} 放回预设 {name}" + "。那里另有一条同源的，所以它先关着" * bool(twin)
