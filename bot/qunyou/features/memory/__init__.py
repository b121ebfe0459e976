"""Long-term memory and slang."""

from qunyou.agent.feature import Feature, Host
from qunyou.chat.types import Chat
from qunyou.features.memory.commands import offer_commands
from qunyou.features.memory.memory import Memory
from qunyou.features.memory.moving_in import MovingIn
from qunyou.features.memory.settings import MemoryRules, MemorySettings
from qunyou.features.memory.tables import metadata
from qunyou.features.memory.tools import offer_lookups


def setup(bot: Host[MemorySettings]) -> Memory:
    def other_groups(chat: Chat) -> dict[str, str]:
        return {
            known.chat.id: known.title or known.chat.id
            for known in bot.store.chats.all()
            if known.chat.is_group and known.chat.platform == chat.platform and known.chat != chat
        }

    async def wipe(chat: Chat) -> None:
        await memory.forget.everything(chat)
        await memory.glossary.clear(chat)
        await memory.expressions.clear(chat)

    memory = Memory(bot)
    bot.on_wipe(wipe)
    offer_lookups(bot, memory)
    bot.leave_unrecorded(memory.opted_out)
    bot.choices("memory_links", other_groups)
    offer_commands(bot, memory)
    MovingIn(bot, memory.expressions)
    return memory


FEATURE = Feature(
    "memory",
    setup,
    settings=MemorySettings,
    rules=MemoryRules,
    tables=metadata,
    pages=tuple(
        f"{__name__}.{name}"
        for name in ("pages", "import_pages", "jargon_pages", "expression_pages")
    ),
    cli=f"{__name__}.cli",
)
