"""The connected accounts, and whether each is really online."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from qunyou.chat.outgoing import Part, SendFailedError, Transport
from qunyou.chat.types import Chat
from qunyou.store.chats import Chats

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
    failures: int = 0
    paused_until: float = 0
    only_to: Chat | None = None
    """The one private chat that had all the failures. A stranger must not pause every group."""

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

    async def forwarded(self, ref: str) -> list[tuple[str, str]]:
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
        return bool(link and time.monotonic() < link.paused_until and link.only_to in (None, chat))

    def connect(self, transport: Transport) -> None:
        link = self.connected[transport.account] = Link(transport)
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
        """Each failure past the third doubles the pause, up to a quarter of an hour or so."""
        if not (link := self.connected.get(account)):
            return
        if not delivered:
            alone = not chat.is_group and (not link.failures or link.only_to == chat)
            link.only_to, link.paused_until = chat if alone else None, 0
        link.failures = 0 if delivered else link.failures + 1
        if delivered and link.trouble != NO_HEARTBEAT:
            self._set(account, "")
        elif (excess := link.failures - FAILURES_BEFORE_PAUSE) >= 0:
            link.paused_until = time.monotonic() + PAUSE_SECONDS * 2 ** min(excess, 4)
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
