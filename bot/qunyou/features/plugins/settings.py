"""Where the owner turned schedules on, and what they filled in on each plugin's form."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, NamedTuple, get_args

from pydantic import BaseModel, Field, SecretStr

from qunyou.chat.types import UserError
from qunyou.config.current import Config, Raw
from qunyou.config.secrets import SECRET_NAME
from qunyou.config.section import InvalidSettingsError, Section, Words, own_page, validate
from qunyou.config.settings import Settings
from qunyou.llm.failures import scrub
from qunyou.tools.catalog import Catalog
from qunyou.tools.plugin import Bundle
from qunyou.tools.signature import Schema, safe_schema


class PluginRules(Section):
    """功能"""

    plugin_schedules: Words = Field(
        (),
        title="定时任务",
        description="这些插件的定时任务会在这里运行。",
        json_schema_extra=own_page("agent/plugins"),
    )


class PluginSettings(PluginRules, Settings):
    """功能"""

    plugin_settings: dict[str, dict[str, Any]] = Field(
        default_factory=dict,
        title="插件的设置",
        description="按插件名存放，在功能插件页填写。密钥另存在 secrets.json 里。",
        json_schema_extra=own_page("agent/plugins"),
    )


class Filled(NamedTuple):
    saved: Raw
    """By field name, secrets too. It may hold what this version of the plugin does not know."""
    settings: BaseModel | None
    """None while something that has no default is missing or wrong."""
    problems: dict[str, str]
    """Why a saved value is not used, or that one is needed; under "" if no field is to blame."""
    secret: frozenset[str] = frozenset()
    """What was saved as a secret stays one, whatever a new version declares."""


class SavedSettings:
    """Only a save changes what is saved, so it outlasts any version of the plugin."""

    def __init__(
        self, config: Config[PluginSettings], catalog: Catalog, conceal: Callable[[str], None]
    ) -> None:
        """`conceal` keeps a secret out of the log."""
        self._config, self._catalog, self._conceal = config, catalog, conceal
        self._filled: dict[str, tuple[Settings, type[BaseModel], Filled]] = {}

    def model(self, plugin: str) -> type[BaseModel]:
        if not (bundle := self._catalog.plugins.get(plugin)) or not bundle.settings:
            raise UserError(f"插件 {plugin} 没有设置，或者没有加载")
        return bundle.settings

    def filled(self, plugin: str) -> Filled:
        settings, model = self._config.settings, self.model(plugin)
        known = self._filled.get(plugin)
        if not known or known[0] is not settings or known[1] is not model:
            secrets = self._secrets(plugin)
            filled = _fill(model, settings.plugin_settings.get(plugin, {}) | secrets)
            secret = frozenset([*secrets, *(n for n in model.model_fields if _is_secret(model, n))])
            for name in secret & filled.saved.keys():
                self._conceal(str(filled.saved[name]))
            known = self._filled[plugin] = settings, model, filled._replace(secret=secret)
        return known[2]

    def in_force(self, plugin: str) -> BaseModel:
        if (settings := self.filled(plugin).settings) is None:
            raise UserError(f"插件 {plugin} 还没有设置好，请主人到 WebUI 的功能插件页填写")
        return settings.model_copy(deep=True)

    def save(self, plugin: str, typed: Raw) -> None:
        """None restores a field's default. Raises `InvalidSettingsError`, changing nothing."""
        model, before = self.model(plugin), self.filled(plugin)
        after = _fill(model, {k: v for k, v in (before.saved | typed).items() if v is not None})
        cleared = {name for name in typed if typed[name] is None and name in before.secret}
        if wrong := {k: v for k, v in after.problems.items() if k in {"", *typed} - cleared}:
            raise InvalidSettingsError("设置", wrong)

        def change(raw: Raw) -> None:
            plugins = raw["plugin_settings"] = raw.get("plugin_settings") or {}
            own = plugins.setdefault(plugin, {})
            for name, value in typed.items():
                if value is None or name in before.secret:
                    own.pop(name, None)
                else:
                    own[name] = value

        self._config.edit(change)
        for name in typed.keys() & before.secret:
            self._config.secrets.set(f"plugin:{plugin}:{name}", typed[name] or "")
        self._filled.pop(plugin, None)

    def without_secrets(self, plugin: str, text: str) -> str:
        bundle = self._catalog.plugins.get(plugin)
        if not bundle or not bundle.settings:
            return text
        saved = self.filled(plugin).saved
        return scrub(text, [str(saved[name]) for name in saved if self.hides(plugin, name)], 4)

    def hides(self, plugin: str, name: str) -> bool:
        return name in self.filled(plugin).secret

    def _secrets(self, plugin: str) -> Raw:
        places = ((key.rpartition(":"), value) for key, value in self._config.secrets.all().items())
        return {name: value for (owner, _, name), value in places if owner == f"plugin:{plugin}"}


def fields_of(model: type[BaseModel]) -> dict[str, Schema]:
    fields = safe_schema(model.model_json_schema(by_alias=False))["properties"]
    return {name: fields[name] for name in model.model_fields if name in fields}


def check_form(bundle: Bundle) -> None:
    """A model that no form can show fails here, and not on the page."""
    if bundle.settings:
        fields_of(bundle.settings)


def _is_secret(model: type[BaseModel], name: str) -> bool:
    info = model.model_fields[name]
    kinds = (info.annotation, *get_args(info.annotation))
    text = info.annotation in (str, str | None)
    return SecretStr in kinds or (text and bool(SECRET_NAME.search(name.lower())))


def _fill(model: type[BaseModel], saved: Raw) -> Filled:
    """A saved value that no longer fits gives way to the default."""
    keys = {
        name: info.validation_alias if isinstance(info.validation_alias, str) else name
        for name, info in model.model_fields.items()
    }
    names = {key: name for name, key in keys.items()}
    usable = {name: saved[name] for name in keys if name in saved}
    problems: dict[str, str] = {}
    while True:
        try:
            given = {keys[name]: deepcopy(value) for name, value in usable.items()}
            return Filled(saved, validate(model, given, "设置"), problems)
        except InvalidSettingsError as error:
            found = {names.get(k.partition(".")[0], ""): v for k, v in error.problems.items()}
        except Exception as error:  # noqa: BLE001  A plugin's own validators run here.
            found = {"": f"插件检查设置时出了 {type(error).__name__}"}
        problems = found | problems
        if not found.keys() & usable.keys():
            return Filled(saved, None, problems)
        usable = {name: value for name, value in usable.items() if name not in found}
