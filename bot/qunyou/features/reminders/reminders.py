"""The list of reminders and tasks. A time is committed as spent before anything is sent."""

import time
from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import Connection

from qunyou.agent.daily_count import DailyCount
from qunyou.agent.feature import Host
from qunyou.agent.hooks import Notice
from qunyou.agent.silence import Speech
from qunyou.chat.outgoing import Mention, SendError, Text
from qunyou.chat.types import Access, Chat, Line, Sender, UserError
from qunyou.config.blocked import blocked_word
from qunyou.features.reminders.departures import Departures
from qunyou.features.reminders.editing import Editing
from qunyou.features.reminders.rows import (
    ENDED,
    MAX_CHARS,
    MAX_OWNERS_TASK_CHARS,
    PAUSED,
    Reminder,
    ReminderRows,
)
from qunyou.features.reminders.settings import ReminderSettings
from qunyou.features.reminders.tasks import Tasks
from qunyou.store.database import StoreError
from qunyou.store.lines import Reason
from qunyou.text.times.schedule import following, parse_schedule, spell
from qunyou.tools.availability import Scope

PLUGIN = "reminders"
LATE_SECONDS = 120
SHOWN_SECONDS = 86400
"""How long the overview shows a reminder that did not arrive, unless the chat's next one does."""
THE_OWNER = Sender("", "主人", Access.OWNER)


class Reminders:
    def __init__(self, bot: Host[ReminderSettings]) -> None:
        self._bot, self._config = bot, bot.config
        self.rows = ReminderRows(bot.store.database)
        self._undelivered: set[Chat] = set()
        self.departures = Departures(bot)
        self._sending: set[Chat] = set()
        self._reminded = DailyCount(bot.config, bot.store, "reminded", "被提醒")
        self.tasks, self.editing = Tasks(bot, self), Editing(bot, self)

    def bar(self, reminder: Reminder) -> str:
        """Why it is not to fire, for as long as that holds."""
        chat, known = reminder.chat, self._bot.store.chats.get(reminder.chat)
        if chat.is_group and known and not (known.account or chat.is_simulated):
            return "机器人已不在这个群里"
        setter = "创建的人" if reminder.for_id or reminder.is_task else "这个人"
        for user_id, who in ((reminder.user_id, setter), (reminder.for_id, "要提醒的人")):
            if self._bot.silence.mutes.holds(chat, "block", user_id):
                return f"{who}被拉黑了"
            if user_id in self._config.settings.of(chat).ignored_users:
                return f"{who}在忽略名单里"
            if self.departures.has_left(chat, user_id):
                return f"{who}已退群"
        return ""

    def obstacle(self, reminder: Reminder, *, asked: bool = False) -> str:
        """Why it must wait, if it must. Only what was asked for sounds in the quiet hours."""
        bot, chat = self._bot, reminder.chat
        speech: Speech = "answer" if reminder.is_task else "message"
        if asked or not (reminder.is_task or reminder.for_id):
            full = "这一分钟说得太多了" if bot.outbox.is_full(chat) else ""
            reason = bot.silence.why(chat, speech) or full
        else:
            reason = bot.outbox.why_not_unasked(chat, speech)
        on = bot.tools.availability(Scope(chat)).plugin_on_here(PLUGIN)
        return reason or ("" if on else "提醒插件已关闭")

    def caution(self, reminder: Reminder) -> str:
        """What whoever sets it should know about its next time."""
        if not self._config.settings.of(reminder.chat).is_quiet(self.moment(reminder.due)):
            return ""
        if reminder.is_task:
            return "这个时间在安静时段里：一小时内不结束，这一次就不执行"
        return "这个时间在安静时段里，会等它结束再提醒" if reminder.for_id else ""

    async def noticed(self, notice: Notice) -> None:
        chat, user_id = notice.chat, notice.user_id
        if notice.kind == "joined":
            self.departures.note(chat, user_id, left=False)
        elif notice.kind == "left" and any(
            user_id in (r.user_id, r.for_id) for r in await self.rows.all(chat)
        ):
            self.departures.note(chat, user_id, left=True)

    async def add(
        self, line: Line, sender: Sender, when: str, text: str, whom: Sender | None = None
    ) -> Reminder:
        """A reminder for the sender, or for `whom`."""
        chat, new = line.chat, self._new(line.chat, sender, when, text, line, is_task=False)
        if not whom or whom.id == sender.id:
            return await self._keep(new, sender)
        new = new._replace(for_id=whom.id, for_name=whom.name)
        if reason := self.bar(new):
            raise UserError(f"不能提醒：{reason}")
        if sender.access is Access.OWNER:
            return await self._keep(new, sender)
        if not (most := self._config.settings.of(chat).reminders_from_others):
            raise UserError("这里不能提醒别人")
        if new.repeat and sender.access < Access.ADMIN:
            raise UserError("只有管理员能给别人设重复的提醒，一次的可以")
        if sum(r.for_id == whom.id for r in await self.rows.all(chat)) >= most:
            raise UserError(f"别人给这个人设的提醒已经有 {most} 个了，不能再多")
        self._reminded.take(chat, whom, per_member=most)
        try:
            return await self._keep(new, sender)
        except UserError:
            self._reminded.give_back(chat, whom)
            raise

    async def add_task(
        self,
        chat: Chat,
        when: str,
        task: str,
        sender: Sender = THE_OWNER,
        line: Line | None = None,
        *,
        paused: bool = False,
    ) -> Reminder:
        """One that is `paused` waits for the owner to switch it on. Adding it again is harmless."""
        open_to_all = not chat.is_group or self._config.settings.of(chat).tasks_by_members
        if sender.access < Access.ADMIN and not open_to_all:
            raise UserError("群里只有管理员和主人能建定时任务；到点叫人的提醒谁都能设")
        new = self._new(chat, sender, when, task, line, is_task=True)
        return await self._keep(new._replace(paused=PAUSED * paused), sender)

    def checked(self, chat: Chat, text: str, longest: int) -> str:
        if not 0 < len(text := " ".join(text.split())) <= longest:
            raise UserError(f"内容不能为空，最多 {longest} 个字")
        if blocked_word(self._config.settings.of(chat), text):
            raise UserError("内容里有不能说的词")
        return text

    async def of(self, chat: Chat, sender: Sender) -> list[Reminder]:
        """Those that `sender` may see: by or for them, or as an admin all of this chat's."""
        return [
            r
            for r in await self.rows.all(chat)
            if r.paused != ENDED
            if sender.access >= Access.ADMIN or sender.id in (r.user_id, r.for_id)
        ]

    async def cancel(self, chat: Chat, sender: Sender, number: int) -> Reminder:
        if not (reminder := next((r for r in await self.of(chat, sender) if r.id == number), None)):
            raise UserError(f"对方在这里没有编号为 {number} 的提醒；别人的提醒只有管理员能取消")
        if not reminder.user_id and sender.access < Access.OWNER:
            raise UserError("这个任务是主人在网页上建的，只有主人能取消")
        await self.editing.delete(reminder)
        return reminder

    async def send_due(self) -> None:
        for reminder in self.rows.due(time.time()):
            if reminder.is_task:
                self.tasks.take_up(reminder)
            elif not (
                reminder.chat in self._sending or self.bar(reminder) or self.obstacle(reminder)
            ):
                self._sending.add(reminder.chat)
                self._bot.jobs.start(self._send(reminder))

    def following(self, reminder: Reminder) -> float | None:
        due, now = self.moment(reminder.due), self.moment(time.time())
        return following(reminder.repeat, due, now).timestamp() if reminder.repeat else None

    def when(self, reminder: Reminder) -> str:
        due = spell(self.moment(reminder.due), self.moment(time.time()))
        if reminder.paused:
            return f"{reminder.repeat or due}，{reminder.paused}"
        return f"{reminder.repeat}，下一次是 {due}" if reminder.repeat else due

    def forgetting(self, connection: Connection, going: Sequence[Line], reason: Reason) -> None:
        """Taking back the request cancels a reminder. Merely not keeping its line does not."""
        taken_back = reason not in ("retention", "opt-out")
        self.rows.delete_asked_in(connection, [line.id for line in going], all_=taken_back)

    def moment(self, seconds: float) -> datetime:
        return datetime.fromtimestamp(seconds, self._config.settings.zone)

    def _new(
        self, chat: Chat, sender: Sender, when: str, text: str, line: Line | None, *, is_task: bool
    ) -> Reminder:
        roomy = is_task and sender.access is Access.OWNER
        text = self.checked(chat, text, MAX_OWNERS_TASK_CHARS if roomy else MAX_CHARS)
        due, repeat = parse_schedule(when, self.moment(time.time()))
        new = Reminder(0, chat, sender.id, sender.name, text, due.timestamp(), repeat)
        return new._replace(line_id=line.id if line else None, is_task=is_task)

    async def _keep(self, new: Reminder, sender: Sender) -> Reminder:
        quota = self._config.settings.of(new.chat).reminders_per_member
        return await self.rows.add(new, None if sender.access is Access.OWNER else quota)

    async def _send(self, reminder: Reminder) -> None:
        """Nothing is said if it has just been cancelled."""
        chat, due, now = reminder.chat, self.moment(reminder.due), self.moment(time.time())
        late = now.timestamp() - reminder.due > LATE_SECONDS
        apology = f"\n抱歉，这条提醒晚了，原定的时间是 {spell(due, now)}。" if late else ""
        if reminder.due < self._config.paths.restored_at():
            apology = f"\n原定的时间是 {spell(due, now)}。我的数据从备份恢复过，可能已经提醒过了。"
        whom = Mention(reminder.for_id or reminder.user_id, reminder.for_name or reminder.name)
        lead = f"{reminder.name} 让我提醒你" if reminder.for_id else "提醒"
        try:
            await self.departures.ask(chat, whom.user_id)
            if not self.bar(reminder) and await self.rows.claim(reminder, self.following(reminder)):
                text = Text(f"{lead}：{reminder.text}{apology}")
                await self._bot.outbox.send(chat, [whom, text] if chat.is_group else [text])
                self._undelivered.discard(chat)
        except SendError as error:
            cause = f"{chat} 的一条提醒（编号 {reminder.id}）可能没有送到，不会重发：{error}"
            self._undelivered.add(chat)
            until = time.time() + SHOWN_SECONDS
            self._bot.alerts.report(
                PLUGIN,
                cause,
                tell=False,
                lasts=lambda: chat in self._undelivered and time.time() < until,
            )
        except StoreError:
            pass  # It is still due, and the owner has been told about the disk.
        finally:
            self._sending.discard(chat)
