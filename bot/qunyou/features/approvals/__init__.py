"""Unknown chats, friend requests and invitations wait for the owner."""

from qunyou.agent.feature import Feature, Host
from qunyou.features.approvals.approvals import Approvals
from qunyou.features.approvals.commands import commands
from qunyou.features.approvals.tables import metadata


def setup(bot: Host) -> Approvals:
    approvals = Approvals(bot)
    bot.approve_with(approvals)
    bot.on_notice(approvals.request)
    for command in commands(approvals):
        bot.command(command)
    return approvals


FEATURE = Feature("approvals", setup, tables=metadata, pages=(f"{__name__}.pages",))
