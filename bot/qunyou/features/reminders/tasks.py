"""Running scheduled tasks. As with a reminder, each time is committed as spent first."""

import asyncio
import time
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from qunyou.agent.errand import Errand
from qunyou.agent.feature import Host
from qunyou.chat.types import Access, Chat, Sender, UserError
from qunyou.features.reminders.rows import ENDED, Reminder
from qunyou.features.reminders.settings import ReminderSettings
from qunyou.prompt.transcript import as_data, as_name
from qunyou.store.database import StoreError
from qunyou.text.times.schedule import is_timely

if TYPE_CHECKING:
    from qunyou.features.reminders.reminders import Reminders

LATE_SECONDS = 3600
MOST_FAILURES = 3
RUNS_KEPT = 5
ENDED_SECONDS = 7 * 86400
FAILING = f"连续 {MOST_FAILURES} 次失败，已暂停"
UNFINISHED = "没有做完"
OUTCOMES = {
    "replied": "已发出",
    "silent": "没有要说的",
    "cancelled": "被打断了",
    "withheld": "含有屏蔽词，被拦下",
    "failed": "失败",
}


class Running(NamedTuple):
    number: int
    job: asyncio.Task[None]


class Tasks:
    """A chat runs one at a time, so that members' questions get their turn in between."""

    def __init__(self, bot: Host[ReminderSettings], reminders: "Reminders") -> None:
        self._bot, self._reminders, self._rows = bot, reminders, reminders.rows
        self._running: dict[Chat, Running] = {}
        for task in self._rows.paused_for(FAILING):
            self._report(task, tell=False)

    def is_running(self, task: Reminder) -> bool:
        return task.chat in self._running and self._running[task.chat].number == task.id

    def take_up(self, task: Reminder) -> None:
        """It is due: run it, pass over this time, or let it wait."""
        if task.chat in self._running:
            return
        reminders = self._reminders
        reason = reminders.bar(task) or reminders.obstacle(task)
        due, now = reminders.moment(task.due), reminders.moment(time.time())
        if not is_timely(task.repeat, due, now, LATE_SECONDS):
            self._start(task, missed=reason or "那时机器人没有运行，或者不能发言")
        elif not reason:
            self._start(task)

    def run_now(self, task: Reminder) -> None:
        """For the owner, whom neither a pause nor the quiet hours stop. Its times stay."""
        if task.chat in self._running:
            raise UserError("这个会话里有任务正在执行，等它做完再试")
        if reason := self._reminders.bar(task) or self._reminders.obstacle(task, asked=True):
            raise UserError(f"现在不能执行：{reason}")
        self._start(task, extra=True)

    async def stop(self, task: Reminder) -> None:
        if self.is_running(task):
            (job := self._running[task.chat].job).cancel()
            await asyncio.wait([job])

    async def sweep(self) -> None:
        for task in self._rows.paused_for(ENDED):
            if task.due < time.time() - ENDED_SECONDS:
                await self._rows.delete(task.id)

    def _start(self, task: Reminder, *, missed: str = "", extra: bool = False) -> None:
        async def work() -> None:
            with suppress(StoreError):  # The owner has been told about the disk.
                await (self._skip(task, missed) if missed else self._run(task, extra))

        job = self._bot.jobs.start(work())
        self._running[task.chat] = Running(task.id, job)
        job.add_done_callback(lambda _: self._running.pop(task.chat))

    async def _skip(self, task: Reminder, reason: str) -> None:
        runs = _after(task, task.due, 0, f"错过了：{reason}")
        await self._rows.claim(task, self._reminders.following(task), runs=runs)

    async def _run(self, task: Reminder, extra: bool) -> None:
        bot, creator, began = self._bot, await self._creator(task), time.time()
        runs = _after(task, began, 0, UNFINISHED)
        if extra:
            await self._rows.change(task.id, runs=runs)
        elif self._reminders.bar(task) or not await self._rows.claim(
            task, self._reminders.following(task), runs=runs
        ):
            return
        words = as_data(task.text).replace("」", "")
        brief = bot.config.prompt("scheduled_task", who=as_name(creator.name), task=words)
        sources = [*bot.store.lines.get([task.line_id or 0])]
        try:
            if exceeded := bot.quotas.spend(task.chat, creator, minute=False):
                raise UserError(f"创建的人{exceeded.reason}")
            errand = Errand("定时任务", brief, creator, sources, owed=True)
            run = await bot.run_errand(task.chat, errand)
        except UserError as error:
            await self._rows.change(task.id, runs=_after(task, began, 0, f"没有执行：{error}"))
            return
        failures = 0 if run.outcome in ("replied", "silent") else task.failures
        failures += run.outcome in ("failed", "withheld")
        runs = _after(task, began, run.id, OUTCOMES[run.outcome])
        if failures >= MOST_FAILURES and task.repeat and not task.paused:
            await self._rows.change(task.id, runs=runs, failures=failures, paused=FAILING)
            self._report(task, tell=True)
        else:
            await self._rows.change(task.id, runs=runs, failures=failures)

    async def _creator(self, task: Reminder) -> Sender:
        """With the authority that they have now: a member's, if the platform cannot tell."""
        chat, user_id, owners = task.chat, task.user_id, self._bot.config.owners
        if not user_id:
            return Sender(min(owners, default="owner"), task.name, Access.OWNER)
        if (user_id if chat.platform == "qq" else f"{chat.platform}:{user_id}") in owners:
            return Sender(user_id, task.name, Access.OWNER)
        is_admin = await self._reminders.departures.ask(chat, user_id) in ("admin", "owner")
        return Sender(user_id, task.name, Access.ADMIN if is_admin else Access.MEMBER)

    def _report(self, task: Reminder, *, tell: bool) -> None:
        self._bot.alerts.report(
            f"task {task.id}",
            f"{task.chat} 的定时任务（编号 {task.id}）{FAILING}。"
            "可以在 WebUI 的“提醒和任务”页查看原因、重新开启。",
            tell=tell and not task.chat.is_simulated,
            lasts=lambda: (now := self._rows.get(task.id)) and now.paused == FAILING,
        )


def _after(task: Reminder, when: float, run_id: int, outcome: str) -> list[tuple[float, int, str]]:
    return [(when, run_id, outcome), *task.runs][:RUNS_KEPT]
