"""The one list of features, and the one place where the core is wired together."""

import contextlib
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from qunyou.agent import speaking
from qunyou.agent.accounts import Accounts
from qunyou.agent.agent import Agent
from qunyou.agent.feature import Feature, Host
from qunyou.agent.hooks import Hooks
from qunyou.agent.outbox import Outbox
from qunyou.agent.places import Places
from qunyou.agent.router import Router
from qunyou.agent.runtime import Runtime
from qunyou.agent.silence import Silence
from qunyou.chat.alerts import Alerts
from qunyou.chat.jobs import Jobs
from qunyou.config.current import Config
from qunyou.config.environment import Environment, read_variables
from qunyou.config.moves import finish_moves
from qunyou.config.paths import Paths, made
from qunyou.config.settings import Settings, joined
from qunyou.features import (
    approvals,
    backup,
    check_in,
    dice,
    documents,
    drawing,
    evaluation,
    files,
    group,
    lore,
    markdown,
    mcp,
    memory,
    moderation,
    moving,
    outages,
    plugins,
    reminders,
    report,
    skills,
    stickers,
    stories,
    summary,
    tavern,
    trash,
    vision,
    voice,
    web,
    writing_first,
)
from qunyou.llm.http import Http
from qunyou.llm.models import Models
from qunyou.prompt.personas import Personas
from qunyou.store.store import Store
from qunyou.tools.registry import Tools

FEATURES: tuple[Feature[Any], ...] = (
    trash.FEATURE,
    skills.FEATURE,
    mcp.FEATURE,
    lore.FEATURE,
    memory.FEATURE,
    tavern.FEATURE,
    stories.FEATURE,
    vision.FEATURE,
    stickers.FEATURE,
    documents.FEATURE,
    summary.FEATURE,
    web.FEATURE,
    markdown.FEATURE,
    report.FEATURE,
    voice.FEATURE,
    drawing.FEATURE,
    check_in.FEATURE,
    dice.FEATURE,
    files.FEATURE,
    reminders.FEATURE,
    writing_first.FEATURE,
    plugins.FEATURE,
    moderation.FEATURE,
    approvals.FEATURE,
    group.FEATURE,
    outages.FEATURE,
    backup.FEATURE,
    moving.FEATURE,
    evaluation.FEATURE,
)
"""Their hooks run in this order. Each comes after those that it needs."""

HEARTBEAT_CHECK_SECONDS = 1


def settings_model(features: Sequence[Feature[Any]] = FEATURES) -> type[Settings]:
    settings = tuple(feature.settings for feature in features if feature.settings)
    return joined(settings, tuple(feature.rules for feature in features if feature.rules))


@contextlib.asynccontextmanager
async def open_runtime(
    data: Path,
    env: Environment | None = None,
    modules: Callable[[], Iterable[ModuleType]] = tuple,
    *,
    one_off: bool = False,
    features: Sequence[Feature[Any]] = FEATURES,
) -> AsyncIterator[Runtime]:
    """`modules` gives other NoneBot plugins, which may declare function plugins.

    Periodic work starts only with `runtime.serve()`.
    """
    env = env or Environment.of(read_variables())
    finish_moves(Paths(data))
    config = Config(Paths(data.resolve()), env, settings_model(features))
    async with contextlib.AsyncExitStack() as stack:
        runtime = _wire(config, features, one_off, stack)
        runtime.tools.modules = modules
        for step in runtime.hooks.reload:
            await step()
        yield runtime


def _wire(
    config: Config,
    features: Sequence[Feature[Any]],
    one_off: bool,
    stack: contextlib.AsyncExitStack,
) -> Runtime:
    """What is pushed on the stack first is closed last."""
    alerts, jobs, http, hooks = Alerts(), Jobs(), Http(), Hooks()
    store = Store(config.paths, alerts, [f.tables for f in features if f.tables], one_off=one_off)
    stack.push_async_callback(store.close)
    stack.push_async_callback(http.close)
    made(config.paths.prompts)
    made(config.paths.agent / "plugins")
    models, accounts = Models(config, store, alerts, http), Accounts(store.chats)
    silence = Silence(config, store, accounts, models)
    runtime = Runtime(
        config=config,
        alerts=alerts,
        jobs=jobs,
        store=store,
        http=http,
        models=models,
        tools=Tools(config),
        personas=Personas(config, store),
        accounts=accounts,
        silence=silence,
        outbox=Outbox(config, store, accounts, silence, alerts, jobs),
        places=Places(store.chats, accounts, jobs),
        hooks=hooks,
        open_another=partial(open_runtime, env=config.env, features=features),
        one_off=one_off,
    )
    runtime.router = Router(runtime)
    runtime.agent = Agent(runtime, runtime.router.take)
    runtime.tools.add(speaking.declare(runtime))
    hooks.prompt.append(runtime.places.describe)
    hooks.reload += models.reload, runtime.personas.reload, runtime.tools.reload
    jobs.every(HEARTBEAT_CHECK_SECONDS, accounts.check_heartbeats)
    for feature in features:
        runtime.services[feature] = feature.setup(Host(feature, runtime))
    for close in (*hooks.close, jobs.close, runtime.agent.stop):
        stack.push_async_callback(close)
    return runtime
