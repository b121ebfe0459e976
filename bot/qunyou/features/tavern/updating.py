"""Storing an imported card, preset or Profile where one of its name may be already."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from qunyou.agent.importing import Change, Report, Upload
from qunyou.agent.trash import KEPT
from qunyou.agent.updating import (
    ADDED,
    CHANGED,
    CLASH,
    REMOVED,
    YOURS,
    State,
    earlier_download,
    free_name,
    merge,
    settle,
    write_files,
)
from qunyou.chat.types import UserError
from qunyou.config.files import read_bytes
from qunyou.features.lore.lore import card_book
from qunyou.features.tavern.copies import copy_of
from qunyou.features.tavern.findings import CARD_PARTS
from qunyou.features.tavern.tavern import Tavern
from qunyou.prompt.card import Card
from qunyou.prompt.document import Document
from qunyou.prompt.preset import Preset

BOOK = "卡内世界书"
LABELS = CARD_PARTS | {
    "name": "名字",
    "nickname": "昵称",
    "creator_notes": "作者的话",
    "alternate_greetings": "备选开场白",
    "depth_prompt": "角色备注",
    "regex_scripts": "正则脚本",
    "tauritavern": "附带的 Profile 和技能",
    "prompts": "提示词",
    "prompt_order": "提示词列表",
    "content": "内容",
    "enabled": "开关",
    "agentSystemPrompt": "Agent 系统提示词",
}
UNSAID = ("data", "extensions", "order", "100001", "instructions")


@dataclass
class Comparison:
    merged: Document
    changes: list[Change] = field(default_factory=list)
    state: State = "imported"
    stranger: str = ""
    """Whom the stored card is of, if that is someone else."""


async def store(
    tavern: Tavern,
    upload: Upload,
    kind: str,
    name: str,
    new: Document,
    picture: bytes | None = None,
) -> tuple[Report, Document | None]:
    """Unless the report is a preview, its `choices` hold the name that the document has here.

    With it comes the version that was imported before, if the owner's changes to that still count.
    """
    folder, books = tavern.personas.folders[kind], tavern.lore.files
    await books.reload()
    twin = earlier_download(name, folder.names()) if upload.way and kind != "profile" else None
    known = folder.find(name) or twin
    given, name, kept, copy, way = name, known or name, new, None, upload.way

    def taken(other: str) -> object:
        return folder.find(other) or (kind == "card" and books.stored(card_book(other)))

    earlier, merging = None, False
    if known or (isinstance(new, Card) and new.book and taken(name)):
        found, spare = await _compare(tavern, kind, name, new, picture), free_name(given, taken)
        what = f"{folder.title} {name}"
        state: State = "shipped" if known and not folder.is_owned(name) else found.state
        if known and (report := settle(upload, what, found.changes, spare, state)):
            return _concluded(tavern, report, kind, name, found), new
        if not known and (report := _about_book(upload, name, found, spare)):
            return report, None
        if way == "both":
            name, known = spare, None
            kept = new = new.edited({"id": name}) if kind == "profile" else new
        else:
            way = way if known or _disputed(found) else "update"
            kept = found.merged if way == "update" else new
            if known and way == "update" and (original := tavern.originals[kind].get(name)):
                earlier = folder.read(original, name)
            # Nobody was asked, so a book that is the same as last time keeps its edits.
            in_book = {change.verdict for change in found.changes if change.path[0] == BOOK}
            merging = way == "update" or (not way and in_book <= {YOURS})
            touched = in_book - {YOURS, CLASH} if merging else in_book
            with_book = isinstance(kept, Card) and bool(kept.book and touched)
            why = f"被导入的 {upload.name} 换下"
            copy = await copy_of(tavern, kind, name, why, with_book=with_book)
            picture = picture or (b"" if found.stranger else None)
    async with tavern.trash.keeping(copy):
        name = folder.put(name, kept)
    tavern.originals[kind].put(name, new.export())
    if picture is not None:
        write_files({"picture": folder.picture(name)}, {"picture": picture} if picture else {})
    done = "已导入" if not known else "已更新" if way == "update" else "已替换同名的"
    report = Report([f"{folder.title} {name}：{done}"], {kind: name})
    if copy:
        report.lines.append(f"原来的那份，{KEPT}")
        report.users = tavern.personas.users(kind, name)
    if isinstance(kept, Card) and (book := kept.book):
        report.lines += await tavern.lore.add_book(card_book(name), book, merging=merging)
    return report, earlier


def _concluded(tavern: Tavern, report: Report, kind: str, name: str, found: Comparison) -> Report:
    if not report.ways:
        report.choices = {kind: name}
        return report
    report.users = tavern.personas.users(kind, name)
    if found.stranger and "both" in report.ways:
        report.lines[0] = f"角色卡 {name}：文件名相同，但现在的这张是另一个角色（{found.stranger}）"
        report.lines[1:-2] = ["换掉它，用它的会话就都换了角色。"]
        report.ways = {"both": report.ways["both"], "replace": f"换掉 {found.stranger}"}
    return report


def _about_book(upload: Upload, name: str, found: Comparison, spare: str) -> Report | None:
    """The card was deleted, and its book stayed."""
    if upload.way != "ask" or not _disputed(found):
        return None
    what = f"角色卡 {name} 的世界书"
    return settle(upload, what, found.changes, spare, found.state)


def _disputed(found: Comparison) -> bool:
    return any(change.verdict != YOURS for change in found.changes)


async def _compare(
    tavern: Tavern, kind: str, name: str, new: Document, picture: bytes | None
) -> Comparison:
    folder, books = tavern.personas.folders[kind], tavern.lore.files
    found, original = Comparison(new), tavern.originals[kind].get(name)
    ours = new
    if folder.find(name):
        try:
            ours = folder.load(name)
        except UserError as error:
            found.changes.append(Change(("整个文件",), CHANGED, f"读不出来：{error}", "…"))
    if isinstance(ours, Card) and isinstance(new, Card):
        names = ours.name.strip(), _original(tavern, name).name.strip() or ours.name.strip()
        if new.name.strip() not in names:
            found.stranger, original = ours.name or "没有名字", None
    found.state = "imported" if original is not None or ours is new else "unknown"
    sides = [
        original if original and ours is not new else ours.export(),
        ours.export(),
        new.export(),
    ]
    # A card's book is compared as the book that it became, where the owner's edits are.
    inside = [
        side["data"].pop("character_book", None) if kind == "card" else None for side in sides
    ]
    merged = await asyncio.to_thread(merge, sides[0], sides[1], sides[2], changes := list[Change]())
    found.changes += [_labelled(change, ours, new) for change in changes]
    if inside[0] and not inside[1] and inside[2]:
        found.changes.append(Change((BOOK,), YOURS if inside[0] == inside[2] else CLASH, None, "…"))
    elif isinstance(new, Card) and new.book:
        merged["data"]["character_book"] = inside[2]
        if books.stored(book := card_book(name)):
            previous = ours.book if isinstance(ours, Card) and ours is not new else None
            await books.remember(book, previous)
            in_book, _ = await books.compare(book, new.book)
            found.changes += [change._replace(path=(BOOK, *change.path)) for change in in_book]
        elif ours is not new:
            found.changes.append(Change((BOOK,), ADDED, None, "…"))
    elif inside[1]:
        found.changes.append(Change((BOOK,), REMOVED, "卡不再用它，书本身留在“世界书”页", None))
    if picture and ours is not new:
        old = read_bytes(file) if (file := folder.picture(name)).is_file() else None
        if old != picture:
            found.changes.append(Change(("图片",), CHANGED, old and "原来的图片", "另一张图片"))
    found.merged = folder.read(merged, name)
    return found


def _original(tavern: Tavern, name: str) -> Card:
    with suppress(UserError):
        return Card.read(tavern.originals["card"].get(name) or {}, name)
    return Card()


def _labelled(change: Change, *documents: Document) -> Change:
    """A whole prompt is shown by its content."""
    slots = [slot for one in documents if isinstance(one, Preset) for slot in one.prompts]
    labels = LABELS | {slot.identifier: slot.label for slot in slots}
    path = tuple(labels.get(part, part) for part in change.path if part not in UNSAID)

    def shown(value: Any) -> Any:
        if change.path[-1] == "顺序":
            return "、".join(labels.get(key, key) for key in value)
        return value.get("content", value) if isinstance(value, dict) else value

    return Change(path or change.path, change.verdict, shown(change.old), shown(change.new))
