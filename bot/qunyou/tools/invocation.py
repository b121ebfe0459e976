"""One checked call, and the result that the model reads whatever happens."""

import asyncio
import inspect
import json
import logging
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from qunyou.chat.alerts import Alerts
from qunyou.chat.outgoing import SendError
from qunyou.chat.types import UserError
from qunyou.llm.types import ModelError
from qunyou.tools.context import Context
from qunyou.tools.plugin import Effect, Function
from qunyou.tools.plugin_loop import OnBotsLoop, Timed
from qunyou.tools.threads import in_thread

log = logging.getLogger(__name__)
MAX_RESULT_CHARS = 12_000
GRACE_SECONDS = 0.1
BLOCKING_SECONDS = 0.25


class OverdueError(Exception):
    """The call was stopped at its deadline."""


class ExitedError(Exception):
    """It raised what would have ended its caller too. The message is that exception's name."""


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
        try:
            return Result(_fit(_as_text(await self.value(ctx))))
        except Exception as error:  # noqa: BLE001
            return Result(_fit(self._explain(error)), True, error)

    async def value(self, ctx: Context) -> Any:
        """What the function returns. Whatever else ends it is raised as an `Exception`."""
        limit = asyncio.timeout(self.deadline if math.isfinite(self.deadline) else None)
        try:
            async with limit:
                return await self._call(ctx)
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            task = asyncio.current_task()
            if isinstance(error, asyncio.CancelledError) and task and task.cancelling():
                raise
            if limit.expired():
                raise OverdueError(f"超时：{self.deadline:g} 秒内没有结果") from error
            if not isinstance(error, Exception):
                raise ExitedError(type(error).__name__) from error
            raise

    def report_blocking(self, alerts: Alerts, lasts: Callable[[], bool]) -> None:
        key, seconds = f"blocking:{self.name}", self.timed.longest
        if seconds <= BLOCKING_SECONDS:
            return alerts.clear(key)
        return alerts.report(
            key,
            f"插件 {self.plugin} 的功能 {self.name} 让所有会话卡了 {seconds:.1f} 秒："
            "它在 async def 里做了阻塞的事。请作者改用普通的 def，或者先关掉它",
            lasts=lasts,
        )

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
        if isinstance(error, OverdueError):
            return f"功能 {self.name} {error}"
        if isinstance(error, ModelError):
            return f"功能 {self.name} 出错：模型暂时用不了"
        if isinstance(error, UserError | SendError):
            return str(error)
        if type(error) is ValueError:
            return f"功能 {self.name} 出错：{error}"
        log.error("功能 %s 出错", self.name, exc_info=error)
        kind = error if isinstance(error, ExitedError) else type(error).__name__
        return f"功能 {self.name} 出错：{kind}"


def _as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or "完成"
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)


def _fit(text: str) -> str:
    if (excess := len(text) - MAX_RESULT_CHARS) > 0:
        text = f"{text[:MAX_RESULT_CHARS]}\n（结果太长，后面的 {excess} 字已截断）"
    return text.encode(errors="replace").decode()
