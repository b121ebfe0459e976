"""One run, or one call to the judge, from its start to its saved trace."""

import asyncio
import logging
import time
from collections.abc import Coroutine, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, Literal, TypeVar

from sqlalchemy import Connection

from qunyou.agent import failures
from qunyou.agent.chat_state import ChatState
from qunyou.agent.core import Core
from qunyou.agent.hooks import Save, prepare
from qunyou.agent.judge import Action, judge
from qunyou.agent.loop import act
from qunyou.agent.quotas import Quotas
from qunyou.agent.restarts import MOST_RESTARTS
from qunyou.agent.silence import NO_CONNECTION
from qunyou.agent.trace import Trace, Watcher
from qunyou.agent.turn import Trigger, Turn, restarts_of
from qunyou.agent.turn_setup import begin_turn
from qunyou.chat.outgoing import SendError, SendFailedError
from qunyou.chat.types import UserError
from qunyou.llm.types import ModelError
from qunyou.store.database import StoreError
from qunyou.store.runs import Run, blank

log = logging.getLogger(__name__)
T = TypeVar("T")

JUDGED = "，判断："
RECALLING_SECONDS = 60
TOO_MANY_RESTARTS = "它读到的消息一再被撤回或删除"
VERDICTS = {"continue": "该说话", "wait": "再等等", "no_reply": "不用说话"}


class Runner:
    """Each runs as a task of its own, so that it can be cancelled and can fail alone."""

    def __init__(self, core: Core, watchers: Sequence[Watcher], quotas: Quotas) -> None:
        self._core = core
        self._watchers = watchers
        self._quotas = quotas
        self._turnstile = asyncio.Lock()

    async def answer(self, state: ChatState, triggers: list[Trigger], reason: str) -> Turn | None:
        """Run the loop. Triggers that deserve another try are put back."""
        core, trace = self._core, self._begin(state, "reply", reason, triggers)
        _, error = await self._supervise(state, trace, self._act(state, trace, triggers))
        turn, state.turn = state.turn, None
        self._end(state, trace, turn.triggers if turn else triggers)
        if not error and trace.run.outcome != "cancelled":
            core.alerts.clear(failures.ALERT)
        failures.report_failing_sends(core, state.chat)
        retry = bool(state.forgotten and not error and not (turn and turn.finished))
        gone = set(state.forgotten)
        if turn and isinstance(error, ModelError) and error.kind == "refused":
            gone |= await failures.hide_refused(core, turn)
            retry = bool(gone)
        left = [t for t in (turn.triggers if turn else triggers) if t.line.id not in gone]
        if retry and left and state.forgotten:
            left = self._restarted(state, trace, left)
            if restarts_of(left).times > MOST_RESTARTS:
                retry, error = False, UserError(TOO_MANY_RESTARTS)
        if retry and left:
            if turn:
                left = [t._replace(earlier=(*t.earlier, turn.deeds)) for t in left]
            state.asked, state.asked_due = [t._replace(counted=True) for t in left] + state.asked, 0
            return turn
        cut_short = isinstance(error, ModelError | TimeoutError) or not (turn and turn.said)
        if trace.run.outcome != "replied" or (error and cut_short):
            self._quotas.give_back(state.chat, left, failed=error is not None)
        if error and not isinstance(error, SendError):
            unanswered = cut_short and any(trigger.addressed for trigger in triggers)
            await failures.report(core, state, error, tell_chat=unanswered)
        return turn

    async def judge(
        self, state: ChatState, doubts: list[Trigger], *, joining: bool
    ) -> Action | None:
        """None when it failed. If it was cancelled, the doubts that still stand are put back."""
        trace = self._begin(state, "judge", doubts[-1].line.verdict.partition(JUDGED)[0], doubts)
        judging = judge(self._core, state, trace, doubts, joining=joining)
        action, _ = await self._supervise(state, trace, judging)
        if action:
            trace.add("note", f"判断：{VERDICTS[action]}")
            trace.run.outcome = "judged"
        for doubt in doubts:
            reason = doubt.line.verdict.partition(JUDGED)[0]
            doubt.line.verdict = f"{reason}{JUDGED}{VERDICTS.get(action or '', '没有结果')}"
        self._end(state, trace, doubts)
        if trace.run.outcome != "cancelled":
            return action
        if state.forgotten or state.asked:
            left = [doubt for doubt in doubts if doubt.line.id not in state.forgotten]
            state.doubts[:0] = self._restarted(state, trace, left) if state.forgotten else left
        return "no_reply"

    def _restarted(self, state: ChatState, trace: Trace, left: list[Trigger]) -> list[Trigger]:
        """Those who recalled what the task had seen pay for its restart."""
        recalls = [state.recalls[line] for line in state.forgotten if line in state.recalls]
        for recaller in {sender.id: sender for _, sender in recalls}.values():
            if left:
                self._quotas.charge(state.chat, recaller)
            if not state.may_tell(f"recall {recaller.id}", RECALLING_SECONDS):
                state.unheeded[recaller.id] = time.time() + RECALLING_SECONDS
        calls = sum(event["kind"] == "request" for event in trace.run.events)
        restarts = restarts_of(left).after(calls, (author for author, _ in recalls))
        return [trigger._replace(restarts=restarts) for trigger in left]

    async def _act(self, state: ChatState, trace: Trace, triggers: list[Trigger]) -> None:
        core = self._core
        # Runs begin one by one, so in a burst the first requests leave before the last are built.
        async with self._turnstile:
            await asyncio.sleep(0)
        if not (transport := core.accounts.transport(state.chat)):
            raise SendFailedError(NO_CONNECTION)
        turn = state.turn = begin_turn(core, state, transport, trace, [*triggers])
        async with asyncio.timeout(turn.settings.run_timeout):
            await prepare(core.hooks, core.hooks.prompt, turn)
            await act(core, turn)
        if trace.run.outcome not in ("running", "replied"):
            return
        saves = [save for hook in core.hooks.finished if (save := await hook(turn))]
        turn.finished = True
        try:
            if saves:
                await core.store.database.write(partial(_commit, saves))
        except StoreError as error:
            trace.add("error", f"这一轮的改动没有保存：{error}")

    async def _supervise(
        self, state: ChatState, trace: Trace, work: Coroutine[Any, Any, T]
    ) -> tuple[T | None, BaseException | None]:
        task = state.task = asyncio.create_task(work)
        try:
            await asyncio.wait([task])
        finally:
            state.task = None
            task.cancel()
        run = trace.run
        if task.cancelled():
            run.outcome = "cancelled" if run.outcome == "running" else run.outcome
            return None, None
        if not (error := task.exception()):
            return task.result(), None
        if not isinstance(error, UserError | SendError | TimeoutError):
            log.error("%s 的一次运行出错", state.chat, exc_info=error)
        if not isinstance(error, SendError):
            trace.add("error", "失败", text=failures.cause_of(self._core, error))
        run.outcome = "failed" if run.outcome == "running" else run.outcome
        return None, error

    def _begin(
        self,
        state: ChatState,
        kind: Literal["reply", "judge"],
        reason: str,
        triggers: Sequence[Trigger],
    ) -> Trace:
        now, state.forgotten, state.recalls = time.time(), set(), {}
        run = Run(self._core.store.new_id(), state.chat, now, kind, reason, since=now)
        run.triggers = [trigger.line.id for trigger in triggers]
        trace = state.trace = Trace(run, self._watchers)
        if errand := state.errand:
            errand.run = run
            trace.saw(errand.sources)
            trace.add("note", "缘由", text=errand.brief)
        return trace

    def _end(self, state: ChatState, trace: Trace, triggers: Sequence[Trigger]) -> None:
        run, store, state.trace = trace.run, self._core.store, None
        run.seconds = max(0, time.time() - run.time)
        run.triggers = [trigger.line.id for trigger in triggers]
        run.outcome = "silent" if run.outcome == "running" else run.outcome
        if state.forgotten:
            blank(run.events)
        for trigger in triggers:
            trigger.line.run_id = run.id
            store.lines.amend(trigger.line)
        store.runs.add(run)


def _commit(saves: Sequence[Save], connection: Connection) -> None:
    with ExitStack() as other_files:
        for save in saves:
            save(connection, other_files)
        connection.exec_driver_sql("COMMIT")
