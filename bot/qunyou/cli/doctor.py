"""`qunyou doctor`: checking an install from end to end."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator
from typing import Annotated, Literal, NamedTuple

import typer

from qunyou.agent.runtime import Runtime
from qunyou.chat.types import UserError
from qunyou.cli.base import instance_lock, with_runtime
from qunyou.config.options import DATA, Data
from qunyou.llm.failures import TryError
from qunyou.llm.models import ROLES, route, unknown_names
from qunyou.llm.wire import exchange
from qunyou_webui.connection_test import try_model
from qunyou_webui.disk import disk_use

HEALTH_SECONDS = 5


def register(app: typer.Typer) -> None:
    app.command()(doctor)


def doctor(
    port: Annotated[int, typer.Option(min=1, max=65535, help="机器人监听的端口")] = 8080,
    data: Data = DATA,
) -> None:
    """检查配置、数据库、模型和 QQ 的连接。每个在用的模型会花几百个 token。"""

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


class Finding(NamedTuple):
    grade: Literal["正常", "注意", "故障"]
    text: str


async def examine(runtime: Runtime, port: int | None) -> AsyncIterator[Finding]:
    """`port` is where the bot listens, or None if it is not running."""
    for findings in (_data(runtime), _files(runtime), _models(runtime)):
        async for finding in findings:
            yield finding
    if not runtime.config.owners:
        yield Finding("注意", "还没有设置主人：没有人能用管理命令，也收不到告警")
    if runtime.hooks.approver and (waiting := runtime.hooks.approver.pending()):
        yield Finding("注意", f"有 {len(waiting)} 个会话在等主人同意，在那之前不会得到回答")
    for cap in runtime.models.ledger.caps():
        if cap.share >= 1:
            yield Finding("故障", f"{cap}用完了，明天之前不会回答")
    yield await _connection(runtime, port)


async def _data(runtime: Runtime) -> AsyncIterator[Finding]:
    paths = runtime.config.paths
    use = await asyncio.to_thread(disk_use, paths)
    room = f"数据目录 {paths.data} 用了 {use.total >> 20} MB，磁盘还剩 {use.free >> 20} MB"
    yield Finding("注意" if use.low else "正常", room)
    for path in (paths.data, paths.database, paths.settings, paths.providers):
        if path.exists() and not os.access(path, os.W_OK):
            yield Finding("故障", f"{path} 是只读的，改动存不进去")
    health = runtime.store.health
    await health.check(thoroughly=True)
    for file, cause in health.damaged.items():
        yield Finding("故障", health.advice(file, cause))
    if not health.damaged:
        yield Finding("正常", "数据库完好")


async def _files(runtime: Runtime) -> AsyncIterator[Finding]:
    """Nothing has changed since the start, so a reload tells only of what is wrong."""
    models = runtime.models
    try:
        reported = await runtime.reload()
    except UserError as error:
        reported = [str(error)]
    broken = [*map(models.scrub, dict.fromkeys(models.catalog.problems.values()))]
    for line in dict.fromkeys([*broken, *reported, *models.catalog.notes]):
        yield Finding("故障" if line in broken else "注意", line)
    if not reported:
        yield Finding("正常", "配置和素材都能读取")


async def _models(runtime: Runtime) -> AsyncIterator[Finding]:
    catalog, settings = runtime.models.catalog, runtime.config.settings
    if not runtime.models.has("think"):
        yield Finding("故障", "还没有对话模型：启动后打开 WebUI，跟着设置向导走")
    for name in unknown_names(catalog, settings):
        yield Finding("注意", f"设置里的模型 {name} 不存在，会改为自动选择")
    used = {model.name: model for role in ROLES for model in route(catalog, settings, role)}
    for name, model in used.items():
        try:
            result = await try_model(runtime, model)
        except UserError as error:
            yield Finding("故障", f"模型 {name}：{error}")
        else:
            yield Finding("正常" if result.flawless else "注意", f"模型 {name}：{result.text}")
    capped = settings.limits.daily_yuan or settings.chat_daily_yuan
    if capped and (free := [name for name, model in used.items() if not model.entry.pricing]):
        yield Finding("注意", f"{'、'.join(free)} 没有填价格，按金额设的上限管不到它")


async def _connection(runtime: Runtime, port: int | None) -> Finding:
    if port is None:
        return Finding("注意", "机器人没有在运行，所以没有检查 QQ 的连接")
    try:
        async with asyncio.timeout(HEALTH_SECONDS):
            health = await exchange(runtime.http, f"http://127.0.0.1:{port}/healthz")
    except (TryError, TimeoutError):
        return Finding("注意", f"机器人在运行，但 {port} 端口没有回应；换过端口就加上 --port")
    if health.get("online"):
        return Finding("正常", "机器人在运行，QQ 已连接")
    return Finding("故障", "机器人在运行，但 QQ 没有连上；原因见 WebUI 设置向导的“连接 QQ”")
