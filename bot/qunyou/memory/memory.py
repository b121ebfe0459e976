"""Long-term memory, as the rest of the bot sees it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sqlalchemy import select

from qunyou.chat.alerts import Alerts
from qunyou.chat.identity import Chat
from qunyou.chat.jobs import Jobs
from qunyou.config.current import Config
from qunyou.store.schema.memory import opt_outs
from qunyou.store.store import Store

if TYPE_CHECKING:
    from qunyou.llm.models import Models


class Memory:
    def __init__(
        self, config: Config, store: Store, models: Models, jobs: Jobs, alerts: Alerts
    ) -> None:
        rows = store.database.peek(lambda c: c.execute(select(opt_outs)).all())
        self._opted_out = {(chat, user) for chat, user in rows}

    def opted_out(self, chat: Chat, user_id: str) -> bool:
        return (chat.key, user_id) in self._opted_out

    async def reload(self) -> list[str]:
        return []

    async def close(self) -> None:
        """Its background work ends with the jobs."""
