"""Taking the core's own kinds: models, settings, the chats that are served, and the token."""

import re
from collections.abc import Iterator

from qunyou.agent.belongings import NAME_TAKEN, Character
from qunyou.agent.feature import Host
from qunyou.chat.types import Chat, UserError
from qunyou.config.providers import Catalog, ProviderEntry, base_url, clean_key
from qunyou.config.section import validate
from qunyou.features.moving.report import Report
from qunyou.features.moving.sources.source import Admission, OldModel, Setting
from qunyou.llm.models import ROLES
from qunyou.store.chats import Standing
from qunyou_webui.provider_editing import Providers

YOURS = "你在这里已经有了自己的，没有覆盖"


class Configuring:
    """It must be made before anything is taken, to know what the owner had here."""

    def __init__(self, bot: Host, report: Report) -> None:
        self._bot, self._config, self._report = bot, bot.config, report
        self._roles = {role: name for role in ROLES if (name := bot.models.name(role))}
        real = (known for known in bot.store.chats.all() if not known.chat.is_simulated)
        self._in_use = bool(bot.accounts.connected) or any(known.account for known in real)
        self.arrived: set[tuple[type, str]] = set()
        """The models and personas that a setting may name, though a dry run has not added them."""
        self.refused: set[tuple[type, str]] = set()

    async def model(self, old: OldModel, dry: bool) -> bool:
        models, keys = self._bot.models, [clean_key(key) for key in old.keys]
        url, values = base_url(old.url, old.protocol), {"name": old.name} | old.entry
        values = {key: value for key, value in values.items() if value is not None}
        whole = {"url": url, "provider_type": old.protocol, "api_key": keys, "models": [values]}
        (alone := Catalog()).add(old.provider, validate(ProviderEntry, whole, "它的设置"))
        if not alone.models:
            raise UserError("它的服务商还没填密钥")
        if here := models.catalog.models.get(old.name):
            if (here.url, here.entry.model) != (url, values["model"]):
                raise UserError(NAME_TAKEN)
            return False
        if not dry:
            providers = Providers(self._bot)
            label = await providers.add(old.provider, url, keys, old.protocol)
            await providers.save_model(label, "", values)
            # A role that was left empty must not pass to the newcomer.
            for role, name in self._roles.items():
                if models.name(role) != name:
                    self._config.update({f"model_{role}": name})
        return True

    async def setting(self, old: Setting, dry: bool) -> bool:
        key, value, settings = old.key, old.value, self._config.settings
        if key not in type(settings).model_fields:
            raise UserError("这里没有这项功能")
        if key == "blocked_words":
            value = [*settings.blocked_words, *value]
        elif key == "model_fallbacks":
            value = [name for name in value if self._has(OldModel, name)]
        elif key.startswith("model_") and not self._has(OldModel, value):
            raise UserError("它要用的模型没有搬来")
        elif key == "card" and not self._has(Character, value):
            raise UserError("它要用的人设没有搬来")
        wanted = getattr(validate(type(settings), {key: value}, "它的值"), key)
        if wanted == getattr(settings.of(old.chat) if old.chat else settings, key):
            return False
        if key != "blocked_words" and self._is_owners(key, old.chat):
            raise UserError(YOURS)
        if not dry:
            self._config.update({key: value}, old.chat)
        return True

    def title(self, old: Setting) -> str:
        field = type(self._config.settings).model_fields.get(old.key)
        title = (field and field.title) or old.key
        title += "模型" * (old.key.removeprefix("model_") in ROLES)
        value = "、".join(map(str, old.value)) if isinstance(old.value, list) else old.value
        if old.key in ("blocked_words", "planner_note") or isinstance(value, dict):
            value = ""
        shown = {False: "否", "ask": "等主人批准"}.get(value, value)
        return f"{old.chat or ''} {title}".strip() + f"：{shown}" * bool(shown)

    def standing(self, chat: Chat, admission: Admission) -> Standing:
        if known := self._bot.store.chats.get(chat):
            return known.standing
        if chat in admission.barred:
            return "refused"
        return "served" if admission.allows(chat) else "waiting"

    def admission_settings(self, admission: Admission) -> Iterator[Setting]:
        """Here an empty list of groups means all, so "none" is said by asking about each."""
        only = admission.only
        yield Setting("agent_chat_whitelist", sorted(only.get("group", ())))
        if admission.unknown or "private" in only or only.get("group") == set():
            yield Setting("new_chats", "ask")

    def token(self, old: str, dry: bool) -> str:
        """Takes it, unless it is weak or a client may be using ours. Says what to put in NapCat."""
        config = self._config
        self._bot.models.conceal(old)
        if old and old == (config.env.onebot_token or config.secrets.get("onebot_token")):
            return "Token 和原来的一样"
        if self._in_use or config.env.onebot_token or not re.fullmatch(r"[!-~]{8,}", old):
            return "Token 要换成这里的，在设置向导的“连接 QQ”里"
        if not dry:
            config.secrets.set("onebot_token", old)
        self._report.new["OneBot Token"].add()
        return "Token 和原来的一样"

    def _has(self, kind: type, name: str) -> bool:
        if kind is OldModel:
            here = name in self._bot.models.catalog.models
        else:
            here = bool(self._bot.personas.cards.find(name))
        return (here or (kind, name) in self.arrived) and (kind, name) not in self.refused

    def _is_owners(self, key: str, chat: Chat | None) -> bool:
        """What a working bot does by default counts as chosen, too."""
        settings = self._config.settings
        if chat:
            return chat.key in settings.chats and key in settings.chats[chat.key].model_fields_set
        implied = {f"model_{role}" for role in self._roles}
        implied |= {"model_fallbacks"} if "think" in self._roles else set()
        implied |= {"nicknames"} if self._config.env.nicknames else set()
        implied |= {"agent_chat_whitelist", "new_chats"} if self._in_use else set()
        return key in implied or (
            key in settings.model_fields_set and getattr(settings, key) not in ("", ())
        )
