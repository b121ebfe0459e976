"""Importing a skill that may be here already."""

import asyncio
from functools import partial
from pathlib import PurePath
from typing import Any

from qunyou.agent.belongings import NAME_TAKEN, SkillArchive
from qunyou.agent.importing import Change, Report, Upload
from qunyou.agent.trash import KEPT
from qunyou.agent.updating import State, earlier_download, free_name, merge, settle
from qunyou.chat.types import UserError
from qunyou.config.names import MAX_NAME, check_name
from qunyou.features.skills.copies import skill_copy
from qunyou.features.skills.package import MAIN, Package, holds_skill, open_package
from qunyou.features.skills.skill_files import SETTINGS, SkillFiles, as_package, digest, essence
from qunyou.features.skills.text import AS_BODY, Document, parse, render

MAX_PACKAGE_NAME = 128
LABELS = {"body": "正文", "description": "描述", "meta": "开头的设置", "files": "参考文件"}


class DiffersError(UserError):
    """The owner has another skill of that name, and cannot be asked."""


def is_skill(upload: Upload) -> bool:
    is_folder = bool(upload.path and upload.path.is_dir())
    return is_folder or upload.name.lower().endswith(".md") or holds_skill(upload.data)


async def import_skill(files: SkillFiles, upload: Upload) -> Report:
    """On `UserError` nothing has changed."""
    name, content = await asyncio.to_thread(read_skill, upload)
    new = await asyncio.to_thread(essence, content)
    if not new["body"]:
        raise UserError(f"技能 {name} 的正文是空的")
    old = files.namesake(name)
    if not old and upload.way:
        twin = earlier_download(
            name, [s.name for s in files.tools.catalog.skills.values() if s.file]
        )
        old = files.namesake(twin) if twin else None
    copy, done = None, "已导入"
    if old:
        name, spare = old.name, free_name(name, files.namesake)
        present, original = files.content_of(name), files.originals.get(name)
        ours, changes = await asyncio.to_thread(essence, present), list[Change]()
        merged = merge(original or ours, ours, new, changes)
        shown = [_labelled(change) for change in changes]
        state: State = "shipped" if old.kind == "内置" else "imported" if original else "unknown"
        if report := settle(upload, f"技能 {name}", shown, spare, state):
            report.lines += () if report.ways else _reserved(files, name, upload.card, known=True)
            return report
        if not upload.way and (old.kind != "内置" or upload.card):
            raise DiffersError(
                f"已经有同名的技能 {name}，而且内容不同；要换掉它请先删除，或者在“技能”页导入"
            )
        if upload.way == "both":
            name, old = spare, None
        elif old.kind != "内置":
            copy = await skill_copy(files, old, f"被导入的 {upload.name} 换下")
            done = f"已{'更新' if upload.way == 'update' else '替换'}；原来的 {KEPT}"
        else:
            done = "已导入，盖住了内置的同名技能"
        if upload.way == "update" and merged != new:
            content = _merged(merged, present, content)
    async with files.trash.keeping(copy):
        files.write(name, content, old)
    files.originals.put(name, new)
    return Report([f"技能 {name}：{done}", *_reserved(files, name, upload.card, known=bool(old))])


def _reserved(files: SkillFiles, name: str, card: str, *, known: bool) -> list[str]:
    """What came inside a card serves that card, unless it served every chat already."""
    cards = files.cards_of(name) if known else ()
    if card and (cards or not known):
        cards = (*cards, card)
    files.reserve(name, cards)
    cards = files.cards_of(name)
    return [f"只有用角色卡 {'、'.join(cards)} 的会话能用这个技能"] if cards else []


async def take_skill(files: SkillFiles, old: SkillArchive, dry: bool) -> bool:
    upload = Upload(f"{old.name}.zip", old.data)
    name, content = await asyncio.to_thread(read_skill, upload)
    if here := files.namesake(name):
        if essence(files.content_of(here.name)) != essence(content):
            raise UserError(NAME_TAKEN)
        return False
    if not dry:
        await import_skill(files, upload)
        if not old.on:
            files.config.amend(add={"skills_disable": [name]})
    return True


def read_skill(upload: Upload) -> tuple[str, bytes | Package]:
    """Its name, and a lone file or a package."""
    path, file = upload.path and upload.path.resolve(), PurePath(upload.name.replace("\\", "/"))
    if file.name.lower() == MAIN.lower():
        # A SKILL.md lying among unrelated downloads must not bring them along.
        if not path or _name_in(upload.data, path.parent.name) != path.parent.name:
            return _named(open_package({MAIN: upload.data}), "")
        path = path.parent
    if path and path.is_dir():
        return _named(open_package(path), path.name)
    if file.suffix.lower() != ".md":
        return _named(open_package(upload.data), file.stem)
    if earlier_download(file.name.removesuffix(file.suffix), ["SKILL"]):
        return _named(open_package({MAIN: upload.data}), "")
    check_name(file.stem, "技能的名称", MAX_NAME)
    _readable(upload.data, file.name)
    return file.stem, upload.data


def _named(package: Package, fallback: str) -> tuple[str, Package]:
    name = _name_in(package[MAIN](), fallback)
    check_name(name, f"{MAIN} 里的 name ", MAX_PACKAGE_NAME)
    return name, package


def _name_in(main: bytes, fallback: str) -> str:
    return _readable(main, MAIN).field("name") or fallback


def _readable(data: bytes, filename: str) -> Document:
    """A file in the folder loads with a warning; an import can still be put right."""
    if (document := parse(data, filename)).warning:
        raise UserError(document.warning.removesuffix(AS_BODY))
    return document


def _labelled(change: Change) -> Change:
    first, *rest = change.path
    if first == "files":
        change = change._replace(old=change.old and "现在的文件", new=change.new and "另一份文件")
    return change._replace(path=(LABELS[first], *rest))


def _merged(merged: dict[str, Any], ours: bytes | Package, new: bytes | Package) -> bytes | Package:
    mine, theirs = as_package(ours), as_package(new)
    meta = parse(mine[MAIN](), MAIN).meta | parse(theirs[MAIN](), MAIN).meta
    meta = {key: value for key, value in meta.items() if key not in SETTINGS} | merged["meta"]
    main = render(meta, merged["description"], merged["body"])
    if isinstance(new, bytes) and not merged["files"]:
        return main
    by_digest = {digest(data := read()): data for read in (*mine.values(), *theirs.values())}
    files = {MAIN: main} | {path: by_digest[mark] for path, mark in merged["files"].items()}
    return {path: partial(bytes, data) for path, data in files.items()}
