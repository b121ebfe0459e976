"""The one OneBot intake, ahead of NoneBot's validation, `get_msg` and matchers."""

import asyncio
import contextlib
import logging
from collections.abc import Callable
from typing import Any

from nonebot.adapters.onebot.v11 import Adapter, Bot
from nonebot.drivers import Request, Response, WebSocket
from nonebot.rule import TrieRule

from qunyou.adapters import frames
from qunyou.adapters.onebot_account import OneBotAccount, with_true_status
from qunyou.adapters.onebot_events import Events
from qunyou.adapters.onebot_history import MALFORMED, CatchUp, History
from qunyou.agent.runtime import Runtime
from qunyou.chat.types import UserError

log = logging.getLogger(__name__)

DRAIN_SECONDS = 5


class _Connections(dict[str, WebSocket]):
    """The one place where the adapter shows each socket, dialled or accepted, before it reads."""

    def __init__(self, known: dict[str, WebSocket], added: Callable[[WebSocket], None]) -> None:
        super().__init__(known)
        self._added = added

    def __setitem__(self, account: str, socket: WebSocket) -> None:
        self._added(socket)
        super().__setitem__(account, socket)


class OneBotIntake:
    """With `shared`, every event goes on to NoneBot's other plugins afterwards."""

    def __init__(self, runtime: Runtime, adapter: Adapter, *, shared: bool) -> None:
        self._runtime = runtime
        self._adapter = adapter
        self._shared = shared
        self._events = Events(runtime, is_plugin_command if shared else lambda _: False)
        self._accounts: dict[str, OneBotAccount] = {}
        self._parse = adapter.json_to_event
        self._next: dict[str, Any] | None = None
        vars(adapter)["json_to_event"] = self._receive
        self._call = adapter._call_api
        vars(adapter)["_call_api"] = self._call_unless_rehearsing
        adapter.connections = _Connections(adapter.connections, self._read_for)
        vars(adapter)["_check_access_token"] = self._check_token
        adapter.driver.on_bot_connect(self._connections_changed)
        adapter.driver.on_bot_disconnect(self._connections_changed)

    def detach(self) -> None:
        vars(self._adapter).pop("json_to_event", None)
        vars(self._adapter).pop("_call_api", None)
        vars(self._adapter).pop("_check_access_token", None)

    def _check_token(self, request: Request) -> Response | None:
        """The token may have changed since the start."""
        self._adapter.onebot_config.onebot_access_token = self._runtime.config.onebot_token
        return Adapter._check_access_token(self._adapter, request)

    async def _call_unless_rehearsing(self, bot: Bot, api: str, **data: Any) -> Any:
        """Every call to QQ passes here, a plugin's own too."""
        if self._runtime.accounts.rehearsing.get():
            raise UserError("这是试聊，不能操作真实的 QQ")
        return await self._call(bot, api, **data)

    async def drain(self) -> None:
        """Before stopping. An answer comes after all the events that were sent before it."""
        calls = (account.call("get_status") for account in self._accounts.values())
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*calls, return_exceptions=True), DRAIN_SECONDS)

    def _read_for(self, socket: WebSocket) -> None:
        """The adapter's own parsing ends the link at a bad frame, so it is given a stand-in."""
        receive = socket.receive

        async def read() -> str:
            while True:
                try:
                    self._next = frames.parse(await receive())
                except frames.FrameError as error:
                    frames.report(self._runtime.alerts, error)
                else:
                    return "null"

        vars(socket)["receive"] = read

    def _receive(self, frame: Any) -> Any:
        frame, self._next = frame if self._next is None else self._next, None
        if not isinstance(frame, dict) or "post_type" not in frame:
            try:
                return self._parse(with_true_status(frame))
            except asyncio.InvalidStateError:
                return None  # Its call was just cancelled. NoneBot would close the connection.
            except (ValueError, TypeError):
                frames.report(self._runtime.alerts, frames.FrameError("回应的格式不对"))
                return None
        self._follow_connections()
        account = str(frame.get("self_id"))
        try:
            if account in self._accounts:
                self._events.handle(account, frame)
        except MALFORMED as error:
            cause = f"事件的格式不对（{type(error).__name__}）"
            frames.report(self._runtime.alerts, frames.FrameError(cause))
        except UserError as error:
            log.warning("没能处理一条 OneBot 事件：%s", error)
        # A forward connection learns whose it is from its lifecycle event.
        return self._parse(frame) if self._shared or account not in self._accounts else None

    async def _connections_changed(self) -> None:
        self._follow_connections()

    def _follow_connections(self) -> None:
        """NoneBot's hooks run late, and the first event may come before them."""
        runtime, bots = self._runtime, self._adapter.bots
        for name, account in list(self._accounts.items()):
            if bots.get(name) is not account.bot:
                self._accounts.pop(name).close()
                runtime.accounts.disconnect(name)
                log.info("QQ %s 已断开", name)
        for name, bot in bots.items():
            if name not in self._accounts:
                account = self._accounts[name] = OneBotAccount(bot, lambda: runtime.config.names[0])
                history = History(account, self._events.read)
                runtime.accounts.connect(account, history.recent)
                runtime.jobs.start(self._events.refresh_mutes(account, runtime.store.chats.all()))
                runtime.jobs.start(CatchUp(runtime, account, history).run())
                log.info("QQ %s 已连接", name)


def is_plugin_command(words: str) -> bool:
    """Whether another plugin in this process has registered these words as a command."""
    return bool(words and TrieRule.prefix.longest_prefix(words))
