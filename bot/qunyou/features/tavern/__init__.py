"""Tavern's files and manners: importing and editing personas, role-play, scripts and `persist/`."""

from functools import partial

from qunyou.agent.commands import Command
from qunyou.agent.feature import Feature, Host
from qunyou.features import lore, skills
from qunyou.features.tavern.hooks import enter_runs
from qunyou.features.tavern.importing import import_upload
from qunyou.features.tavern.players import set_name
from qunyou.features.tavern.tavern import Tavern


def setup(bot: Host) -> Tavern:
    tavern = Tavern(bot, bot.service(lore.FEATURE), bot.service(skills.FEATURE))
    enter_runs(bot, tavern.lore)
    bot.command(Command("name", "角色扮演时给自己起名", partial(set_name, bot), usage="角色名"))
    # It takes whatever the others left, because it can best say why a file is none of these.
    bot.importer(lambda _: True, partial(import_upload, tavern))
    return tavern


FEATURE = Feature(
    "tavern",
    setup,
    pages=tuple(f"{__name__}.{name}" for name in ("pages", "card_pages", "preset_pages")),
    needs=(lore.FEATURE, skills.FEATURE),
)
