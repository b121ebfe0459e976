"""One call of a command, an event handler or a schedule. It is the `ctx` that the plugin gets."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any

from qunyou.agent.bubbles import pages
from qunyou.agent.outbox import WithheldError
from qunyou.agent.trace import Trace
from qunyou.chat.outgoing import (
    Forward,
    Part,
    SendError,
    SendFailedError,
    SendUnconfirmedError,
    Text,
    as_text,
)
from qunyou.chat.types import Access, Chat, Line, Sender, UserError
from qunyou.llm.types import ModelError
from qunyou.store.runs import Run
from qunyou.tools.context import Storage
from qunyou.tools.invocation import Invocation, OverdueError
from qunyou.tools.plugin import Handler

if TYPE_CHECKING:
    from qunyou.features.plugins.plugins import Plugins

FAILED = "这个命令出错了，主人可以在功能插件页看到原因"
OVERDUE = "这个命令超时了"
NO_MODEL = "模型暂时用不了"
WITHHELD = "命令已执行，但结果含有屏蔽词，不能发在这里"


@dataclass(eq=False)
class Call:
    _plugins: Plugins
    _handler: Handler
    chat: Chat
    sender: Sender
    text: str = ""
    _line: Line | None = None
    _addressed: bool = False
    """The sender turned to the bot, so their quota pays for what the model is asked."""
    _said: list[str] = field(default_factory=list)
    _asked: bool = False
    _ended: bool = False

    @property
    def storage(self) -> Storage:
        return self._plugins.bot.store.values(self.chat, f"plugin:{self._plugin}")

    @property
    def settings(self) -> Any:
        return self._plugins.settings_of(self._plugin)

    async def send(self, text: object = "", *more: object) -> None:
        parts = self._plugins.compose(self.chat, self.sender, [text, *more])
        if not (said := as_text(parts)).strip():
            return
        self._check_switches()
        most = self._plugins.bot.config.settings.max_sends_per_run
        if len(self._said) >= most:
            raise SendFailedError(f"一次最多发 {most} 条消息")
        if reason := self._why_quiet():
            raise SendFailedError(f"没有发出：{reason}")
        self._plugins.bot.outbox.check("\n".join([*self._said, said]), self.chat)
        self._said.append(said)
        await self._deliver(parts)

    async def ask(self, prompt: str) -> str:
        self._check_switches()
        counted, self._asked = self._is_command and not self._asked, True
        payer = self.sender if self._addressed else None
        answer = await self._plugins.ask(self._plugin, self.chat, payer, prompt, counted=counted)
        self._trace.answer(replace(answer, text=""))  # Forgetting cannot reach an unsaved trace.
        return answer.text

    async def run(self, keywords: dict[str, Any] | UserError) -> None:
        """A `UserError` in place of the arguments is said instead."""
        plugins, function = self._plugins, self._handler.function
        bot = plugins.bot
        if self._handler not in plugins.index.handlers or self._obstacle():
            return  # Since it began to wait.
        try:
            if isinstance(keywords, UserError):
                raise keywords
            invocation = Invocation(function, {}, keywords, bot.config.settings.function_timeout)
            try:
                value = await invocation.value(self)
            finally:
                if not function.built_in:
                    invocation.report_blocking(bot.alerts, lambda: plugins.runs(self._handler))
            await self.send(value)
        except Exception as error:  # noqa: BLE001
            await self._fail(error)
        finally:
            self._ended = True
            self._save_trace()

    @property
    def _plugin(self) -> str:
        return self._handler.function.plugin

    @property
    def _is_command(self) -> bool:
        return self._handler.trigger == "command"

    @cached_property
    def _trace(self) -> Trace:
        """Its id ties the answers to their line, so that they are forgotten with its author."""
        store, line = self._plugins.bot.store, self._line
        reason = f"插件 {self._plugin} 的 {self._handler.function.name}"
        run = Run(store.new_id(), self.chat, time.time(), "reply", reason, "silent")
        run.since, run.triggers = run.time, [line.id] if line else []
        if line and not line.run_id:
            line.run_id = run.id
            store.lines.amend(line)
        return Trace(run)

    def _save_trace(self) -> None:
        if self._is_command or "_trace" in vars(self):
            run = self._trace.run
            run.seconds = time.time() - run.time
            self._plugins.bot.store.runs.add(run)

    def _obstacle(self) -> str:
        bot = self._plugins.bot
        if self._plugin and self._plugin not in self._plugins.index.plugins:
            return "插件已移除"
        if not self._plugins.runs(self._handler, self.chat):
            return "插件已关闭"
        if bot.silence.mutes.holds(self.chat, "block", self.sender.id):
            return "这个人被管理员拉黑了"
        return bot.silence.unheard(self.chat)

    def _check_switches(self) -> None:
        """A task that the call left behind may still hold this context."""
        replaced = self._ended and self._handler not in self._plugins.index.handlers
        if reason := "插件已经重载" if replaced else self._obstacle():
            raise SendFailedError(reason)

    def _why_quiet(self) -> str:
        """Nobody asked for what an event handler says, so it gives way where others would wait."""
        bot, chat = self._plugins.bot, self.chat
        settings = bot.config.settings.of(chat)
        if self._handler.trigger in ("command", "schedule") or chat.is_simulated:
            return ""
        if not self._addressed and settings.is_quiet(datetime.now(settings.zone)):
            return "现在是安静时段"
        if bot.outbox.is_full(chat):
            return "这一分钟说得太多了"
        if not self._line or self.sender.access == Access.OWNER:
            return ""
        return self._plugins.loop_guard.admit(self._line, settings.limits)

    async def _deliver(self, parts: list[Part]) -> None:
        """Long text goes as one forwarded message where the platform takes it, else in pages."""
        plain = all(isinstance(part, Text) for part in parts)
        paged = pages(as_text(parts)) if plain else []
        transport = self._plugins.bot.accounts.transport(self.chat)
        if len(paged) > 1 and transport and transport.onebot:
            with suppress(SendFailedError):
                return await self._post([Forward(tuple(paged))])
        messages: list[list[Part]] = [[Text(page)] for page in paged]
        for message in messages or [parts]:
            await self._post(message)
        return None

    async def _post(self, message: Sequence[Part]) -> None:
        trace = self._trace
        run_id = (self._line and self._line.run_id) or trace.run.id
        try:
            line = await self._plugins.bot.outbox.send(self.chat, message, run_id, opens=False)
        except SendUnconfirmedError as error:
            trace.add("sent", f"未确认送达：{error}")
        else:
            trace.add("sent", "已发送", lines=[line.id])
        trace.run.outcome = "replied"

    async def _fail(self, error: Exception) -> None:
        """Whoever typed a command is told. An unexpected error's words may hold a key."""
        plugins = self._plugins
        refusal = is_refusal(error)
        if not (refusal and self._is_command):
            plugins.faults.report(self._handler.function, self.chat, error)
        if not self._is_command:
            return
        if refusal:
            answer = plugins.scrub(self._plugin, str(error))
        else:
            self._trace.add("error", f"{type(error).__name__}，详见功能插件页")
            answer = _explain(error)
        with suppress(SendError, UserError):
            try:
                await self.send(answer)
            except WithheldError:
                await self.send(WITHHELD)
        if not refusal:
            self._trace.run.outcome = "withheld" if isinstance(error, WithheldError) else "failed"


def is_refusal(error: BaseException) -> bool:
    """Words that are meant for whoever asked."""
    meant = isinstance(error, UserError) or type(error) is ValueError
    return meant and not isinstance(error, ModelError)


def _explain(error: Exception) -> str:
    if isinstance(error, SendError):
        return WITHHELD if isinstance(error, WithheldError) else ""
    if isinstance(error, ModelError):
        return "今天的额度用完了" if error.kind == "cap" else NO_MODEL
    return OVERDUE if isinstance(error, OverdueError) else FAILED
