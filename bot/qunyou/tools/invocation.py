"""One checked call, and the result that the model reads whatever happens."""

import asyncio
import inspect
import json
import logging
import math
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from qunyou.chat.outgoing import SendError
from qunyou.chat.types import UserError
from qunyou.llm.types import ModelError
from qunyou.tools.plugin import Context, Effect, Function
from qunyou.tools.plugin_loop import OnBotsLoop, Timed
from qunyou.tools.threads import in_thread

log = logging.getLogger(__name__)
MAX_RESULT_CHARS = 12_000
GRACE_SECONDS = 0.1


@dataclass(frozen=True)
class Result:
    text: str
    failed: bool = False
    error: BaseException | None = None
    """What was raised, for a caller that must react to it."""


@dataclass(frozen=True)
class Invocation:
    function: Function
    arguments: dict[str, Any]
    """As the model gave them: plain JSON."""
    keywords: dict[str, Any]
    deadline: float
    line: int | None = None
    """The line of the prompt whose sender the call acts for, if the model named one."""
    timed: Timed = field(default_factory=Timed, compare=False)
    """How long other people's code held up the bot's own event loop."""

    @property
    def name(self) -> str:
        return self.function.name

    @property
    def plugin(self) -> str:
        """Empty for a function that belongs to no plugin."""
        return self.function.plugin

    @property
    def effect(self) -> Effect:
        return self.function.effect

    async def run(self, ctx: Context) -> Result:
        """Raises only when the run itself is cancelled."""
        limit = asyncio.timeout(self.deadline if math.isfinite(self.deadline) else None)
        try:
            async with limit:
                return Result(_fit(_as_text(await self._call(ctx))))
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            task = asyncio.current_task()
            if isinstance(error, asyncio.CancelledError) and task and task.cancelling():
                raise
            late = f"功能 {self.name} 超时：{self.deadline:g} 秒内没有结果"
            return Result(late if limit.expired() else _fit(self._explain(error)), True, error)

    async def _call(self, ctx: Context) -> Any:
        function = self.function
        given = OnBotsLoop(ctx, asyncio.get_running_loop()) if function.loop else ctx
        context = [given] if function.signature.takes_context else []
        call = partial(function.handler, *context, **self.keywords)
        if inspect.iscoroutinefunction(function.handler):
            value = call()
        elif not inspect.isawaitable(value := await in_thread(call, self.deadline)):
            return value
        if function.loop:
            return await function.loop.run(value, self.deadline + GRACE_SECONDS)
        return await (value if function.built_in else self.timed.run(value))

    def _explain(self, error: BaseException) -> str:
        """An unexpected error's words may hold a key or a path, so only the log gets them."""
        if isinstance(error, ModelError):
            return f"功能 {self.name} 出错：模型暂时用不了"
        if isinstance(error, UserError | SendError):
            return str(error)
        if type(error) is ValueError:
            return f"功能 {self.name} 出错：{error}"
        log.error("功能 %s 出错", self.name, exc_info=error)
        return f"功能 {self.name} 出错：{type(error).__name__}"


def _as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or "完成"
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)


def _fit(text: str) -> str:
    if (excess := len(text) - MAX_RESULT_CHARS) > 0:
        text = f"{text[:MAX_RESULT_CHARS]}\n（结果太长，后面的 {excess} 字已截断）"
    return text.encode(errors="replace").decode()
