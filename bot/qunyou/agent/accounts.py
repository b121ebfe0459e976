"""The connected accounts, and whether each is really online."""

import logging
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from qunyou.chat.outgoing import Forwarded, Part, SendFailedError, Transport
from qunyou.chat.types import Chat
from qunyou.store.chats import Chats

if TYPE_CHECKING:
    from qunyou.agent.intake import Incoming

log = logging.getLogger(__name__)
History = Callable[[Chat, int], AsyncIterator[list["Incoming"]]]
"""About so many of a chat's messages, in pages that go back in time. Raises `SendError`."""

MISSED_HEARTBEATS = 3
FAILURES_BEFORE_PAUSE = 3
PAUSE_SECONDS = 60

DISCONNECTED = "连接已断开"
LOGGED_OUT = "QQ 已掉线，需要重新登录"
NO_HEARTBEAT = "很久没有收到心跳"
CANNOT_SEND = "连续发送失败，已暂停发送"


@dataclass
class Link:
    transport: Transport
    since: float = field(default_factory=time.time)
    trouble: str = ""
    """Why it counts as offline, even if its socket is open."""
    heartbeat_due: float | None = None
    failures: dict[Chat | None, int] = field(default_factory=dict)
    """Failed sends in a row, for each chat; under None, for the account as a whole."""
    paused_until: dict[Chat | None, float] = field(default_factory=dict)
    failing: set[Chat] = field(default_factory=set)
    """The chats in which a send has failed since any last arrived."""
    history: History | None = None

    @property
    def account(self) -> str:
        return self.transport.account


@dataclass(eq=False)
class Unplugged:
    """A transport with no platform behind it."""

    onebot: bool = False
    account: str = "bot"

    async def send(self, chat: Chat, parts: Sequence[Part]) -> str:
        raise SendFailedError("没有连接")

    async def forwarded(self, ref: str) -> list[Forwarded]:
        raise SendFailedError("这里没有合并转发")

    async def title(self, chat: Chat) -> str:
        return ""

    async def own_name(self, chat: Chat) -> str:
        return ""

    async def call(self, action: str, **params: Any) -> Any:
        raise SendFailedError("这里不是 QQ")


class Accounts:
    def __init__(self, chats: Chats) -> None:
        self._chats = chats
        self.connected: dict[str, Link] = {}
        self.simulated: dict[str, Transport] = {}
        """By platform: the terminal and 试聊, which are no accounts."""
        self.listeners: list[Callable[[Link], object]] = []
        """Told when a link connects, and when its `trouble` changes."""
        self.refusals: deque[tuple[float, str]] = deque(maxlen=5)
        """(time, cause) of the latest connections that were turned away."""
        self.address: tuple[str, int] = ("127.0.0.1", 8080)
        self._asked = ContextVar[tuple[Chat, str] | None]("asked", default=None)
        self.rehearsing = ContextVar("rehearsing", default=False)
        """True in all work that began in 试聊, which no real account may serve."""

    @contextmanager
    def rehearsal(self, on: bool) -> Iterator[None]:
        token = self.rehearsing.set(on)
        try:
            yield
        finally:
            self.rehearsing.reset(token)

    @contextmanager
    def answering(self, chat: Chat, account: str) -> Iterator[None]:
        """Within it, and in tasks begun there, a private chat is served by the account asked."""
        token = self._asked.set(None if chat.is_group else (chat, account))
        try:
            yield
        finally:
            self._asked.reset(token)

    def transport(self, chat: Chat) -> Transport | None:
        """The account that serves the chat; for a QQ chat that has none, any QQ account."""
        if chat.is_simulated:
            return self.simulated.get(chat.platform)
        asked, known = self._asked.get(), self._chats.get(chat)
        if asked and asked[0] == chat and asked[1] in self.connected:
            return self.connected[asked[1]].transport
        if known and known.account in self.connected:
            return self.connected[known.account].transport
        if chat.platform != "qq" or (chat.is_group and known and known.account):
            return None
        return next((k.transport for k in self.connected.values() if k.transport.onebot), None)

    def is_up(self, account: str) -> bool:
        return account in self.connected and not self.connected[account].trouble

    def is_paused(self, account: str, chat: Chat) -> bool:
        link = self.connected.get(account)
        pauses = link.paused_until if link else {}
        return bool(pauses) and time.monotonic() < max(pauses.get(None, 0), pauses.get(chat, 0))

    def is_failing(self, chat: Chat) -> bool:
        """Whether this chat's sends were paused within the hour, and none has arrived since."""
        ends = (link.paused_until.get(chat) for link in self.connected.values())
        return any(end and time.monotonic() < end + 3600 for end in ends)

    def refused(self, cause: str) -> None:
        """A connection did not come about."""
        if not self.refusals or self.refusals[-1][1] != cause:
            log.warning("有连接被拒绝：%s", cause)
        self.refusals.append((time.time(), cause))

    def connect(self, transport: Transport, history: History | None = None) -> None:
        link = self.connected[transport.account] = Link(transport, history=history)
        self._tell(link)

    def disconnect(self, account: str) -> None:
        self._set(account, DISCONNECTED)
        self.connected.pop(account, None)

    def heartbeat(self, account: str, interval: float, online: bool) -> None:
        if link := self.connected.get(account):
            link.heartbeat_due = time.monotonic() + interval * MISSED_HEARTBEATS
            if not online:
                self._set(account, LOGGED_OUT)
            elif link.trouble == NO_HEARTBEAT:
                self._set(account, "")

    def logged_out(self, account: str) -> None:
        self._set(account, LOGGED_OUT)

    def heard(self, account: str) -> None:
        """A message proves a login, which a heartbeat does not."""
        link = self.connected.get(account)
        if link and link.trouble in (LOGGED_OUT, NO_HEARTBEAT):
            link.heartbeat_due = None
            self._set(account, "")

    def sent(self, account: str, chat: Chat, *, delivered: bool) -> None:
        """Three failures in a row pause a chat, and failures in three chats the account.

        Each further one doubles the pause, up to a quarter of an hour or so.
        """
        if not (link := self.connected.get(account)):
            return
        if delivered:
            link.failing.clear()
            for where in (chat, None):
                link.failures.pop(where, None)
                link.paused_until.pop(where, None)
            if link.trouble != NO_HEARTBEAT:
                self._set(account, "")
            return
        link.failing.add(chat)
        link.failures[chat] = link.failures.get(chat, 0) + 1
        whole = None in link.paused_until
        link.failures[None] = link.failures[None] + 1 if whole else len(link.failing)
        for where in (chat, None):
            if (excess := link.failures[where] - FAILURES_BEFORE_PAUSE) >= 0:
                link.paused_until[where] = time.monotonic() + PAUSE_SECONDS * 2 ** min(excess, 4)
        if None in link.paused_until:
            self._set(account, CANNOT_SEND)

    async def check_heartbeats(self) -> None:
        for account, link in self.connected.items():
            if link.heartbeat_due and time.monotonic() > link.heartbeat_due and not link.trouble:
                self._set(account, NO_HEARTBEAT)

    def _set(self, account: str, trouble: str) -> None:
        link = self.connected.get(account)
        if link and link.trouble != trouble:
            link.trouble = trouble
            self._tell(link)

    def _tell(self, link: Link) -> None:
        for listener in self.listeners:
            listener(link)
