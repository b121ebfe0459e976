"""The NoneBot entry: `nonebot.load_plugin("qunyou.plugin")` in a project of your own."""

import contextlib
import logging
import secrets
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

import nonebot
from fastapi import FastAPI
from nonebot.adapters import Bot, Event
from nonebot.adapters.onebot.v11 import Adapter
from nonebot.log import LoguruHandler
from nonebot.message import event_preprocessor
from nonebot.plugin import PluginMetadata

from qunyou.adapters import plain
from qunyou.adapters.onebot import OneBotIntake
from qunyou.adapters.routes import Routes
from qunyou.agent.runtime import Runtime
from qunyou.app import open_runtime
from qunyou.cli.base import instance_lock
from qunyou.cli.logfile import logging_to
from qunyou.cli.welcome import welcome
from qunyou.config.environment import Environment, is_on, read_variables

__plugin_meta__ = PluginMetadata(
    name="群友",
    description="像群友一样聊天的智能体",
    usage="@机器人 聊天；/agent.help 查看命令",
    type="application",
)


class Guest:
    """The bot inside someone else's NoneBot, which keeps its events, commands and log."""

    def __init__(self) -> None:
        self._driver = nonebot.get_driver()
        theirs = {key.upper(): _text(value) for key, value in dict(self._driver.config).items()}
        self._variables = read_variables() | {key: text for key, text in theirs.items() if text}
        self._stack = contextlib.AsyncExitStack()
        self._runtime: Runtime | None = None
        app = getattr(self._driver, "server_app", None)
        publish = is_on(self._variables.get("QUNYOU_PUBLISH_WEBUI", ""))
        self._routes = (
            Routes(app, publish=publish, alone=False) if isinstance(app, FastAPI) else None
        )
        self._driver.on_startup(self._start)
        self._driver.on_shutdown(self._stack.aclose)
        self._driver.on_bot_disconnect(self._disconnected)
        event_preprocessor(self._hear)

    async def _start(self) -> None:
        data, stack = Path(self._variables.get("QUNYOU_DATA", "data")), self._stack
        stack.enter_context(instance_lock(data))
        opening = open_runtime(data, Environment.of(self._variables), _plugin_modules)
        runtime = self._runtime = await stack.enter_async_context(opening)
        stack.enter_context(logging_to(runtime, LoguruHandler(logging.INFO), "qunyou"))
        runtime.accounts.address = (str(self._driver.config.host), self._driver.config.port)
        if isinstance(adapter := nonebot.get_adapters().get(Adapter.get_name()), Adapter):
            guards = adapter.onebot_config
            guards.onebot_access_token = runtime.config.onebot_token
            guards.onebot_secret = guards.onebot_secret or secrets.token_hex(32)
            stack.callback(OneBotIntake(runtime, adapter, shared=True).detach)
        if self._routes:
            self._routes.runtime = runtime
        runtime.serve()
        print(welcome(runtime), flush=True)

    async def _hear(self, bot: Bot, event: Event) -> None:
        if self._runtime and not isinstance(bot.adapter, Adapter) and event.get_type() == "message":
            plain.hear(self._runtime, bot, event)

    async def _disconnected(self, bot: Bot) -> None:
        if self._runtime:
            self._runtime.accounts.disconnect(plain.PlainAccount(bot).account)


def _text(value: object) -> str:
    if isinstance(value, set | list):
        return ",".join(sorted(str(item).removeprefix("onebot:") for item in value))
    return "" if value is None else str(value)


def _plugin_modules() -> Iterable[ModuleType]:
    return [plugin.module for plugin in nonebot.get_loaded_plugins()]


Guest()
