"""Writing first: asking how something went, or breaking a long silence, for a reason in memory."""

from qunyou.agent.feature import Feature, Host
from qunyou.chat.types import Chat
from qunyou.features import memory
from qunyou.features.writing_first.consent import offer_consent
from qunyou.features.writing_first.settings import FirstRules, FirstSettings
from qunyou.features.writing_first.writer import Writer

CHECK_SECONDS = 60


def setup(bot: Host[FirstSettings]) -> Writer:
    async def wipe(chat: Chat) -> None:
        writer.wipe(chat)

    writer = Writer(bot, bot.service(memory.FEATURE))
    offer_consent(bot, writer)
    bot.on_heard(writer.heard)
    bot.on_reply(writer.passing)
    bot.on_wipe(wipe)
    bot.every(CHECK_SECONDS, writer.tick)
    return writer


FEATURE = Feature(
    "writing_first",
    setup,
    settings=FirstSettings,
    rules=FirstRules,
    pages=(f"{__name__}.pages",),
    needs=(memory.FEATURE,),
)
