"""A chat's one worker: it takes what is waiting there, so there is at most one run."""

import asyncio
import contextlib
import time

from qunyou.agent.chat_state import ChatState
from qunyou.agent.core import Core
from qunyou.agent.errand import Errand
from qunyou.agent.gate import NOT_CALLED, why_not_join
from qunyou.agent.quotas import CROWDED, TELL_AGAIN_SECONDS, Quotas
from qunyou.agent.restarts import MOST_RESTARTS
from qunyou.agent.runner import Runner
from qunyou.agent.silence import NO_BUDGET, NO_MODEL
from qunyou.agent.starts import Starts
from qunyou.agent.turn import Trigger, Turn, restarts_of
from qunyou.chat.outgoing import Mention, Part, Text
from qunyou.chat.types import Access, Chat

WAIT_SECONDS = 6
LOOP_EXCHANGES = 12
LOOP_SECONDS = {"group": 20, "private": 3}
LOOP_PAUSE_SECONDS = 600
LOOP_NOTICE = "咱俩聊得太密啦，十分钟后再找我"
SET_UP_A_MODEL = f"{NO_MODEL}，消息已保存但无法回答。请打开 WebUI 按引导配置，或填写 provider.yml。"


class Worker:
    def __init__(self, core: Core, runner: Runner, quotas: Quotas) -> None:
        self._core = core
        self._runner = runner
        self._quotas = quotas
        self._starts = Starts()

    def wake(self, state: ChatState) -> None:
        state.wake.set()
        state.worker = state.worker or self._core.jobs.start(self._serve(state))

    def _obstacle(self, chat: Chat) -> str:
        """A spent budget is left for the run to meet, which tells the chat and the owner."""
        core = self._core
        if (reason := core.silence.why(chat)) == NO_MODEL:
            core.alerts.report(
                "no model", SET_UP_A_MODEL, lasts=lambda: not core.models.has("think")
            )
        return "" if reason == NO_BUDGET else reason

    async def _serve(self, state: ChatState) -> None:
        try:
            await self._starts.wait()
            while state.errands or state.asked or state.doubts:
                state.wake.clear()
                if state.hold.locked():
                    async with state.hold:
                        continue
                elif state.errands:
                    await self._run_errand(state, *state.errands.popleft())
                elif (delay := state.due - time.monotonic()) > 0:
                    with contextlib.suppress(TimeoutError):
                        await asyncio.wait_for(state.wake.wait(), delay)
                elif state.asked:
                    account = state.account = state.asked[0].account
                    asked = _together([t for t in state.asked if t.account == account])
                    taken = {trigger.line.id for trigger in asked}
                    state.asked = [t for t in state.asked if t.line.id not in taken]
                    last = asked[-1].line.position
                    overtaken = [d for d in state.doubts if d.line.position < last]
                    state.doubts = [d for d in state.doubts if d.line.position >= last]
                    self._pass_over(overtaken, "随后有人直接叫了它")
                    with self._core.accounts.answering(state.chat, account):
                        await self._answer(state, asked)
                else:
                    doubts = _together(state.doubts)
                    taken = {doubt.line.id for doubt in doubts}
                    state.doubts = [d for d in state.doubts if d.line.id not in taken]
                    await self._settle(state, doubts)
        finally:
            state.worker, state.account = None, ""

    async def _answer(self, state: ChatState, asked: list[Trigger]) -> None:
        if triggers := self._admit(state, asked):
            turn = await self._runner.answer(state, triggers, triggers[0].line.verdict)
            self._after(state, turn)

    async def _run_errand(
        self, state: ChatState, errand: Errand, over: asyncio.Future[str]
    ) -> None:
        """One that a recall cut short starts again, unless it had done something."""
        state.errand, reason = errand, ""
        try:
            for _ in range(MOST_RESTARTS):
                gone = set(errand.sources) - self._core.store.lines.get(errand.sources).keys()
                reason = "相关的消息已被遗忘" if gone else self._obstacle(state.chat)
                if reason or over.done():
                    break
                self._after(state, turn := await self._runner.answer(state, [], errand.reason))
                if not state.forgotten or (turn and (turn.deeds.sent or turn.deeds.written)):
                    break
        finally:
            state.errand = None
            if not over.done():
                over.set_result(reason)

    async def _settle(self, state: ChatState, doubts: list[Trigger]) -> None:
        unheeded = {user for user, until in state.unheeded.items() if until > time.time()}
        if state.chat.is_group and all(
            d.sender.id in unheeded and d.cue != "likely" for d in doubts
        ):
            self._pass_over(doubts, "这个人刚才一再撤回消息")
            return
        settings = self._core.config.settings.of(state.chat)
        meant = [doubt for doubt in doubts if doubt.cue != "chatter"]
        reason = self._obstacle(state.chat) or ("" if meant else why_not_join(state, settings))
        if reason or self._core.outbox.is_full(state.chat):
            self._pass_over(doubts, reason or "这一分钟说得太多了")
            return
        (state.doubt_ration if meant else state.joining_ration).take()
        waited = any(doubt.line.id == state.waited_for for doubt in doubts)
        action = await self._runner.judge(state, doubts, joining=not meant)
        if action == "wait" and not waited:
            state.doubts, state.waited_for = doubts + state.doubts, doubts[-1].line.id
            state.doubts_due = time.monotonic() + WAIT_SECONDS
        elif meant and action != "no_reply":
            # A second `wait` is no more a verdict than a failure is.
            passed = [d for d in meant if action == "continue" or d.cue == "likely"]
            await self._answer_judged(state, passed)
        elif action == "continue":
            await self._join(state, doubts)

    async def _join(self, state: ChatState, chatter: list[Trigger]) -> None:
        wanted = self._core.config.settings.of(state.chat).proactive_chat
        if reason := self._obstacle(state.chat) or ("" if wanted else NOT_CALLED):
            self._pass_over(chatter, reason)
            return
        turn = await self._runner.answer(state, [], "主动插话")
        state.spoke_at = time.time()
        if not turn:
            return
        for trigger in chatter:
            trigger.line.run_id = turn.trace.run.id
            self._core.store.lines.amend(trigger.line)
        if turn.said:
            state.joined.append(state.spoke_at)

    async def _answer_judged(self, state: ChatState, doubts: list[Trigger]) -> None:
        """What the same people said while the judge was out belongs to the same thought."""
        speakers = {doubt.sender.id for doubt in doubts}
        since = [doubt for doubt in state.doubts if doubt.sender.id in speakers]
        state.doubts = [doubt for doubt in state.doubts if doubt.sender.id not in speakers]
        # The verdict is on the whole batch, so only its likeliest speaker's quota pays.
        payer = max(reversed(doubts), key=lambda d: d.cue == "likely", default=None)
        if payer:
            judged = [
                doubt._replace(cue="judged", counted=doubt.sender.id != payer.sender.id)
                for doubt in (*doubts, *since)
            ]
            await self._answer(state, judged)

    def _admit(self, state: ChatState, asked: list[Trigger]) -> list[Trigger]:
        """Those of the triggers that are within every quota."""
        if reason := self._obstacle(state.chat):
            self._pass_over(asked, reason)
            self._quotas.give_back(state.chat, asked, failed=True)
            return []
        reasons = {
            user_id: self._why_not(state, trigger)
            for user_id, trigger in {t.sender.id: t for t in asked if not t.counted}.items()
        }
        for trigger in asked:
            if reason := reasons.get(trigger.sender.id, ""):
                self._pass_over([trigger], reason)
        admitted = [
            trigger._replace(paid=trigger.paid or not trigger.counted)
            for trigger in asked
            if not reasons.get(trigger.sender.id)
        ]
        only_bystanders = all(t.counted and t.cue == "judged" for t in admitted)
        return [] if reasons and only_bystanders else admitted

    def _why_not(self, state: ChatState, trigger: Trigger) -> str:
        chat, sender = state.chat, trigger.sender
        if sender.access == Access.OWNER or chat.is_simulated:
            return ""
        if self._core.outbox.is_full(chat):
            if state.may_tell("full", TELL_AGAIN_SECONDS):
                self._tell(chat, Text(CROWDED))
            return "这个会话一分钟内的发送次数用完了"
        if self._is_loop(state, trigger):
            return "一来一回太快太多，像是机器人在互聊"
        if not (exceeded := self._quotas.spend(chat, sender)):
            return ""
        if exceeded.notice:
            whom = [Mention(sender.id, sender.name)] if chat.is_group else []
            self._tell(chat, *whom, Text(exceeded.notice))
        return exceeded.reason

    def _is_loop(self, state: ChatState, trigger: Trigger) -> bool:
        """One speaker who answers the bot at once, again and again, is left alone for a while."""
        if not self._core.config.settings.limits.user_replies_per_minute:
            return False
        user_id, gap = trigger.sender.id, trigger.line.time - state.spoke_at
        if time.time() < state.looping.get(user_id, 0):
            return True
        quick = gap < LOOP_SECONDS[state.chat.kind] and state.streak[0] == user_id
        state.streak = (user_id, state.streak[1] + 1 if quick else 1)
        if state.streak[1] > LOOP_EXCHANGES:
            state.looping[user_id] = time.time() + LOOP_PAUSE_SECONDS
            self._tell(state.chat, Text(LOOP_NOTICE))
        return state.streak[1] > LOOP_EXCHANGES

    def _after(self, state: ChatState, turn: Turn | None) -> None:
        """What askers added too late for this run is taken up as if it had just been said."""
        if not turn:
            return
        if turn.trace.run.outcome == "replied":
            state.spoke_at = time.time()
        if turn.triggers and turn.trace.run.outcome != "cancelled":
            state.conversation.open(trigger.sender.id for trigger in turn.triggers if turn.said)
        for trigger in turn.added:
            if trigger.addressed:
                state.ask(trigger, turn.settings.wait_in(state.chat))
            else:
                state.doubt(trigger)

    def _pass_over(self, triggers: list[Trigger], reason: str) -> None:
        for trigger in triggers:
            trigger.line.verdict = reason
            self._core.store.lines.amend(trigger.line)

    def _tell(self, chat: Chat, *message: Part) -> None:
        self._core.jobs.start(self._core.outbox.notify(chat, *message))


def _together(waiting: list[Trigger]) -> list[Trigger]:
    """Whoever cut another's question short does not share its next run."""
    authors = restarts_of(waiting).authors
    others = [trigger for trigger in waiting if trigger.sender.id not in authors]
    return others if restarts_of(others).times else waiting
