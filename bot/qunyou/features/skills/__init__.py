"""Skills that are files: the model looks them up, and the owner edits and imports them."""

from functools import partial

from qunyou.agent.belongings import SkillArchive
from qunyou.agent.feature import Feature, Host
from qunyou.agent.trash import Restorer
from qunyou.features.skills.copies import bring_back
from qunyou.features.skills.importing import import_skill, is_skill, take_skill
from qunyou.features.skills.skill_files import SkillFiles, SkillSettings
from qunyou.features.skills.tools import offer_lookups


def setup(bot: Host[SkillSettings]) -> SkillFiles:
    folder = SkillFiles(bot.config, bot.tools, bot.trash)

    async def reload() -> list[str]:
        return folder.reload()

    offer_lookups(bot)
    bot.on_reload(reload)
    bot.importer(is_skill, partial(import_skill, folder))
    bot.take_over(SkillArchive, partial(take_skill, folder))
    bot.trash.kinds["skill"] = Restorer("技能", partial(bring_back, folder))
    return folder


FEATURE = Feature("skills", setup, settings=SkillSettings, pages=(f"{__name__}.pages",))
