"""One run, or one call to the judge, from its start to its saved trace."""

import asyncio
import logging
import time
from collections.abc import Coroutine, Sequence
from typing import Any, Literal, TypeVar

from qunyou.agent import failures
from qunyou.agent.judge import Action, judge
from qunyou.agent.loop import act
from qunyou.agent.parts import Parts
from qunyou.agent.room import Room
from qunyou.agent.staging import prepare, stage
from qunyou.agent.trace import Trace, Watcher
from qunyou.agent.turn import Trigger, Turn
from qunyou.chat.errors import UserError
from qunyou.chat.outgoing import SendError, SendFailedError
from qunyou.llm.types import ModelError
from qunyou.store.runs import Run, blank

log = logging.getLogger(__name__)
T = TypeVar("T")

JUDGED = "，判断："
VERDICTS = {"continue": "该说话", "wait": "再等等", "no_reply": "不用说话"}


class Runner:
    """Each runs as a task of its own, so that it can be cancelled and can fail alone."""

    def __init__(self, parts: Parts, watchers: Sequence[Watcher]) -> None:
        self._parts = parts
        self._watchers = watchers
        self._turnstile = asyncio.Lock()

    async def answer(self, room: Room, triggers: list[Trigger], reason: str) -> Turn | None:
        """Run the loop. Triggers that deserve another try are put back in the room."""
        parts, trace = self._parts, self._begin(room, "reply", reason, triggers)
        _, error = await self._supervise(room, trace, self._act(room, trace, triggers))
        turn, room.turn = room.turn, None
        self._end(room, trace, turn.triggers if turn else triggers)
        if not error:
            parts.alerts.clear(failures.ALERT)
        retry = trace.run.outcome == "cancelled" and bool(room.forgotten)
        gone = set(room.forgotten)
        if turn and isinstance(error, ModelError) and error.kind == "refused":
            gone |= await failures.hide_refused(parts, turn)
            retry = bool(gone)
        left = [t for t in (turn.triggers if turn else triggers) if t.line.id not in gone]
        if retry and left and not (turn and (turn.said or turn.wrote)):
            room.asked, room.asked_due = [t._replace(counted=True) for t in left] + room.asked, 0
        elif error and not isinstance(error, SendError):
            cut_short = isinstance(error, ModelError | TimeoutError) or not (turn and turn.said)
            unanswered = cut_short and any(trigger.addressed for trigger in triggers)
            await failures.report(parts, room, error, tell_chat=unanswered)
        return turn

    async def judge(self, room: Room, doubts: list[Trigger], *, joining: bool) -> Action | None:
        """None when it failed. If it was cancelled, the doubts that still stand are put back."""
        trace = self._begin(room, "judge", doubts[-1].line.verdict.partition(JUDGED)[0], doubts)
        judging = judge(self._parts, room, trace, doubts, joining=joining)
        action, _ = await self._supervise(room, trace, judging)
        if action:
            trace.add("note", f"判断：{VERDICTS[action]}")
            trace.run.outcome = "judged"
        for doubt in doubts:
            reason = doubt.line.verdict.partition(JUDGED)[0]
            doubt.line.verdict = f"{reason}{JUDGED}{VERDICTS.get(action or '', '没有结果')}"
        self._end(room, trace, doubts)
        if trace.run.outcome != "cancelled":
            return action
        if room.forgotten or room.asked:
            room.doubts[:0] = [d for d in doubts if d.line.id not in room.forgotten]
        return "no_reply"

    async def _act(self, room: Room, trace: Trace, triggers: list[Trigger]) -> None:
        parts = self._parts
        # Runs begin one by one, so in a burst the first requests leave before the last are built.
        async with self._turnstile:
            await asyncio.sleep(0)
        if not (transport := parts.accounts.transport(room.chat)):
            raise SendFailedError("QQ 没有连接")
        turn = room.turn = stage(parts, room, transport, trace, [*triggers])
        async with asyncio.timeout(turn.settings.run_timeout):
            await prepare(turn, parts.hooks.prepare)
            await act(parts, turn)
        if trace.run.outcome in ("running", "replied"):
            for hook in parts.hooks.finished:
                await hook(turn)

    async def _supervise(
        self, room: Room, trace: Trace, work: Coroutine[Any, Any, T]
    ) -> tuple[T | None, BaseException | None]:
        task = room.task = asyncio.create_task(work)
        try:
            await asyncio.wait([task])
        finally:
            room.task = None
            task.cancel()
        run = trace.run
        if task.cancelled():
            run.outcome = "cancelled" if run.outcome == "running" else run.outcome
            return None, None
        if not (error := task.exception()):
            return task.result(), None
        if not isinstance(error, UserError | SendError | TimeoutError):
            log.error("%s 的一次运行出错", room.chat, exc_info=error)
        if not isinstance(error, SendError):
            trace.add("error", "失败", text=failures.cause_of(self._parts, error))
        run.outcome = "failed" if run.outcome == "running" else run.outcome
        return None, error

    def _begin(
        self, room: Room, kind: Literal["reply", "judge"], reason: str, triggers: Sequence[Trigger]
    ) -> Trace:
        now, room.forgotten = time.time(), set()
        run = Run(self._parts.store.new_id(), room.chat, now, kind, reason, since=now)
        run.triggers = [trigger.line.id for trigger in triggers]
        trace = room.trace = Trace(run, self._watchers)
        return trace

    def _end(self, room: Room, trace: Trace, triggers: Sequence[Trigger]) -> None:
        run, store, room.trace = trace.run, self._parts.store, None
        run.seconds = max(0, time.time() - run.time)
        run.triggers = [trigger.line.id for trigger in triggers]
        run.outcome = "silent" if run.outcome == "running" else run.outcome
        if room.forgotten:
            blank(run.events)
        for trigger in triggers:
            trigger.line.run_id = run.id
            store.lines.amend(trigger.line)
        store.runs.add(run)
