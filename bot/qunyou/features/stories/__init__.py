"""Stories that last: retries, saves, a running summary, and Tavern's chat files."""

from functools import partial

from sqlalchemy import delete

from qunyou.agent.feature import Feature, Host
from qunyou.chat.types import Chat
from qunyou.features import lore, memory, tavern
from qunyou.features.stories import history
from qunyou.features.stories.commands import offer_commands
from qunyou.features.stories.forgetting import Forgetting
from qunyou.features.stories.settings import StoryRules, StorySettings
from qunyou.features.stories.stories import Stories
from qunyou.features.stories.tables import changes, metadata


def setup(bot: Host[StorySettings]) -> Stories:
    async def wipe(chat: Chat) -> None:
        await stories.database.write(lambda c: c.execute(delete(changes).filter_by(chat=chat.key)))

    stories = Stories(bot, bot.service(tavern.FEATURE), bot.service(memory.FEATURE))
    forgetting = Forgetting(bot, stories.folder)
    bot.on_stored(partial(history.note_played, bot.config))
    bot.start_history_with(stories.folder.history_start)
    bot.on_prompt(stories.prepare)
    bot.on_finished(stories.finished)
    bot.on_reset(stories.was_reset)
    bot.on_forget(forgetting.lines)
    stories.memory.forget.on_erase.append(forgetting.member)
    bot.on_wipe(wipe)
    bot.choices("story_cards", lambda _: bot.personas.cards.labels())
    offer_commands(stories)
    return stories


FEATURE = Feature(
    "stories",
    setup,
    settings=StorySettings,
    rules=StoryRules,
    tables=metadata,
    pages=(f"{__name__}.pages",),
    needs=(lore.FEATURE, memory.FEATURE, tavern.FEATURE),
)
