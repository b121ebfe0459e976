"""Tavern's files and manners: importing and editing personas, role-play, scripts and `persist/`."""

from functools import partial

from qunyou.agent.belongings import Character
from qunyou.agent.commands import Command, Order
from qunyou.agent.feature import Feature, Host
from qunyou.chat.types import UserError
from qunyou.config.blocked import blocked_word
from qunyou.features import lore, skills
from qunyou.features.tavern import copies
from qunyou.features.tavern.hooks import enter_runs
from qunyou.features.tavern.importing import import_upload, take_character
from qunyou.features.tavern.tavern import Tavern
from qunyou.prompt.personas import PLAYERS
from qunyou.prompt.transcript import MAX_NAME_CHARS, SELF, as_name


def setup(bot: Host) -> Tavern:
    tavern = Tavern(bot, bot.service(lore.FEATURE), bot.service(skills.FEATURE))
    enter_runs(bot, tavern.lore, tavern.chosen_greetings)
    bot.command(Command("name", "角色扮演时给自己起名", partial(_set_name, bot), usage="角色名"))
    # It takes whatever the others left, because it can best say why a file is none of these.
    bot.importer(lambda _: True, partial(import_upload, tavern))
    bot.take_over(Character, partial(take_character, tavern))
    copies.register(tavern)
    return tavern


async def _set_name(bot: Host, order: Order) -> str:
    """A player's character name, in role-play."""
    typed = order.argument.strip()
    settings = bot.config.settings.of(order.chat)
    if not settings.roleplay:
        raise UserError("这里没有开启角色扮演，主人可以在“人设”页打开")
    players = bot.store.values(order.chat, PLAYERS)
    if not typed:
        await players.delete(order.sender.id)
        return "已改回你自己的名字"
    if len(typed) > MAX_NAME_CHARS:
        raise UserError(f"角色名最多 {MAX_NAME_CHARS} 个字")
    if blocked_word(settings, name := as_name(typed)):
        raise UserError("这个名字不能用，换一个吧")
    others = (taken for user, taken in players.peek().items() if user != order.sender.id)
    if name in (SELF, bot.personas.of(order.chat, settings).name, *bot.config.names, *others):
        raise UserError("这个名字已经有人用了")
    await players.set(order.sender.id, name)
    return f"你在这里的角色名是 {name}"


FEATURE = Feature(
    "tavern",
    setup,
    pages=(f"{__name__}.pages", f"{__name__}.preset_pages"),
    needs=(lore.FEATURE, skills.FEATURE),
)
