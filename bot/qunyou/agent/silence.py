"""The one answer to "may the bot speak in this chat now, and if not, why?"."""

import time
from typing import Literal, NamedTuple

from qunyou.agent.accounts import CANNOT_SEND, LOGGED_OUT, Accounts
from qunyou.chat.types import Chat
from qunyou.config.current import Config
from qunyou.llm.models import Models
from qunyou.store.store import Store
from qunyou.store.values import everywhere

NO_CONNECTION = "QQ 没有连接"
NO_MODEL = "还没有配置模型"
NO_BUDGET = "今天的额度用完了"
NOT_LISTED = "不在群白名单里"
SPACE = "restraints"
FOR_EVER = 1e11

Speech = Literal["notice", "message", "answer"]
"""A `notice`, such as a command's result, needs only a way out. A `message` also needs the owner's
and the admins' leave, and an `answer` a model besides."""

Kind = Literal["mute", "ban", "ban_all", "block"]
"""`mute` and `block` are admins' commands; `ban` and `ban_all` are QQ's own mutes."""


class Mute(NamedTuple):
    chat: Chat
    kind: Kind
    user_id: str
    until: float


class Mutes:
    """Where it must keep quiet for a time, and whom it must not hear. They survive a restart."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._until: dict[Chat, dict[tuple[Kind, str], float]] = {}
        for chat, _, (kind, user_id, until) in everywhere(store.database, SPACE):
            if until > time.time():
                self._until.setdefault(chat, {})[kind, user_id] = until

    def set(self, chat: Chat, kind: Kind, until: float, user_id: str = "") -> None:
        """An `until` of 0 lifts it."""
        if until or (kind, user_id) in self._until.get(chat, {}):
            self._until.setdefault(chat, {})[kind, user_id] = until
            self._store.values(chat, SPACE).set_later(f"{kind}:{user_id}", (kind, user_id, until))

    def holds(self, chat: Chat, kind: Kind, user_id: str = "") -> bool:
        return chat in self._until and self._until[chat].get((kind, user_id), 0) > time.time()

    def active(self) -> list[Mute]:
        return [
            Mute(chat, kind, user_id, until)
            for chat, held in self._until.items()
            for (kind, user_id), until in held.items()
            if until > time.time()
        ]


class Silence:
    """Each method returns the reason against, or "" when there is none."""

    def __init__(self, config: Config, store: Store, accounts: Accounts, models: Models) -> None:
        self._config, self._chats, self._health = config, store.chats, store.health
        self._accounts, self._models = accounts, models
        self.mutes = Mutes(store)

    def why(self, chat: Chat, speech: Speech = "answer") -> str:
        if speech == "notice":
            return self._unreachable(chat)
        if reason := self.unheard(chat):
            return reason
        if self.mutes.holds(chat, "mute"):
            return "管理员让它安静"
        if speech == "answer" and not chat.is_simulated and not self._models.has("think"):
            return NO_MODEL
        if reason := self._unreachable(chat) or self._logged_out(chat):
            return reason
        spent = speech == "answer" and any(c.share >= 1 for c in self._models.ledger.caps(chat))
        return NO_BUDGET if spent else ""

    def unheard(self, chat: Chat) -> str:
        """Why its lines are not even stored."""
        return self.unserved(chat) or ("" if self._config.settings.of(chat).enabled else "已关闭")

    def unserved(self, chat: Chat) -> str:
        """Why the owner has not let the bot in. Their own private chat needs no leave."""
        whitelist, known = self._config.settings.agent_chat_whitelist, self._chats.get(chat)
        if whitelist and chat.is_group and not chat.is_simulated and chat.id not in whitelist:
            return NOT_LISTED
        if self._health.owner_only and not (self.is_owners(chat) or chat.is_simulated):
            return "数据库损坏，恢复之前只回答主人"
        if not known or known.standing == "served" or self.is_owners(chat):
            return ""
        return "等待批准" if known.standing == "waiting" else "已被拒绝"

    def attends(self, chat: Chat, account: str) -> bool:
        """Whether a notice to this account counts. It may be the first sign of its group."""
        settings, known = self._config.settings, self._chats.get(chat)
        welcome = settings.new_chats == "serve" or chat.id in settings.agent_chat_whitelist
        other = known and known.account != account and self._accounts.is_up(known.account)
        return bool(known or welcome) and not (other or self.unheard(chat))

    def is_owners(self, chat: Chat) -> bool:
        return not chat.is_group and chat.platform == "qq" and chat.id in self._config.owners

    def _unreachable(self, chat: Chat) -> str:
        if not (transport := self._accounts.transport(chat)):
            return "" if chat.is_simulated else NO_CONNECTION
        if self.mutes.holds(chat, "ban") or self.mutes.holds(chat, "ban_all"):
            return "机器人被禁言了"
        return CANNOT_SEND if self._accounts.is_paused(transport.account, chat) else ""

    def _logged_out(self, chat: Chat) -> str:
        transport = self._accounts.transport(chat)
        link = self._accounts.connected.get(transport.account) if transport else None
        return LOGGED_OUT if link and link.trouble == LOGGED_OUT else ""
