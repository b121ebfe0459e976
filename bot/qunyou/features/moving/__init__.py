"""Moving in from AstrBot or MaiBot. Each feature takes its own kind of what is read here."""

from qunyou.agent.feature import Feature, Host
from qunyou.features.moving.moving import Moving
from qunyou.features.moving.receipts import metadata


def setup(bot: Host) -> Moving:
    moving = Moving(bot)
    bot.move_in_with(moving)
    bot.on_close(moving.close)
    return moving


FEATURE = Feature("moving", setup, tables=metadata, pages=(f"{__name__}.pages",))
