"""What a feature declares, and what the bot offers it. None of this is public."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Generic, cast

from typing_extensions import TypeVar

from qunyou.agent.hooks import Approver, Guard, Notice, Save, TurnHook
from qunyou.agent.importing import Importer, Report, Upload, import_upload
from qunyou.config.current import Config
from qunyou.config.settings import Settings

if TYPE_CHECKING:
    from sqlalchemy import Connection, MetaData

    from qunyou.agent.accounts import Link
    from qunyou.agent.belongings import Mover
    from qunyou.agent.commands import Command, Plugins
    from qunyou.agent.gate import Heard
    from qunyou.agent.runtime import Runtime
    from qunyou.agent.trash import Trash
    from qunyou.agent.turn import Turn
    from qunyou.chat.outgoing import Said
    from qunyou.chat.types import Chat, Line, Sender
    from qunyou.config.section import Section
    from qunyou.store.lines import Reason
    from qunyou.tools.plugin import FunctionPlugin

S = TypeVar("S", bound=Settings, default=Settings, covariant=True)
T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Feature(Generic[T]):
    name: str
    setup: Callable[[Host[Any]], T]
    """Registers its hooks, and returns its service: all that its pages and commands get."""
    settings: type[Settings] | None = None
    rules: type[Section] | None = None
    """Those of its settings that one chat may override."""
    tables: MetaData | None = None
    pages: tuple[str, ...] = ()
    """Modules with a `router`, named so that they load only with the WebUI."""
    cli: str = ""
    """A module with `register(app, run)`, which adds to the command line."""
    needs: tuple[Feature[Any], ...] = ()


class Host(Generic[S]):
    """The bot as one feature sees it. `S` is that feature's settings."""

    def __init__(self, feature: Feature[Any], runtime: Runtime) -> None:
        self._feature, self._runtime, self._hooks = feature, runtime, runtime.hooks
        self._guard = Guard(feature.name, runtime.alerts)
        self.config = cast(Config[S], runtime.config)
        self.store, self.models, self.http = runtime.store, runtime.models, runtime.http
        self.alerts, self.jobs = runtime.alerts, runtime.jobs
        self.accounts, self.outbox = runtime.accounts, runtime.outbox
        self.silence, self.personas, self.tools = runtime.silence, runtime.personas, runtime.tools
        self.interrupt, self.preview = runtime.agent.interrupt, runtime.agent.preview
        self.between_runs, self.reset = runtime.agent.between_runs, runtime.agent.reset
        self.open_another, self.one_off = runtime.open_another, runtime.one_off
        self.router, self.quotas = runtime.router, runtime.agent.quotas
        self.trash, self.run_errand = runtime.hooks.trash, runtime.agent.run_errand
        self.takers = runtime.hooks.takers

    def service(self, feature: Feature[T]) -> T:
        """That of a feature which this one `needs`."""
        if feature not in self._feature.needs:
            raise LookupError(f"{self._feature.name} does not declare that it needs {feature.name}")
        return self._runtime.service(feature)

    def settings_of(self, turn: Turn) -> S:
        """The snapshot that the run began with."""
        return cast(S, turn.settings)

    async def import_upload(self, upload: Upload) -> Report:
        """Through whichever feature recognises it."""
        return await import_upload(self._hooks.importers, upload)

    def functions(self, plugin: FunctionPlugin) -> None:
        self.tools.add(plugin)

    def command(self, command: Command) -> None:
        run = self._guard.awaited("执行命令", command.run, answered=True)
        self._runtime.router.commands[command.name] = replace(command, run=run)

    def every(self, seconds: float, work: Callable[[], Awaitable[object]]) -> None:
        """Repeated while the bot is serving."""
        self.jobs.every(seconds, self._guard.awaited("后台工作", work, answered=True))

    def on_heard(self, hook: Callable[[Heard, Sender], None]) -> None:
        """Any message, even a command or one that is not to be stored. It must be cheap."""
        self._hooks.heard.append(self._guard.plain("收到消息", hook))

    def on_line(self, hook: Callable[[Line], None]) -> None:
        """A member's visible line was heard. It is called for every line, so it must be cheap."""
        self._hooks.line.append(self._guard.plain("收到消息", hook))

    def on_notice(self, hook: Callable[[Notice], Awaitable[None]]) -> None:
        self._hooks.notice.append(self._guard.awaited("收到通知", hook))

    def on_link(self, hook: Callable[[Link], None]) -> None:
        """An account connected, or its trouble changed."""
        self.accounts.listeners.append(self._guard.plain("连接变化", hook))

    def on_stored(self, hook: Callable[[Connection, Sequence[Line]], None]) -> None:
        """Visible lines were inserted in this transaction, on the writer's thread."""
        self.store.lines.on_insert.append(self._guard.writing("保存消息", hook))

    def on_reworded(self, hook: Callable[[Connection, Line, Line], None]) -> None:
        """A visible line, old and new, had its text changed in this transaction."""
        self.store.lines.on_reword.append(self._guard.writing("保存消息", hook))

    def on_forget(self, hook: Callable[[Connection, Sequence[Line], Reason], None]) -> None:
        """Lines are about to be deleted or hidden in this transaction, on the writer's thread."""
        self.store.lines.on_remove.append(self._guard.writing("删除相关记录", hook))

    def on_turn(self, hook: TurnHook) -> None:
        """Before `on_prompt` and `on_follow_up`, which read the lines: complete their text."""
        self._hooks.turn.append(self._guard.awaited("准备提示词", hook))

    def on_prompt(self, hook: TurnHook) -> None:
        """A run is about to ask the model: add to `turn.scene`. These run side by side."""
        self._hooks.prompt.append(self._guard.awaited("准备提示词", hook))

    def on_follow_up(self, hook: TurnHook) -> None:
        """An asker went on during the run, and `turn.triggers` has grown."""
        self._hooks.follow_up.append(self._guard.awaited("准备提示词", hook))

    def on_request(self, hook: TurnHook) -> None:
        """The scene is complete, and is about to become a request. It may still be rewritten."""
        self._hooks.request.append(self._guard.awaited("准备提示词", hook))

    def on_reply(self, hook: Callable[[Turn, str], Awaitable[str]]) -> None:
        """Rewrite what the model wants to say, before it is checked, split and sent."""
        self._hooks.reply.append(self._guard.awaited("改写回复", hook))

    def on_display(self, hook: Callable[[Turn, str], Awaitable[str]]) -> None:
        """After `on_reply`: rewrite it for the chat alone. The model's history keeps it."""
        self._hooks.display.append(self._guard.awaited("改写回复", hook))

    def on_finished(
        self, hook: Callable[[Turn], Awaitable[Save | None]], drafting: Sequence[str] = ()
    ) -> None:
        """A run succeeded: return what saves its draft. All such saves are one transaction.

        `drafting` names the functions that write only to that draft.
        """

        async def finish(turn: Turn) -> Save | None:
            save = await hook(turn)
            return save and self._guard.writing("结束回答", save)

        self._hooks.finished.append(self._guard.awaited("结束回答", finish))
        self._hooks.drafting.update(drafting)

    def on_reset(self, hook: Callable[[Chat], Awaitable[Said | None]]) -> None:
        """A chat's context was reset. Text that is returned is said there."""
        self._hooks.reset.append(self._guard.awaited("重置会话", hook, answered=True))

    def on_wipe(self, hook: Callable[[Chat], Awaitable[None]]) -> None:
        """试聊 was cleared. Its lines and `store.values` are gone; delete all else kept for it."""
        self._hooks.wipe.append(self._guard.awaited("清空试聊", hook, answered=True))

    def on_reload(self, hook: Callable[[], Awaitable[list[str]]]) -> None:
        """At the start too. Say what changed; on `UserError` the old state must stay."""
        self._hooks.reload.append(self._guard.awaited("重载", hook, answered=True))

    def on_switch(self, hook: Callable[[str], Awaitable[None]]) -> None:
        """The owner turned the named function plugin on or off."""
        self._hooks.switch.append(self._guard.awaited("切换开关", hook))

    def on_close(self, hook: Callable[[], Awaitable[None]]) -> None:
        self._hooks.close.append(self._guard.awaited("退出", hook))

    def importer(
        self, recognise: Callable[[Upload], bool], load: Callable[[Upload], Awaitable[Report]]
    ) -> None:
        """The first feature to recognise a file loads it."""
        self._hooks.importers.append(Importer(recognise, load))

    def take_over(self, kind: type[T], take: Callable[[T, bool], Awaitable[bool]]) -> None:
        """Items of that kind, which an owner brings from another bot, come here. See `Taker`."""
        self._hooks.takers[kind] = take

    def choices(self, key: str, options: Callable[[Chat], dict[str, str]]) -> None:
        """Offer a chat's setting as a list of {value: label} on its page."""
        self._hooks.choices[key] = options

    def leave_unrecorded(self, test: Callable[[Chat, str], bool]) -> None:
        """Where it holds for a member, only their calls to the bot are stored."""
        self._hooks.unrecorded.append(self._guard.plain("收到消息", test))

    def find_words_with(self, find: Callable[[Line], Awaitable[str] | None]) -> None:
        """For an attachment that calls nobody. If words are promised, the gate waits for them."""
        self._hooks.find_words = self._guard.plain("收到消息", find)

    def start_history_with(self, position: Callable[[Chat], float | None]) -> None:
        """History is cut at the position that it gives, unless too much or little is left."""
        self._hooks.history_start = self._guard.plain("准备提示词", position)

    def keep_copies_with(self, trash: Trash) -> None:
        """The features after this one get it as `trash`."""
        self._hooks.trash = trash

    def run_plugins_with(self, plugins: Plugins) -> None:
        self._hooks.plugins = plugins

    def move_in_with(self, mover: Mover) -> None:
        self._hooks.mover = mover

    def approve_with(self, approver: Approver) -> None:
        self._hooks.approver = approver
