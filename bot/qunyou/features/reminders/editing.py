"""Changing, pausing and deleting tasks, and bringing deleted ones back."""

import time
from typing import TYPE_CHECKING

from qunyou.agent.feature import Host
from qunyou.agent.trash import Copy, Restorer
from qunyou.chat.types import Chat, UserError
from qunyou.features.reminders.rows import ENDED, MAX_OWNERS_TASK_CHARS, PAUSED, Reminder
from qunyou.text.times.schedule import parse_schedule

if TYPE_CHECKING:
    from qunyou.features.reminders.reminders import Reminders

KIND = "task"


class Editing:
    def __init__(self, bot: Host, reminders: "Reminders") -> None:
        self._bot, self._reminders, self._rows = bot, reminders, reminders.rows
        bot.trash.kinds[KIND] = Restorer("定时任务", self._restore)

    def task(self, number: int) -> Reminder:
        if not ((task := self._rows.get(number)) and task.is_task):
            raise UserError("这个任务已经删除了")
        return task

    async def edit(self, task: Reminder, when: str | None, text: str | None) -> None:
        """None leaves that as it is. The owner's wording outlives the line that asked for it."""
        changes: dict[str, object] = {}
        if text is not None:
            text = self._reminders.checked(task.chat, text, MAX_OWNERS_TASK_CHARS)
            changes |= {"text": text, "line_id": None}
        if when is not None:
            due, repeat = parse_schedule(when, self._reminders.moment(time.time()))
            changes |= {"due": due.timestamp(), "repeat": repeat}
            changes |= {"paused": ""} if task.paused == ENDED else {}
        if changes:
            await self._rows.change(task.id, **changes)

    async def switch(self, task: Reminder, on: bool) -> None:
        """The times that passed while it was paused are not made up for."""
        if not on:
            await self._rows.change(task.id, paused=task.paused or PAUSED)
            await self._reminders.tasks.stop(task)
        elif task.paused:
            if not (due := task.due if task.due > time.time() else self._reminders.following(task)):
                raise UserError("它的时间已经过了，请先改一个时间")
            await self._rows.change(task.id, paused="", failures=0, due=due)

    async def delete(self, reminder: Reminder) -> bool:
        copy = Copy(
            KIND,
            reminder.text[:30],
            "删除",
            data=reminder._asdict() | {"chat": reminder.chat.key, "runs": []},
            chat=reminder.chat,
            lines=[reminder.line_id] if reminder.line_id else [],
            people=[reminder.user_id] if reminder.user_id else [],
        )
        async with self._bot.trash.keeping(copy if reminder.is_task else None):
            return await self._rows.delete(reminder.id)

    async def _restore(self, copy: Copy) -> str:
        task = Reminder(**copy.data | {"chat": Chat.parse(copy.data["chat"]), "paused": PAUSED})
        asked = next(iter(self._bot.store.lines.get(copy.lines)), None)
        task = await self._rows.add(task._replace(line_id=asked), None)
        return "已找回，现在是暂停的，可以在“提醒和任务”页开启" if task.paused else "这个任务还在"
