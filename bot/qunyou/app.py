"""The one place where the parts are wired together."""

import contextlib
import importlib
import pkgutil
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from pathlib import Path
from types import ModuleType

from filelock import FileLock, Timeout

from qunyou import builtin
from qunyou.agent.accounts import Accounts
from qunyou.agent.agent import Agent
from qunyou.agent.core import Hooks
from qunyou.agent.outbox import Outbox
from qunyou.agent.places import Places
from qunyou.agent.router import Router
from qunyou.agent.runtime import Runtime
from qunyou.chat.alerts import Alerts
from qunyou.chat.errors import UserError
from qunyou.chat.jobs import Jobs
from qunyou.config.current import Config
from qunyou.config.environment import Environment, read_variables
from qunyou.config.paths import Paths
from qunyou.llm.http import Http
from qunyou.llm.models import Models
from qunyou.lore.lore import Lore
from qunyou.memory.memory import Memory
from qunyou.prompt.personas import Personas
from qunyou.services.approvals import Approvals
from qunyou.services.outages import Outages
from qunyou.store.store import Store
from qunyou.tools.registry import Tools

HEARTBEAT_CHECK_SECONDS = 1


@contextlib.asynccontextmanager
async def open_runtime(
    data: Path,
    env: Environment | None = None,
    modules: Callable[[], Iterable[ModuleType]] = tuple,
    *,
    mcp: bool = True,
) -> AsyncIterator[Runtime]:
    """`modules` gives other NoneBot plugins, which may declare function plugins.

    Periodic work starts only with `runtime.serve()`.
    """
    config = Config(Paths(data.resolve()), env or Environment.of(read_variables()))
    async with contextlib.AsyncExitStack() as stack:
        runtime = _wire(config, stack)
        runtime.tools.modules, runtime.tools.mcp = modules, mcp
        for step in runtime.hooks.reload:
            await step()
        yield runtime


@contextlib.contextmanager
def instance_lock(data: Path) -> Iterator[None]:
    lock = FileLock(Paths(data).lock, blocking=False)
    try:
        data.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise UserError(f"已经有一个群友在使用数据目录 {data}，请先停掉它") from None
    except OSError as error:
        raise UserError(f"无法使用数据目录 {data}：{error.strerror}") from error
    try:
        yield
    finally:
        lock.release()


def _wire(config: Config, stack: contextlib.AsyncExitStack) -> Runtime:
    """What is pushed on the stack first is closed last."""
    alerts, jobs, http, hooks = Alerts(), Jobs(), Http(), Hooks()
    store = Store(config.paths, alerts)
    stack.push_async_callback(store.close)
    stack.push_async_callback(http.close)
    models, accounts = Models(config, store, alerts, http), Accounts(store.chats)
    runtime = Runtime(
        config=config,
        alerts=alerts,
        jobs=jobs,
        store=store,
        http=http,
        models=models,
        tools=Tools(config),
        memory=Memory(config, store, models, jobs, alerts),
        lore=Lore(config, store, models, jobs, alerts),
        personas=Personas(config, store),
        accounts=accounts,
        outbox=Outbox(config, store, accounts, alerts, jobs),
        places=Places(store.chats, accounts, jobs),
        hooks=hooks,
    )
    hooks.prepare.append(runtime.places.describe)
    for part in (models, runtime.personas, runtime.lore, runtime.memory, runtime.tools):
        hooks.reload.append(part.reload)
        hooks.close.append(part.close)
    for module in pkgutil.iter_modules(builtin.__path__, f"{builtin.__name__}."):
        declare = getattr(importlib.import_module(module.name), "declare", None)
        if declare and (plugin := declare(runtime)):
            runtime.tools.add(plugin)
    for close in hooks.close:
        stack.push_async_callback(close)
    stack.push_async_callback(jobs.close)

    runtime.approvals, runtime.outages = Approvals(runtime), Outages(runtime)
    runtime.router, runtime.open_another = Router(runtime), open_runtime
    runtime.agent = Agent(runtime, runtime.router.take)
    runtime.agent.intake.on_waiting.append(runtime.approvals.waiting)
    jobs.every(HEARTBEAT_CHECK_SECONDS, accounts.check_heartbeats)
    stack.push_async_callback(runtime.agent.stop)
    return runtime
