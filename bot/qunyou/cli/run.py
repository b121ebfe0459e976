"""`qunyou run` and `qunyou chat`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from qunyou.agent.runtime import Runtime
from qunyou.cli.base import instance_lock, with_runtime
from qunyou.cli.logfile import logging_to
from qunyou.cli.terminal import converse
from qunyou.cli.welcome import welcome
from qunyou.config.environment import is_on, read_variables, split_list
from qunyou.config.options import DATA, Data
from qunyou.config.paths import Paths
from qunyou.config.providers import read_providers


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
    from qunyou.cli.server import listen, serve  # No other command needs NoneBot.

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

    _check_providers(data)
    with_runtime(data, converse, one_off=False)


def _check_providers(data: Path) -> None:
    """Other commands, the doctor above all, work with a file that does not parse."""

    read_providers(Paths(data).providers)
