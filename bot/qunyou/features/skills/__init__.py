"""Skills that are files: the model looks them up, and the owner edits and imports them."""

from qunyou.agent.feature import Feature, Host
from qunyou.agent.importing import Report, Upload
from qunyou.features.skills.package import holds_skill
from qunyou.features.skills.skill_files import SkillFiles, SkillSettings
from qunyou.features.skills.tools import offer_lookups


def setup(bot: Host[SkillSettings]) -> SkillFiles:
    folder = SkillFiles(bot.config, bot.tools)

    async def reload() -> list[str]:
        return folder.reload()

    async def load(upload: Upload) -> Report:
        if upload.path:
            name = folder.import_path(upload.path)
        else:
            name = folder.import_data(upload.name, upload.data)
        return Report([f"技能 {name}：已导入"])

    offer_lookups(bot)
    bot.on_reload(reload)
    bot.importer(_is_skill, load)
    return folder


def _is_skill(upload: Upload) -> bool:
    is_folder = bool(upload.path and upload.path.is_dir())
    return is_folder or upload.name.lower().endswith(".md") or holds_skill(upload.data)


FEATURE = Feature("skills", setup, settings=SkillSettings, pages=(f"{__name__}.pages",))
