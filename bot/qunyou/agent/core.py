"""What carries a message from QQ to the model and back. No feature is given this."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from typing import TYPE_CHECKING

from qunyou.chat.types import UserError

if TYPE_CHECKING:
    from qunyou.agent.accounts import Accounts
    from qunyou.agent.hooks import Hooks
    from qunyou.agent.outbox import Outbox
    from qunyou.agent.places import Places
    from qunyou.agent.silence import Silence
    from qunyou.agent.trash import Trash
    from qunyou.chat.alerts import Alerts
    from qunyou.chat.jobs import Jobs
    from qunyou.chat.types import Chat
    from qunyou.config.current import Config
    from qunyou.llm.http import Http
    from qunyou.llm.models import Models
    from qunyou.prompt.personas import Personas
    from qunyou.store.store import Store
    from qunyou.tools.registry import Tools


@dataclass
class Core:
    config: Config
    alerts: Alerts
    jobs: Jobs
    store: Store
    http: Http
    models: Models
    tools: Tools
    personas: Personas
    accounts: Accounts
    silence: Silence
    outbox: Outbox
    places: Places
    hooks: Hooks

    @property
    def trash(self) -> Trash:
        return self.hooks.trash

    def names(self, chat: Chat) -> tuple[str, ...]:
        """What the bot answers to in a chat: its character's name first."""
        character = ""
        with contextlib.suppress(UserError):
            character = self.personas.of(chat, self.config.settings.of(chat)).name
        names = (character, *self.config.names, self.places.own_name(chat))
        return tuple(dict.fromkeys(filter(None, names)))
