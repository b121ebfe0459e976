"""A skill's life: create, view, edit, override, restore, delete and import.

Every change is in force when it returns. A `UserError` means that nothing has changed.
"""

from collections.abc import Mapping
from functools import partial
from pathlib import Path, PurePath

from qunyou.chat.errors import UserError
from qunyou.config.files import read_bytes
from qunyou.config.names import MAX_NAME, check_name
from qunyou.features.skills.package import MAIN, Package, open_package
from qunyou.features.skills.skill_files import SkillFiles, read_document
from qunyou.features.skills.text import parse, render
from qunyou.tools.lists import amend
from qunyou.tools.skill import Skill

MAX_PACKAGE_NAME = 128


def get(folder: SkillFiles, name: str) -> Skill:
    if not (skill := folder.tools.catalog.skills.get(name)):
        raise UserError(f"没有技能 {name}")
    return skill


def references(skill: Skill) -> list[str]:
    """The paths of a folder skill's other files."""
    return list(open_package(skill.file))[1:] if skill.file and skill.packaged else []


def files_of(folder: SkillFiles, name: str) -> dict[str, bytes]:
    """For export: `import_files` makes the same skill of them."""
    skill, file = _own(folder, name)
    files = {path: read() for path, read in _package_of(skill, file).items()}
    document = parse(files[MAIN], name)
    if document.field("name") != name:
        meta = document.meta | {"name": name}
        files[MAIN] = render(meta, document.field("description"), document.body)
    return files


def create(folder: SkillFiles, name: str, description: str, body: str) -> None:
    check_name(name)
    if taken := _namesake(folder, name):
        raise UserError(f"已经有同名的技能 {taken.name}（名称不区分大小写）")
    folder.write(name, render({}, description, body))


def edit(folder: SkillFiles, name: str, description: str, body: str) -> None:
    """Editing a built-in skill overrides it. Other front-matter keys and files are kept."""
    skill, file = _own(folder, name)
    text = render(read_document(file, packaged=skill.packaged).meta, description, body)
    folder.rewrite(skill, text)


def override(folder: SkillFiles, name: str) -> None:
    """Copy a built-in skill into the owner's folder, which makes it 内置（已修改）."""
    skill, file = _own(folder, name)
    if skill.kind == "内置":
        folder.write(name, read_bytes(file))


def restore(folder: SkillFiles, name: str) -> None:
    """The built-in text returns; the switches stay as they are."""
    skill, _ = _own(folder, name)
    if skill.kind != "内置（已修改）":
        raise UserError(f"技能 {name} 不是改过的内置技能，没有可以恢复的内容")
    folder.remove(skill)


def delete(folder: SkillFiles, name: str) -> None:
    skill, _ = _own(folder, name)
    if skill.kind != "用户":
        raise UserError("内置技能不能删除，不想用可以关掉它的「启用」")
    lists = ("skills_disable", "skills_embed", "skills_embed_seen")
    amend(folder.tools.config, remove={key: [name] for key in lists})
    folder.remove(skill)


def import_path(folder: SkillFiles, path: Path, *, replace: bool = False) -> str:
    """Import a Markdown file, a zip or a folder, and return the skill's name."""
    if path.name.lower() == MAIN.lower():
        named = _name_in(read_bytes(path), path.resolve().parent.name)
        # A SKILL.md lying among unrelated downloads must not bring them along.
        if named != path.resolve().parent.name:
            return import_files(folder, {MAIN: read_bytes(path)}, replace=replace)
        path = path.resolve().parent
    if path.is_dir():
        return _import_package(folder, open_package(path), path.resolve().name, replace)
    return import_data(folder, path.name, read_bytes(path), replace=replace)


def import_data(folder: SkillFiles, filename: str, data: bytes, *, replace: bool = False) -> str:
    file = PurePath(filename.replace("\\", "/"))
    if file.name.lower() == MAIN.lower():
        return import_files(folder, {MAIN: data}, replace=replace)
    if file.suffix.lower() != ".md":
        return _import_package(folder, open_package(data), file.stem, replace)
    check_name(file.stem, "技能的名称", MAX_NAME)
    return _import(folder, file.stem, data, replace)


def import_files(folder: SkillFiles, files: Mapping[str, bytes], *, replace: bool = False) -> str:
    return _import_package(folder, open_package(files), "", replace)


def _import_package(folder: SkillFiles, package: Package, fallback: str, replace: bool) -> str:
    name = _name_in(package[MAIN](), fallback)
    check_name(name, f"{MAIN} 里的 name ", MAX_PACKAGE_NAME)
    return _import(folder, name, package, replace)


def _import(folder: SkillFiles, name: str, content: bytes | Package, replace: bool) -> str:
    package: Package = {MAIN: partial(bytes, content)} if isinstance(content, bytes) else content
    if not parse(package[MAIN](), name).body:
        raise UserError(f"技能 {name} 的正文是空的")
    if old := _namesake(folder, name):
        name = old.name
        if _essence(_package_of(*_own(folder, name))) == _essence(package):
            return name
        if old.kind != "内置" and not replace:
            raise UserError(f"已经有同名的技能 {name}，而且内容不同；要换掉它请先删除")
    folder.write(name, content, old)
    return name


def _name_in(main: bytes, fallback: str) -> str:
    return parse(main, MAIN).field("name") or fallback


def _package_of(skill: Skill, file: Path) -> Package:
    return open_package(file) if skill.packaged else {MAIN: partial(read_bytes, file)}


def _essence(package: Package) -> object:
    """What makes two copies the same skill, however each was saved."""
    main = parse(package[MAIN](), MAIN)
    others = {path: hash(read()) for path, read in package.items() if path != MAIN}
    return main.body, main.field("description"), others


def _namesake(folder: SkillFiles, name: str) -> Skill | None:
    """Looks at the disk again, so that a file put there by hand is never overwritten unseen."""
    folder.reload()
    skills = folder.tools.catalog.skills.values()
    return next((skill for skill in skills if skill.name.lower() == name.lower()), None)


def _own(folder: SkillFiles, name: str) -> tuple[Skill, Path]:
    folder.reload()
    skill = get(folder, name)
    if not skill.file:
        raise UserError(f"技能 {name} 由插件 {skill.plugin} 提供：插件内的技能只能开关")
    return skill, skill.file
