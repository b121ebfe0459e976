"""Reminders, which say fixed words when they are due, and tasks, which run the agent."""

from functools import partial

from qunyou.agent.belongings import ScheduledTask
from qunyou.agent.feature import Feature, Host
from qunyou.chat.types import Chat
from qunyou.features import memory
from qunyou.features.reminders.moving_in import take_task
from qunyou.features.reminders.reminders import Reminders
from qunyou.features.reminders.rows import metadata
from qunyou.features.reminders.settings import ReminderRules, ReminderSettings
from qunyou.features.reminders.tools import declare

CHECK_SECONDS = 1
SWEEP_SECONDS = 3600


def setup(bot: Host[ReminderSettings]) -> Reminders:
    async def wipe(chat: Chat) -> None:
        for reminder in await reminders.rows.all(chat):
            await reminders.rows.delete(reminder.id)

    reminders = Reminders(bot)
    bot.on_forget(reminders.forgetting)
    bot.on_wipe(wipe)
    bot.on_notice(reminders.noticed)
    bot.every(CHECK_SECONDS, reminders.send_due)
    bot.every(SWEEP_SECONDS, reminders.tasks.sweep)
    bot.take_over(ScheduledTask, partial(take_task, reminders))
    bot.functions(declare(reminders, bot.service(memory.FEATURE)))
    return reminders


FEATURE = Feature(
    "reminders",
    setup,
    settings=ReminderSettings,
    rules=ReminderRules,
    tables=metadata,
    pages=(f"{__name__}.pages",),
    needs=(memory.FEATURE,),
)
