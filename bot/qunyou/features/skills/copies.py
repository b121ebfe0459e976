"""Deleting the owner's skills, and bringing them back from the trash."""

import asyncio
from functools import partial

from qunyou.agent.trash import DISPLACED, SWAPPED, Copy
from qunyou.agent.updating import read_files, write_files
from qunyou.features.skills.package import MAIN
from qunyou.features.skills.skill_files import SWITCHES, SkillFiles, as_package
from qunyou.tools.availability import listed
from qunyou.tools.plugin import Skill

ORIGINAL = ".imported.json"
"""No file of a skill begins with a dot."""


async def skill_copy(files: SkillFiles, skill: Skill, why: str, *, switches: bool = False) -> Copy:
    package = as_package(files.content_of(skill.name))
    kept = await asyncio.to_thread(lambda: {path: read() for path, read in package.items()})
    kept |= read_files({ORIGINAL: files.originals.path(skill.name)})
    settings = files.config.settings
    on = [key for key in SWITCHES if switches and listed(skill.name, getattr(settings, key))]
    data = {"packaged": skill.packaged, "switches": on, "cards": files.cards_of(skill.name)}
    return Copy("skill", skill.name, why, skill.description, data, kept)


async def delete_skill(files: SkillFiles, name: str) -> None:
    async with files.trash.keeping(
        await skill_copy(files, files.own(name)[0], "删除", switches=True)
    ):
        files.delete(name)


async def restore_built_in(files: SkillFiles, name: str) -> None:
    async with files.trash.keeping(await skill_copy(files, files.own(name)[0], "恢复内置")):
        files.restore(name)


async def bring_back(files: SkillFiles, copy: Copy) -> str:
    old = files.namesake(copy.name)
    old = old if old and old.file else None
    current = await skill_copy(files, old, DISPLACED) if old and old.kind != "内置" else None
    package = {path: partial(bytes, data) for path, data in copy.files.items() if path != ORIGINAL}
    name = old.name if old else copy.name
    async with files.trash.keeping(current):
        # The switches first, or `embed: true` in the file would count a second time.
        files.config.amend(add={key: [name] for key in copy.data["switches"]})
        if not old:
            files.reserve(name, copy.data.get("cards", ()))
        files.write(name, {**package} if copy.data["packaged"] else copy.files[MAIN], old)
    write_files({ORIGINAL: files.originals.path(name)}, copy.files)
    return f"已找回技能 {name}" + SWAPPED * bool(current)
