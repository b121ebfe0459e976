"""A chat's one worker: it takes what is waiting in the room, so there is at most one run."""

import asyncio
import contextlib
import time

from qunyou.agent.gate import why_not_join
from qunyou.agent.parts import Parts
from qunyou.agent.quotas import CROWDED, TELL_AGAIN_SECONDS, Quotas
from qunyou.agent.room import Answered, Room
from qunyou.agent.runner import Runner
from qunyou.agent.turn import Trigger, Turn
from qunyou.chat.identity import Access, Chat
from qunyou.chat.outgoing import Mention, Part, Text

WAIT_SECONDS = 6
LOOP_EXCHANGES = 12
LOOP_SECONDS = {"group": 20, "private": 3}
LOOP_PAUSE_SECONDS = 600
LOOP_NOTICE = "咱俩聊得太密啦，十分钟后再找我"
NO_MODEL = "还没有配置模型，消息已保存但无法回答。请打开 WebUI 按引导配置，或填写 provider.yml。"


class Worker:
    def __init__(self, parts: Parts, runner: Runner, quotas: Quotas) -> None:
        self._parts = parts
        self._runner = runner
        self._quotas = quotas

    def wake(self, room: Room) -> None:
        room.wake.set()
        room.worker = room.worker or self._parts.jobs.start(self._serve(room))

    def obstacle(self, chat: Chat) -> str:
        """Why no model is called for this chat now, if so."""
        parts = self._parts
        if parts.outbox.restraints.holds(chat, "mute"):
            return "管理员让它闭嘴了"
        if not parts.config.settings.of(chat).enabled:
            return "这个会话已关闭"
        if not chat.is_pretend and not parts.models.has("think"):
            parts.alerts.report("no model", NO_MODEL)
            return "还没有配置模型"
        parts.alerts.clear("no model")
        return parts.outbox.obstacle(chat)

    async def _serve(self, room: Room) -> None:
        try:
            while room.asked or room.doubts:
                room.wake.clear()
                if (delay := room.due - time.time()) > 0:
                    with contextlib.suppress(TimeoutError):
                        await asyncio.wait_for(room.wake.wait(), delay)
                elif room.asked:
                    asked, room.asked = room.asked, []
                    self._pass_over(room.doubts, "随后有人直接叫了它")
                    room.doubts = []
                    await self._answer(room, asked)
                else:
                    doubts, room.doubts = room.doubts, []
                    await self._settle(room, doubts)
        finally:
            room.worker = None

    async def _answer(self, room: Room, asked: list[Trigger]) -> None:
        if triggers := self._admit(room, asked):
            turn = await self._runner.answer(room, triggers, triggers[0].line.verdict)
            self._after(room, turn)

    async def _settle(self, room: Room, doubts: list[Trigger]) -> None:
        settings = self._parts.config.settings.of(room.chat)
        going_on = [d for d in doubts if room.follows_up(d.sender.id, settings.follow_up_window)]
        reason = self.obstacle(room.chat) or ("" if going_on else why_not_join(room, settings))
        if reason or self._parts.outbox.is_full(room.chat):
            self._pass_over(doubts, reason or "这一分钟说得太多了")
            return
        if not going_on:
            room.judged_joining()
        action = await self._runner.judge(room, doubts, joining=not going_on)
        waited, room.waited = room.waited, False
        if action == "wait" and not waited:
            room.doubts, room.waited = doubts + room.doubts, True
            room.doubts_due = time.time() + WAIT_SECONDS
        elif action != "continue":
            for user_id in {doubt.sender.id for doubt in going_on} & room.answered.keys():
                room.answered[user_id].doubts_left -= 1
        elif going_on:
            await self._answer(room, going_on)
        elif not self.obstacle(room.chat):
            turn = await self._runner.answer(room, [], "主动插话")
            room.spoke_at = time.time()
            if turn and turn.said:
                room.joined.append(room.spoke_at)

    def _admit(self, room: Room, asked: list[Trigger]) -> list[Trigger]:
        """Those of the triggers that are within every quota."""
        if reason := self.obstacle(room.chat):
            self._pass_over(asked, reason)
            return []
        reasons = {
            user_id: self._why_not(room, trigger)
            for user_id, trigger in {t.sender.id: t for t in asked if not t.counted}.items()
        }
        for trigger in asked:
            if reason := reasons.get(trigger.sender.id, ""):
                room.answered.pop(trigger.sender.id, None)
                self._pass_over([trigger], reason)
        return [trigger for trigger in asked if not reasons.get(trigger.sender.id)]

    def _why_not(self, room: Room, trigger: Trigger) -> str:
        chat, sender = room.chat, trigger.sender
        if sender.access == Access.OWNER or chat.is_pretend:
            return ""
        if self._parts.outbox.is_full(chat):
            if room.may_tell("full", TELL_AGAIN_SECONDS):
                self._tell(chat, Text(CROWDED))
            return "这个会话一分钟内的发送次数用完了"
        if self._is_loop(room, trigger):
            return "一来一回太快太多，像是机器人在互聊"
        if not (exceeded := self._quotas.spend(chat, sender)):
            return ""
        if exceeded.notice and trigger.addressed:
            whom = [Mention(sender.id, sender.name)] if chat.is_group else []
            self._tell(chat, *whom, Text(exceeded.notice))
        return exceeded.reason

    def _is_loop(self, room: Room, trigger: Trigger) -> bool:
        """One speaker who answers the bot at once, again and again, is left alone for a while."""
        if not self._parts.config.settings.limits.user_replies_per_minute:
            return False
        user_id, gap = trigger.sender.id, trigger.line.time - room.spoke_at
        if time.time() < room.looping.get(user_id, 0):
            return True
        quick = gap < LOOP_SECONDS[room.chat.kind] and room.streak[0] == user_id
        room.streak = (user_id, room.streak[1] + 1 if quick else 1)
        if room.streak[1] > LOOP_EXCHANGES:
            room.looping[user_id] = time.time() + LOOP_PAUSE_SECONDS
            self._tell(room.chat, Text(LOOP_NOTICE))
        return room.streak[1] > LOOP_EXCHANGES

    def _after(self, room: Room, turn: Turn | None) -> None:
        """What askers added too late for this run is taken up as if it had just been said."""
        if not turn:
            return
        if turn.trace.run.outcome == "replied":
            now = room.spoke_at = time.time()
            window = turn.settings.follow_up_window
            room.answered = {who: a for who, a in room.answered.items() if now - a.time < window}
            room.answered.update((t.sender.id, Answered(now)) for t in turn.triggers)
        for trigger in turn.added:
            (room.ask if trigger.addressed else room.doubt)(trigger)

    def _pass_over(self, triggers: list[Trigger], reason: str) -> None:
        for trigger in triggers:
            trigger.line.verdict = reason
            self._parts.store.lines.amend(trigger.line)

    def _tell(self, chat: Chat, *message: Part) -> None:
        self._parts.jobs.start(self._parts.outbox.notify(chat, *message))
