"""The skills that are files: the shipped ones, and the owner's over them."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from qunyou.agent.trash import Trash
from qunyou.agent.updating import Originals
from qunyou.chat.types import UserError
from qunyou.config.current import Config
from qunyou.config.files import read_bytes, write_file
from qunyou.config.names import check_name
from qunyou.config.paths import made, resource
from qunyou.config.section import Words
from qunyou.config.settings import Settings, on_tabs
from qunyou.features.skills.package import ARCHIVES, MAIN, Package, open_package
from qunyou.features.skills.text import Document, parse, render, to_skill
from qunyou.tools.availability import listed
from qunyou.tools.plugin import Kind, Skill
from qunyou.tools.registry import Tools

SETTINGS = ("when_to_use", "priority", "max_read_chars", "embed")
SWITCHES = ("skills_disable", "skills_embed", "skills_embed_seen")


class SkillSettings(Settings):
    skills_embed_seen: Words = on_tabs("已经按文件里的 embed 内嵌过一次的技能")


class SkillFiles:
    """Every change is in force when it returns. A `UserError` means that nothing has changed."""

    def __init__(self, config: Config[SkillSettings], tools: Tools, trash: Trash) -> None:
        self.config, self.tools, self.trash = config, tools, trash
        self.originals = Originals(config.paths, "skills")
        self._skills: dict[str, Skill] | None = None
        self.folder = made(config.paths.agent / "skills")
        self.problems: list[str] = []
        """About the files that could not be read last time."""

    def reload(self) -> list[str]:
        """A file that has become unreadable keeps its last good content."""
        self.problems = []
        skills = self._scan(resource("data/agent/skills"), "内置")
        for key, skill in self._scan(self.folder, "用户").items():
            skills[key] = replace(skill, kind="内置（已修改）") if key in skills else skill
        old, self._skills = skills if self._skills is None else self._skills, skills
        self.tools.catalog.set_skill_files(skills)
        self._embed_newcomers(list(skills.values()))
        changes = {
            "新增技能": [skills[key].name for key in skills if key not in old],
            "更新技能": [new.name for key, new in skills.items() if old.get(key, new) != new],
            "移除技能": [old[key].name for key in old if key not in skills],
        }
        told = [f"{change}：{'、'.join(names)}" for change, names in changes.items() if names]
        return [*told, *self.problems]

    def get(self, name: str) -> Skill:
        if not (skill := self.tools.catalog.skills.get(name)):
            raise UserError(f"没有技能 {name}")
        return skill

    def content_of(self, name: str) -> bytes | Package:
        skill, file = self.own(name)
        return open_package(file) if skill.packaged else read_bytes(file)

    def files_of(self, name: str) -> dict[str, bytes]:
        """For export: importing them makes the same skill."""
        files = {path: read() for path, read in as_package(self.content_of(name)).items()}
        document = parse(files[MAIN], name)
        if document.field("name") != name:
            meta = document.meta | {"name": name}
            files[MAIN] = render(meta, document.field("description"), document.body)
        return files

    def create(self, name: str, description: str, body: str) -> None:
        check_name(name)
        if taken := self.namesake(name):
            raise UserError(f"已经有同名的技能 {taken.name}（名称不区分大小写）")
        self.write(name, render({}, description, body))
        self.originals.put(name, {"body": "", "description": ""})

    def edit(self, name: str, description: str, body: str) -> None:
        """Editing a built-in skill overrides it. Other front-matter keys and files are kept."""
        skill, file = self.own(name)
        text = render(_read_document(file, packaged=skill.packaged).meta, description, body)
        if not self.originals.path(name).exists():
            self.originals.put(name, essence(self.content_of(name)))
        if skill.packaged and (main := file / MAIN).is_file():
            write_file(main, text)
            self.reload()
        elif skill.packaged:  # A zip is unpacked for it.
            self.write(skill.name, open_package(file) | {MAIN: lambda: text}, skill)
        else:
            self.write(skill.name, text, skill)

    def override(self, name: str) -> None:
        """Copy a built-in skill into the owner's folder, which makes it 内置（已修改）."""
        skill, file = self.own(name)
        if skill.kind == "内置":
            self.write(name, read_bytes(file))

    def restore(self, name: str) -> None:
        """The built-in text returns; the switches stay as they are."""
        skill, file = self.own(name)
        if skill.kind != "内置（已修改）":
            raise UserError(f"技能 {name} 不是改过的内置技能，没有可以恢复的内容")
        _remove(file)
        _remove(self.originals.path(name))
        self.reload()

    def delete(self, name: str) -> None:
        skill, file = self.own(name)
        if skill.kind != "用户":
            raise UserError("内置技能不能删除，不想用可以关掉它的「启用」")
        self.config.amend(remove={key: [name] for key in SWITCHES})
        self.reserve(name, ())
        _remove(file)
        _remove(self.originals.path(name))
        self.reload()

    def cards_of(self, name: str) -> tuple[str, ...]:
        """The cards whose chats alone it serves. With none, it serves all."""
        return self.config.settings.skill_cards.get(name, ())

    def reserve(self, name: str, cards: Sequence[str]) -> None:
        if (cards := tuple(dict.fromkeys(cards))) != self.cards_of(name):
            every = self.config.settings.skill_cards | {name: cards}
            self.config.update({"skill_cards": {k: v for k, v in every.items() if v} or None})

    def share(self, card: str, copy: str) -> None:
        """A card's copy gets its skills."""
        for name, cards in self.config.settings.skill_cards.items():
            if listed(card, cards):
                self.reserve(name, (*cards, copy))

    def namesake(self, name: str) -> Skill | None:
        """Looks at the disk again, so that a file put there by hand is never overwritten unseen."""
        self.reload()
        skills = self.tools.catalog.skills.values()
        return next((skill for skill in skills if skill.name.lower() == name.lower()), None)

    def own(self, name: str) -> tuple[Skill, Path]:
        self.reload()
        skill = self.get(name)
        if not skill.file:
            raise UserError(f"技能 {name} 由插件 {skill.plugin} 提供：插件内的技能只能开关")
        return skill, skill.file

    def write(self, name: str, content: bytes | Package, old: Skill | None = None) -> None:
        """Save one of the owner's skills, in the place of `old`."""
        previous = old.file if old and old.kind != "内置" else None
        if isinstance(content, bytes):
            flat = old and not old.packaged
            target = previous if previous and flat else self.folder / f"{name}.md"
            if target != previous and os.path.lexists(target):
                raise UserError(f"技能文件夹里已经有 {target.name}，请先把它移走")
            write_file(target, content)
        else:
            target = self.folder / name
            self._unpack(content, target, replacing=target == previous)
        if previous and previous != target:
            _remove(previous)
        self.reload()

    def _unpack(self, package: Package, target: Path, *, replacing: bool) -> None:
        """Built aside and swapped in, so that a bad archive leaves the old skill as it was."""
        if target.exists() and not replacing:
            raise UserError(f"技能文件夹里已经有 {target.name}，请先把它移走")
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self.folder, prefix=".") as aside:
                new, old = Path(aside, "new"), Path(aside, "old")
                for path, read in package.items():
                    write_file(new / path, read())
                if replacing:
                    target.rename(old)
                try:
                    new.rename(target)
                except OSError:
                    if replacing:
                        old.rename(target)
                    raise
        except OSError as error:
            raise UserError(f"无法写入技能 {target.name}：{error.strerror}") from error

    def _scan(self, folder: Path, kind: Kind) -> dict[str, Skill]:
        found: dict[str, Skill] = {}
        for path in sorted(folder.glob("[!.]*")):
            packaged = path.is_dir() or path.suffix.lower() in ARCHIVES
            if not packaged and path.suffix.lower() != ".md":
                continue
            name = (path.name if path.is_dir() else path.stem).strip()
            key = name.lower()
            try:
                if key in found:
                    raise UserError(f"和技能 {found[key].name} 同名")
                if kind == "用户" and Path(os.path.realpath(path)).parent != folder.resolve():
                    raise UserError("它链接到了技能文件夹以外")
                document = _read_document(path, packaged=packaged)
                found[key] = to_skill(name, document, kind, path, packaged=packaged)
            except UserError as error:
                self.problems.append(f"技能 {path.name} 没有加载：{error}")
                if (last := (self._skills or {}).get(key)) and last.file == path:
                    found.setdefault(key, last)
        return found

    def _embed_newcomers(self, skills: list[Skill]) -> None:
        """`embed: true` counts once; after that only the owner's switch does."""
        seen = self.config.settings.skills_embed_seen
        if names := [s.name for s in skills if s.wants_embedding and not listed(s.name, seen)]:
            try:
                self.config.amend(add={"skills_embed": names, "skills_embed_seen": names})
            except UserError as error:
                self.problems.append(f"技能 {'、'.join(names)} 没能设为内嵌：{error}")


def _read_document(path: Path, *, packaged: bool) -> Document:
    return parse(open_package(path)[MAIN]() if packaged else read_bytes(path), path.name)


def _remove(path: Path) -> None:
    try:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"无法删除 {path.name}：{error.strerror}") from error


def references(skill: Skill) -> list[str]:
    """The paths of a folder skill's other files."""
    return list(open_package(skill.file))[1:] if skill.file and skill.packaged else []


def as_package(content: bytes | Package) -> Package:
    return {MAIN: partial(bytes, content)} if isinstance(content, bytes) else content


def essence(content: bytes | Package) -> dict[str, Any]:
    """What makes two copies the same skill, however each was saved. It is plain JSON."""
    package = as_package(content)
    main = parse(package[MAIN](), MAIN)
    meta = {key: main.field(key) for key in SETTINGS}
    return {
        "body": main.body,
        "description": main.field("description"),
        "meta": {key: value for key, value in meta.items() if value},
        "files": {path: digest(read()) for path, read in package.items() if path != MAIN},
    }


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
