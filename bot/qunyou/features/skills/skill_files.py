"""The skills that are files: the shipped ones, and the owner's over them."""

import os
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from qunyou.chat.errors import UserError
from qunyou.config.current import Config
from qunyou.config.files import read_bytes, write_file
from qunyou.config.paths import resource
from qunyou.features.skills.package import ARCHIVES, MAIN, Package, open_package
from qunyou.features.skills.settings import SkillSettings
from qunyou.features.skills.text import Document, parse, to_skill
from qunyou.tools.availability import listed
from qunyou.tools.lists import amend
from qunyou.tools.registry import Tools
from qunyou.tools.skill import Kind, Skill


class SkillFiles:
    def __init__(self, config: Config[SkillSettings], tools: Tools) -> None:
        self._config = config
        self.tools = tools
        self._skills: dict[str, Skill] | None = None
        self.folder = config.paths.agent / "skills"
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

    def rewrite(self, skill: Skill, text: bytes) -> None:
        """Change the Markdown alone. A zip is unpacked for it."""
        if not (skill.file and skill.packaged):
            self.write(skill.name, text, skill)
        elif (main := skill.file / MAIN).is_file():
            write_file(main, text)
            self.reload()
        else:
            self.write(skill.name, open_package(skill.file) | {MAIN: lambda: text}, skill)

    def remove(self, skill: Skill) -> None:
        if skill.file:
            _remove(skill.file)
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
                document = read_document(path, packaged=packaged)
                found[key] = to_skill(name, document, kind, path, packaged=packaged)
            except UserError as error:
                self.problems.append(f"技能 {path.name} 没有加载：{error}")
                if (last := (self._skills or {}).get(key)) and last.file == path:
                    found.setdefault(key, last)
        return found

    def _embed_newcomers(self, skills: list[Skill]) -> None:
        """`embed: true` counts once; after that only the owner's switch does."""
        seen = self._config.settings.skills_embed_seen
        if names := [s.name for s in skills if s.wants_embedding and not listed(s.name, seen)]:
            try:
                amend(self._config, add={"skills_embed": names, "skills_embed_seen": names})
            except UserError as error:
                self.problems.append(f"技能 {'、'.join(names)} 没能设为内嵌：{error}")


def read_document(path: Path, *, packaged: bool) -> Document:
    return parse(open_package(path)[MAIN]() if packaged else read_bytes(path), path.name)


def _remove(path: Path) -> None:
    try:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"无法删除 {path.name}：{error.strerror}") from error
