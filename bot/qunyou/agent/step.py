"""One step's calls: checked, run, and answered."""

import asyncio
import itertools
import json

from qunyou.agent.context import RunContext
from qunyou.agent.core import Core
from qunyou.agent.turn import Trigger, Turn
from qunyou.chat.outgoing import SendError
from qunyou.chat.types import UserError
from qunyou.llm.types import Answer, Call, ModelError
from qunyou.prompt.transcript import as_data
from qunyou.tools.invocation import Invocation, Result

MAX_CALLS = 8


class Step:
    def __init__(self, core: Core, turn: Turn, answer: Answer) -> None:
        self._core = core
        self._turn = turn
        self._answer = answer
        self._effects = [self._effect(call) for call in answer.calls]
        self._failed = False
        self._spoken: list[tuple[str, object]] = []

    @property
    def speaks(self) -> bool:
        return "speak" in self._effects

    @property
    def is_last(self) -> bool:
        """It spoke, looked nothing up, and left nothing to put right."""
        return self.speaks and not ("read" in self._effects or self._failed or self._turn.more)

    async def run(self) -> None:
        """Neighbouring lookups run side by side; everything else in the order given."""
        self._turn.more = False
        calls, texts = self._answer.calls, []
        planned = zip(calls[:MAX_CALLS], self._effects, strict=False)
        for effect, group in itertools.groupby(planned, key=lambda pair: pair[1]):
            if effect == "read":
                texts += await asyncio.gather(*(self._call(call) for call, _ in group))
            else:
                texts += [await self._call(call) for call, _ in group]
        texts += [f"没有执行：一步最多调用 {MAX_CALLS} 个功能"] * len(calls[MAX_CALLS:])
        self._turn.owes |= "read" in self._effects
        results = [
            {"role": "tool", "tool_call_id": call.id, "content": text}
            for call, text in zip(calls, texts, strict=True)
        ]
        if self._answer.message:
            self._turn.steps.append([self._answer.message, *results])

    async def _call(self, call: Call) -> str:
        """The switches are checked again here: an earlier call may have taken long."""
        turn, name, arguments = self._turn, call.name, call.arguments
        try:
            invocation = self._resolve(call)
            name, arguments = invocation.name, invocation.arguments
            context = RunContext(self._core, turn, self._asker(invocation), invocation.plugin)
        except UserError as error:
            result = Result(str(error), failed=True)
            name = name if name in self._core.tools.catalog.functions else "未知的功能"
        else:
            if invocation.effect == "speak":
                if (name, arguments) in self._spoken:
                    return "和这一步里前面的调用相同，没有再发"
                self._spoken.append((name, arguments))
            result = await self._run(invocation, context)
            self._report(invocation, result)
            if invocation.effect != "speak":
                turn.results.append(f"{name}：{as_data(result.text)}")
        given = json.dumps(arguments, ensure_ascii=False)
        label = f"{name}（失败）" if result.failed else name
        turn.trace.add("call", label, text=f"{given}\n→ {result.text}")
        if isinstance(result.error, ModelError) and name in ("reply", "send_message"):
            raise result.error
        turn.stopped |= isinstance(result.error, SendError)
        self._failed |= result.failed
        return result.text

    async def _run(self, invocation: Invocation, context: RunContext) -> Result:
        """A lasting write counts from its start, because the run may be cancelled during it."""
        turn, deed = self._turn, (invocation.name, context.sender.id)
        if invocation.effect != "write" or invocation.name in self._core.hooks.drafting:
            return await invocation.run(context)
        if any(deed in deeds.written for deeds in turn.earlier):
            return Result("被打断之前已经执行过，这次没有再执行")
        turn.deeds.written.append(deed)
        result = await invocation.run(context)
        if isinstance(result.error, UserError):
            turn.deeds.written.pop()
        return result

    def _report(self, invocation: Invocation, result: Result) -> None:
        core, scope = self._core, self._turn.scope
        invocation.report_blocking(
            core.alerts, lambda: core.tools.availability(scope).plugin_on_here(invocation.plugin)
        )
        if result.error and core.hooks.plugins:
            core.hooks.plugins.failed(invocation.function, scope.chat, result.error)

    def _resolve(self, call: Call) -> Invocation:
        if call.problem:
            raise UserError(f"没有执行：{call.problem}")
        turn = self._turn
        return self._core.tools.resolve(turn.scope, call.name, call.arguments, turn.access)

    def _effect(self, call: Call) -> str:
        try:
            return self._resolve(call).effect
        except UserError:
            return ""

    def _asker(self, invocation: Invocation) -> Trigger | None:
        """The model names a line; who stands behind it is never the model's to say."""
        triggers, line = self._turn.triggers, self._turn.line(invocation.line)
        if named := next((t for t in triggers if line and t.line.id == line.id), None):
            return named
        several = len({trigger.sender.id for trigger in triggers}) > 1
        if several and invocation.effect == "write":
            raise UserError("有几个人在问。请加上参数 line=编号，指明是替哪一条消息调用")
        return triggers[-1] if triggers else None
