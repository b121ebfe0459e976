"""`qunyou doctor`."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING, Annotated

import typer

from qunyou.chat.errors import UserError
from qunyou.cli.base import with_runtime
from qunyou.config.options import DATA, Data

if TYPE_CHECKING:
    from qunyou.agent.runtime import Runtime


def register(app: typer.Typer) -> None:
    app.command()(doctor)


def doctor(
    port: Annotated[int, typer.Option(min=1, max=65535, help="机器人监听的端口")] = 8080,
    data: Data = DATA,
) -> None:
    """检查配置、数据库、模型和 QQ 的连接。每个在用的模型会花几百个 token。"""
    from qunyou.app import instance_lock
    from qunyou.cli.examination import examine

    if not data.is_dir():
        raise UserError(f"没有数据目录 {data}：还没有启动过，或者要用 --data 指出它在哪里")
    try:
        with instance_lock(data):
            running = False
    except UserError as error:
        if error.__cause__:
            raise
        running = True

    async def work(runtime: Runtime) -> list[str]:
        faults = []
        async for grade, text in examine(runtime, port if running else None):
            print(f"[{grade}] " + text.replace("\n", "\n       "), flush=True)
            faults += [text.partition("\n")[0]] if grade == "故障" else []
        return faults

    logging.disable(logging.WARNING)  # The findings say the same.
    if faults := with_runtime(data, work, one_off=False):
        raise UserError(f"发现 {len(faults)} 处故障，请先解决：{faults[0]}")
