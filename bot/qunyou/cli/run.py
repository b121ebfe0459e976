"""`qunyou run` and `qunyou chat`."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qunyou.cli.base import with_runtime
from qunyou.config.options import DATA, Data

if TYPE_CHECKING:
    from qunyou.agent.runtime import Runtime


def register(app: typer.Typer) -> None:
    app.command()(run)
    app.command()(chat)


def run(
    host: Annotated[str, typer.Option(help="监听的地址；WebUI 仍然只对本机开放")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="监听的端口")] = 8080,
    publish_webui: Annotated[
        bool, typer.Option("--publish-webui", help="让别的机器也能打开 WebUI")
    ] = False,
    data: Data = DATA,
) -> None:
    """启动机器人和 WebUI。"""
    from qunyou.adapters.server import listen, serve
    from qunyou.app import instance_lock
    from qunyou.cli.logfile import logging_to
    from qunyou.cli.welcome import welcome
    from qunyou.config.environment import is_on, read_variables, split_list

    _check_providers(data)
    variables = read_variables()
    dial = variables.get("ONEBOT_V11_WS_URLS") or variables.get("ONEBOT_WS_URLS", "")
    publish = publish_webui or is_on(variables.get("QUNYOU_PUBLISH_WEBUI", ""))

    async def work(runtime: Runtime) -> None:
        def ready() -> None:
            print(welcome(runtime), flush=True)
            runtime.serve()

        with logging_to(runtime, logging.StreamHandler()), listen(host, port) as listener:
            runtime.accounts.address = (host, listener.getsockname()[1])
            await serve(runtime, listener, dial=split_list(dial), publish=publish, ready=ready)

    with instance_lock(data):
        with_runtime(data, work, one_off=False)


def chat(data: Data = DATA) -> None:
    """在终端里和同一个智能体聊天，也可以用管道输入。"""
    from qunyou.adapters.terminal import converse

    _check_providers(data)
    with_runtime(data, converse, one_off=False)


def _check_providers(data: Path) -> None:
    """Other commands, the doctor above all, work with a file that does not parse."""
    from qunyou.config.paths import Paths
    from qunyou.config.providers import read_providers

    read_providers(Paths(data).providers)
