"""Reminders. Each time is committed as spent before it is sent, so none is ever said twice."""

import time
from collections.abc import Sequence
from datetime import datetime

from pydantic import Field
from sqlalchemy import Connection

from qunyou.agent.feature import Host
from qunyou.agent.hooks import Notice
from qunyou.chat.outgoing import Mention, SendError, Text
from qunyou.chat.types import Access, Chat, Line, Sender, UserError
from qunyou.config.blocked import blocked_word
from qunyou.config.section import Section
from qunyou.config.settings import Settings
from qunyou.features.reminders.departures import Departures
from qunyou.features.reminders.rows import Reminder, ReminderRows
from qunyou.store.database import StoreError
from qunyou.store.lines import Reason
from qunyou.text.times.schedule import following, parse_schedule, spell
from qunyou.tools.availability import Scope

PLUGIN = "reminders"
MAX_CHARS = 200
LATE_SECONDS = 120
SHOWN_SECONDS = 86400
"""How long the overview shows a reminder that did not arrive, unless the chat's next one does."""


class ReminderRules(Section):
    """表情包与提醒"""

    reminders_per_member: int = Field(
        5, ge=1, le=100, title="每人最多提醒", description="在每个会话里分别计算；主人不受限制。"
    )


class ReminderSettings(ReminderRules, Settings):
    pass


class Reminders:
    def __init__(self, bot: Host[ReminderSettings]) -> None:
        self._bot, self._config = bot, bot.config
        self.rows = ReminderRows(bot.store.database)
        self._undelivered: set[Chat] = set()
        self.departures = Departures(bot)
        self._sending: set[Chat] = set()

    def bar(self, reminder: Reminder) -> str:
        """Why its member is not to be reminded, for as long as that holds."""
        chat, user_id = reminder.chat, reminder.user_id
        if self._bot.silence.mutes.holds(chat, "block", user_id):
            return "这个人被拉黑了"
        if user_id in self._config.settings.of(chat).ignored_users:
            return "这个人在忽略名单里"
        known = self._bot.store.chats.get(chat)
        if chat.is_group and known and not (known.account or chat.is_simulated):
            return "机器人已不在这个群里"
        return "这个人已退群" if self.departures.has_left(chat, user_id) else ""

    async def noticed(self, notice: Notice) -> None:
        chat, user_id = notice.chat, notice.user_id
        if notice.kind == "joined":
            self.departures.note(chat, user_id, left=False)
        elif notice.kind == "left" and any(r.user_id == user_id for r in await self.rows.all(chat)):
            self.departures.note(chat, user_id, left=True)

    def obstacle(self, chat: Chat) -> str:
        """Why the chat's reminders must wait, if they must."""
        if reason := self._bot.silence.why(chat, "message"):
            return reason
        if not self._bot.tools.availability(Scope(chat)).plugin_on_here(PLUGIN):
            return "提醒插件已关闭"
        return "这一分钟说得太多了" if self._bot.outbox.is_full(chat) else ""

    async def add(self, chat: Chat, sender: Sender, when: str, text: str, line: Line) -> Reminder:
        settings, text = self._config.settings.of(chat), " ".join(text.split())
        if not 0 < len(text) <= MAX_CHARS:
            raise UserError(f"提醒的内容不能为空，最多 {MAX_CHARS} 个字")
        if blocked_word(settings, text):
            raise UserError("提醒的内容里有不能说的词")
        due, repeat = parse_schedule(when, self._moment(time.time()))
        new = Reminder(0, chat, sender.id, sender.name, text, due.timestamp(), repeat, line.id)
        quota = None if sender.access is Access.OWNER else settings.reminders_per_member
        return new._replace(id=await self.rows.add(new, quota))

    async def of(self, chat: Chat, sender: Sender) -> list[Reminder]:
        """Those that `sender` may see and cancel: their own, or as an admin all of this chat's."""
        everyone = sender.access >= Access.ADMIN
        return [r for r in await self.rows.all(chat) if everyone or r.user_id == sender.id]

    async def cancel(self, chat: Chat, sender: Sender, number: int) -> Reminder:
        if not (reminder := next((r for r in await self.of(chat, sender) if r.id == number), None)):
            raise UserError(f"对方在这里没有编号为 {number} 的提醒；别人的提醒只有管理员能取消")
        await self.rows.delete(number)
        return reminder

    async def send_due(self) -> None:
        for reminder in self.rows.due(time.time()):
            if not (
                reminder.chat in self._sending or self.bar(reminder) or self.obstacle(reminder.chat)
            ):
                self._sending.add(reminder.chat)
                self._bot.jobs.start(self._send(reminder))

    async def _send(self, reminder: Reminder) -> None:
        """Nothing is said if it has just been cancelled."""
        chat, due, now = reminder.chat, self._moment(reminder.due), self._moment(time.time())
        late = now.timestamp() - reminder.due > LATE_SECONDS
        apology = f"\n抱歉，这条提醒晚了，原定的时间是 {spell(due, now)}。" if late else ""
        mention = [Mention(reminder.user_id, reminder.name)] if chat.is_group else []
        try:
            if await self.departures.ask(chat, reminder.user_id):
                return
            again = following(reminder.repeat, due, now).timestamp() if reminder.repeat else None
            if await self.rows.claim(reminder, again):
                text = Text(f"提醒：{reminder.text}{apology}")
                await self._bot.outbox.send(chat, [*mention, text])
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

    def when(self, reminder: Reminder) -> str:
        due = spell(self._moment(reminder.due), self._moment(time.time()))
        return f"{reminder.repeat}，下一次是 {due}" if reminder.repeat else due

    def forgetting(self, connection: Connection, going: Sequence[Line], reason: Reason) -> None:
        """Taking back the request cancels a reminder. Merely not keeping its line does not."""
        if reason not in ("retention", "opt-out"):
            self.rows.delete_asked_in(connection, [line.id for line in going])

    def _moment(self, seconds: float) -> datetime:
        return datetime.fromtimestamp(seconds, self._config.settings.zone)
