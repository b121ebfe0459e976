"""The parts that a running bot is made of, and the few places where features hook in."""

from __future__ import annotations

import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from qunyou.chat.errors import UserError

if TYPE_CHECKING:
    from qunyou.agent.accounts import Accounts
    from qunyou.agent.outbox import Outbox
    from qunyou.agent.places import Places
    from qunyou.agent.turn import Turn
    from qunyou.chat.alerts import Alerts
    from qunyou.chat.identity import Chat
    from qunyou.chat.jobs import Jobs
    from qunyou.chat.line import Line
    from qunyou.config.current import Config
    from qunyou.llm.http import Http
    from qunyou.llm.models import Models
    from qunyou.lore.lore import Lore
    from qunyou.memory.memory import Memory
    from qunyou.prompt.personas import Personas
    from qunyou.store.store import Store
    from qunyou.tools.registry import Tools


@dataclass
class Hooks:
    heard: list[Callable[[Line], None]] = field(default_factory=list)
    """A member's visible line was stored. Called for every line, so it must be cheap."""
    prepare: list[Callable[[Turn], Awaitable[None]]] = field(default_factory=list)
    """A run is about to ask the model: add to `turn.scene`. These run side by side."""
    added: list[Callable[[Turn], Awaitable[None]]] = field(default_factory=list)
    """An asker went on during the run, and `turn.triggers` has grown."""
    outgoing: list[Callable[[Turn, str], Awaitable[str]]] = field(default_factory=list)
    """Rewrite what the model wants to say, before it is checked, split and sent."""
    finished: list[Callable[[Turn], Awaitable[None]]] = field(default_factory=list)
    """A run succeeded. Failed and cancelled runs never get here."""
    reset: list[Callable[[Chat], Awaitable[str | None]]] = field(default_factory=list)
    """A chat's context was reset. Text that is returned is said there."""
    reload: list[Callable[[], Awaitable[list[str]]]] = field(default_factory=list)
    """Read your files again and say what changed. On `UserError` the old state must stay."""
    close: list[Callable[[], Awaitable[None]]] = field(default_factory=list)


@dataclass
class Core:
    config: Config
    alerts: Alerts
    jobs: Jobs
    store: Store
    http: Http
    models: Models
    tools: Tools
    memory: Memory
    lore: Lore
    personas: Personas
    accounts: Accounts
    outbox: Outbox
    places: Places
    hooks: Hooks

    def names(self, chat: Chat) -> tuple[str, ...]:
        """What the bot answers to in a chat: its character's name first."""
        character = ""
        with contextlib.suppress(UserError):
            character = self.personas.of(chat, self.config.settings.of(chat)).name
        names = (character, *self.config.names, self.places.own_name(chat))
        return tuple(dict.fromkeys(filter(None, names)))
