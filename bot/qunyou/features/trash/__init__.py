"""Whatever was replaced or deleted can be brought back for 30 days."""

from qunyou.agent.feature import Feature, Host
from qunyou.features.trash.copies import Copies, metadata


def setup(bot: Host) -> Copies:
    copies = Copies(bot.store.database, bot.config.paths.data / "trash")
    bot.keep_copies_with(copies)
    bot.on_forget(copies.forgetting)
    bot.every(3600, copies.sweep)
    return copies


FEATURE = Feature("trash", setup, tables=metadata, pages=(f"{__name__}.pages",))
