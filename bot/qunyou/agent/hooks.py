"""Where features enter a message's way, and the guard that keeps their faults to themselves."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, NamedTuple, ParamSpec, Protocol, TypeVar

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from qunyou.agent.belongings import Mover, Taker
from qunyou.agent.commands import Plugins
from qunyou.agent.gate import Heard
from qunyou.agent.importing import Importer
from qunyou.agent.trash import Trash
from qunyou.agent.turn import Turn
from qunyou.chat.alerts import Alerts
from qunyou.chat.outgoing import Said, SendError
from qunyou.chat.types import Chat, Line, Sender, UserError
from qunyou.store.database import StoreError, explain

log = logging.getLogger(__name__)
P = ParamSpec("P")
T = TypeVar("T")

ALERT = "feature "
TurnHook = Callable[[Turn], Awaitable[None]]
Save = Callable[[Connection, ExitStack], None]
"""Writes a run's draft, on the writer's thread. Another file's transaction is entered on the
stack, so that it commits only after the database has."""


class Notice(NamedTuple):
    """Something other than a message."""

    kind: str
    """A request, `friend`, `invite` or `apply`; a member `joined`, `left`, or was `muted` or
    `unmuted`; or the bot was `removed`."""
    account: str
    chat: Chat
    user_id: str
    text: str
    ref: str
    """The platform's name for a request, with which it is answered; else the operator's id."""


class Pending(NamedTuple):
    """A chat that waits to be served. `note` holds a stranger's words."""

    chat: Chat
    kind: str
    note: str
    time: float


class Approver(Protocol):
    """Whatever lets the owner decide on new chats. Without one, they are all served."""

    def waiting(self, chat: Chat) -> None: ...

    def pending(self) -> list[Pending]: ...

    async def accept(self, chat: Chat) -> str: ...


@dataclass
class Hooks:
    """Each list is in the order of the features. `Host` fills them, and says when each is run."""

    heard: list[Callable[[Heard, Sender], None]] = field(default_factory=list)
    line: list[Callable[[Line], None]] = field(default_factory=list)
    notice: list[Callable[[Notice], Awaitable[None]]] = field(default_factory=list)
    unrecorded: list[Callable[[Chat, str], bool | None]] = field(default_factory=list)
    turn: list[TurnHook] = field(default_factory=list)
    prompt: list[TurnHook] = field(default_factory=list)
    follow_up: list[TurnHook] = field(default_factory=list)
    request: list[TurnHook] = field(default_factory=list)
    reply: list[Callable[[Turn, str], Awaitable[str | None]]] = field(default_factory=list)
    display: list[Callable[[Turn, str], Awaitable[str | None]]] = field(default_factory=list)
    finished: list[Callable[[Turn], Awaitable[Save | None]]] = field(default_factory=list)
    drafting: set[str] = field(default_factory=set)
    reset: list[Callable[[Chat], Awaitable[Said | None]]] = field(default_factory=list)
    wipe: list[Callable[[Chat], Awaitable[None]]] = field(default_factory=list)
    reload: list[Callable[[], Awaitable[list[str] | None]]] = field(default_factory=list)
    switch: list[Callable[[str], Awaitable[None]]] = field(default_factory=list)
    close: list[Callable[[], Awaitable[None]]] = field(default_factory=list)
    trash: Trash = field(default_factory=Trash)
    importers: list[Importer] = field(default_factory=list)
    takers: dict[type, Taker] = field(default_factory=dict)
    mover: Mover | None = None
    choices: dict[str, Callable[[Chat], dict[str, str]]] = field(default_factory=dict)
    find_words: Callable[[Line], Awaitable[str] | None] = lambda _: None
    history_start: Callable[[Chat], float | None] = lambda _: None
    approver: Approver | None = None
    plugins: Plugins | None = None


async def prepare(hooks: Hooks, side_by_side: Sequence[TurnHook], turn: Turn) -> None:
    for hook in hooks.turn:
        await hook(turn)
    await asyncio.gather(*(hook(turn) for hook in side_by_side))


class Guard:
    """A wrapped hook that fails is logged, shown to the owner, and returns None.

    The alert stays until a reload, because a fault that one line met is still there for the next.
    """

    def __init__(self, feature: str, alerts: Alerts) -> None:
        self._feature, self._alerts = feature, alerts
        self._loop = asyncio.get_running_loop()

    def plain(self, when: str, hook: Callable[P, T]) -> Callable[P, T | None]:
        def guarded(*args: P.args, **kwargs: P.kwargs) -> T | None:
            try:
                return hook(*args, **kwargs)
            except Exception as error:  # noqa: BLE001
                self._report(when, error)
                return None

        return guarded

    def awaited(
        self, when: str, hook: Callable[P, Awaitable[T]], *, answered: bool = False
    ) -> Callable[P, Awaitable[T | None]]:
        """With `answered`, someone is waiting to be told why not, so those errors pass."""

        async def guarded(*args: P.args, **kwargs: P.kwargs) -> T | None:
            try:
                return await hook(*args, **kwargs)
            except Exception as error:
                if answered and isinstance(error, UserError | SendError):
                    raise
                self._report(when, error)
                if args and isinstance(turn := args[0], Turn):
                    turn.trace.add("error", self._describe(when, error))
                return None

        return guarded

    def writing(self, when: str, hook: Callable[..., None]) -> Callable[..., None]:
        """On the writer's thread. Its writes are undone. A failing disk is not its fault."""

        def guarded(connection: Connection, *more: Any) -> None:
            connection.exec_driver_sql("SAVEPOINT hook")
            try:
                hook(connection, *more)
            except Exception as error:
                if isinstance(error, StoreError) or (
                    isinstance(error, DBAPIError) and explain(error)
                ):
                    raise
                connection.exec_driver_sql("ROLLBACK TO hook")
                self._loop.call_soon_threadsafe(self._report, when, error)
            connection.exec_driver_sql("RELEASE hook")

        return guarded

    def _describe(self, when: str, error: Exception) -> str:
        return f"内置模块 {self._feature} 在{when}时出错（{type(error).__name__}）"

    def _report(self, when: str, error: Exception) -> None:
        text = self._describe(when, error)
        log.error("%s", text, exc_info=error)
        self._alerts.report(f"{ALERT}{self._feature} {when}", f"{text}，已跳过它。详见日志。")
