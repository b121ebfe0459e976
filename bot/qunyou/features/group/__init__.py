"""Running a group: welcomes, join requests, admins' orders, rules, and gestures."""

from functools import partial
from typing import NamedTuple

from qunyou.agent.commands import Command
from qunyou.agent.feature import Feature, Host
from qunyou.chat.types import Access
from qunyou.features.group import gestures
from qunyou.features.group.actions import Actions
from qunyou.features.group.joins import KEPT, Joins
from qunyou.features.group.orders import Orders
from qunyou.features.group.records import Log, metadata
from qunyou.features.group.rules import Rules
from qunyou.features.group.settings import GroupRules, GroupSettings
from qunyou.features.group.welcome import Welcome
from qunyou.tools.plugin import Builtins

SWEEP_SECONDS = 300


class Groups(NamedTuple):
    joins: Joins
    log: Log


def setup(bot: Host[GroupSettings]) -> Groups:
    actions, plugin = (
        Actions(bot),
        Builtins("group_actions", "群管理：禁言、撤回、精华、踢人、贴表情"),
    )
    orders, joins, rules = Orders(bot, actions), Joins(bot, actions), Rules(bot, actions)
    orders.declare(plugin)
    gestures.declare(bot, plugin)
    bot.functions(plugin)
    for part in (actions, Welcome(bot), joins):
        bot.on_notice(part.noticed)
    bot.on_heard(rules.hear)
    bot.on_wipe(rules.wipe)
    bot.every(SWEEP_SECONDS, rules.sweep)
    bot.every(SWEEP_SECONDS, joins.waiting.sweep)
    for name, summary, run, usage, listed in (
        ("confirm", "确认我问你的禁言、撤回或踢人", orders.confirm, "确认码", orders.in_use),
        ("admit", "同意入群申请", partial(joins.decide, "admit"), "QQ号", joins.in_use),
        ("reject", "拒绝入群申请", partial(joins.decide, "reject"), "QQ号", joins.in_use),
    ):
        bot.command(Command(name, summary, run, Access.ADMIN, usage, listed=listed))
    bot.command(
        Command(
            "joins", "看看谁在申请入群", joins.show, Access.ADMIN, listed=joins.in_use, kept=KEPT
        )
    )
    return Groups(joins, actions.log)


FEATURE = Feature(
    "group",
    setup,
    settings=GroupSettings,
    rules=GroupRules,
    tables=metadata,
    pages=(f"{__name__}.pages",),
)
