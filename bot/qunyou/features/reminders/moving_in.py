"""Another bot's scheduled tasks. They arrive paused."""

import time

from qunyou.agent.belongings import ScheduledTask
from qunyou.chat.types import Access, Sender
from qunyou.features.reminders.reminders import THE_OWNER, Reminders
from qunyou.features.reminders.rows import MAX_OWNERS_TASK_CHARS
from qunyou.text.times.schedule import parse_schedule


async def take_task(reminders: Reminders, old: ScheduledTask, dry: bool) -> bool:
    """The owner lets it in, but it will run with no more authority than its creator has then."""
    chat = old.chat
    text = reminders.checked(chat, old.text, MAX_OWNERS_TASK_CHARS)
    due, repeat = parse_schedule(old.when, reminders.moment(time.time()))
    for here in await reminders.rows.all(chat):
        if (here.text, here.repeat or here.due) == (text, repeat or due.timestamp()):
            return False
    if not dry:
        creator = Sender(old.creator, old.creator, Access.OWNER) if old.creator else THE_OWNER
        await reminders.add_task(chat, old.when, text, creator, paused=True)
    return True
