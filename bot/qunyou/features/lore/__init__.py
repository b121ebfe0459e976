"""World books, and the variables and tables of the stories that they tell."""

from functools import partial

from qunyou.agent.feature import Feature, Host
from qunyou.features.lore import copies, story_copies
from qunyou.features.lore.hooks import Hooks
from qunyou.features.lore.lore import Lore
from qunyou.features.lore.rows import metadata
from qunyou.features.lore.settings import LoreRules, LoreSettings
from qunyou.features.lore.tools import story_functions

RESUME_SECONDS = 2


def setup(bot: Host[LoreSettings]) -> Lore:
    lore = Lore(bot)
    hooks = Hooks(lore, bot.alerts)
    bot.functions(story_functions(hooks))
    bot.on_prompt(hooks.prepare)
    bot.on_follow_up(hooks.added)
    bot.on_reply(hooks.outgoing)
    bot.on_finished(hooks.finished, drafting=("set_variable", "update_table"))
    bot.on_forget(lore.decisions.forgetting)
    bot.on_forget(lore.story.forgetting)
    bot.on_reset(partial(story_copies.reset, lore))
    bot.on_wipe(partial(story_copies.wipe, lore))
    bot.on_reload(lore.reload)
    bot.on_close(lore.close)
    bot.every(RESUME_SECONDS, lore.skillifier.resume)
    bot.choices("lore_books", lambda _: {name: name for name in lore.files.books})
    copies.register(lore)
    story_copies.register(lore)
    return lore


FEATURE = Feature(
    "lore",
    setup,
    settings=LoreSettings,
    rules=LoreRules,
    tables=metadata,
    pages=(f"{__name__}.pages", f"{__name__}.chat_pages"),
    cli=f"{__name__}.cli",
)
