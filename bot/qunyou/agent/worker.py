"""A chat's one worker: it takes what is waiting in the room, so there is at most one run."""

import asyncio
import contextlib
import time

from qunyou.agent.gate import why_not_join
from qunyou.agent.parts import Parts
from qunyou.agent.quotas import CROWDED, TELL_AGAIN_SECONDS, Quotas
from qunyou.agent.room import Room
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
                if (delay := room.due - time.monotonic()) > 0:
                    with contextlib.suppress(TimeoutError):
                        await asyncio.wait_for(room.wake.wait(), delay)
                elif room.asked:
                    asked, room.asked = room.asked, []
                    last = asked[-1].line.position
                    overtaken = [d for d in room.doubts if d.line.position < last]
                    room.doubts = [d for d in room.doubts if d.line.position >= last]
                    self._pass_over(overtaken, "随后有人直接叫了它")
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
        meant = [doubt for doubt in doubts if doubt.cue != "chatter"]
        reason = self.obstacle(room.chat) or ("" if meant else why_not_join(room, settings))
        if reason or self._parts.outbox.is_full(room.chat):
            self._pass_over(doubts, reason or "这一分钟说得太多了")
            return
        (room.doubt_ration if meant else room.joining_ration).take()
        action = await self._runner.judge(room, doubts, joining=not meant)
        waited, room.waited = room.waited, False
        if action == "wait" and not waited:
            room.doubts, room.waited = doubts + room.doubts, True
            room.doubts_due = time.monotonic() + WAIT_SECONDS
        elif meant and action != "no_reply":
            await self._answer_judged(room, [d for d in meant if action or d.cue == "likely"])
        elif action == "continue" and not self.obstacle(room.chat):
            turn = await self._runner.answer(room, [], "主动插话")
            room.spoke_at = time.time()
            if turn and turn.said:
                room.joined.append(room.spoke_at)

    async def _answer_judged(self, room: Room, doubts: list[Trigger]) -> None:
        """What the same people said while the judge was out belongs to the same thought."""
        speakers = {doubt.sender.id for doubt in doubts}
        since = [doubt for doubt in room.doubts if doubt.sender.id in speakers]
        room.doubts = [doubt for doubt in room.doubts if doubt.sender.id not in speakers]
        # The verdict is on the whole batch, so only its likeliest speaker's quota pays.
        payer = max(reversed(doubts), key=lambda d: d.cue == "likely", default=None)
        if payer:
            judged = [
                doubt._replace(cue="judged", counted=doubt.sender.id != payer.sender.id)
                for doubt in (*doubts, *since)
            ]
            await self._answer(room, judged)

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
                self._pass_over([trigger], reason)
        admitted = [trigger for trigger in asked if not reasons.get(trigger.sender.id)]
        only_bystanders = all(t.counted and t.cue == "judged" for t in admitted)
        return [] if reasons and only_bystanders else admitted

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
        if exceeded.notice:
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
            room.spoke_at = time.time()
        if turn.triggers and turn.trace.run.outcome != "cancelled":
            room.conversation.open(trigger.sender.id for trigger in turn.triggers if turn.said)
        for trigger in turn.added:
            if trigger.addressed:
                room.ask(trigger, turn.settings.wait_in(room.chat))
            else:
                room.doubt(trigger)

    def _pass_over(self, triggers: list[Trigger], reason: str) -> None:
        for trigger in triggers:
            trigger.line.verdict = reason
            self._parts.store.lines.amend(trigger.line)

    def _tell(self, chat: Chat, *message: Part) -> None:
        self._parts.jobs.start(self._parts.outbox.notify(chat, *message))
