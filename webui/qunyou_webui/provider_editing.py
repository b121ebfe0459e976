"""Changing provider.yml for the owner. Unknown keys are kept, and a broken file is left alone."""

import contextlib
import re
from collections.abc import AsyncIterator
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import yaml

from qunyou.agent.core import Core
from qunyou.agent.feature import Host
from qunyou.agent.trash import Copy
from qunyou.chat.types import UserError
from qunyou.config.files import parse_yaml, write_file
from qunyou.config.providers import (
    FOREIGN_PROVIDERS,
    USUAL_URLS,
    Catalog,
    ModelEntry,
    ProviderEntry,
    base_url,
    clean_key,
    is_local,
    protocol_of,
    read_providers,
)
from qunyou.config.section import InvalidSettingsError, validate
from qunyou.llm.models import ROLES
from qunyou_webui.yaml_comments import with_comments

Raw = dict[Any, Any]
ROLE_KEYS = tuple(f"model_{role}" for role in ROLES)
ACCESS = ("url", "api_key", "provider_type")
COPIED = "provider.yml"


class Vendor(NamedTuple):
    name: str
    url: str
    protocol: str = "openai"


VENDORS = {
    "deepseek": Vendor("DeepSeek", USUAL_URLS["deepseek"]),
    "qwen": Vendor("通义千问", "https://dashscope.aliyuncs.com/compatible-mode/v1"),
    "siliconflow": Vendor("硅基流动", "https://api.siliconflow.cn/v1"),
    "kimi": Vendor("Kimi", "https://api.moonshot.cn/v1"),
    "zhipu": Vendor("智谱", "https://open.bigmodel.cn/api/paas/v4"),
    "doubao": Vendor("豆包", "https://ark.cn-beijing.volces.com/api/v3"),
    "gemini": Vendor("Gemini", USUAL_URLS["gemini"]),
    "anthropic": Vendor("Claude", USUAL_URLS["anthropic"], "anthropic"),
    "openai": Vendor("OpenAI", USUAL_URLS["openai_responses"], "openai_responses"),
    "openrouter": Vendor("OpenRouter", "https://openrouter.ai/api/v1"),
    "ollama": Vendor("本机的 Ollama", "http://127.0.0.1:11434/v1"),
}


def is_fresh(core: Core) -> bool:
    """Whether nothing has been set up yet."""
    if core.models.has("think") or core.accounts.connected:
        return False
    return all(known.chat.is_simulated for known in core.store.chats.all())


def wrong(field: str, cause: object) -> InvalidSettingsError:
    return InvalidSettingsError("模型", {field: str(cause)})


def read_access(url: str, typed_keys: str, chosen: str) -> tuple[str, list[str], str]:
    """The base address, the keys and the protocol, from what was typed and chosen."""
    try:
        url = base_url(url, protocol := protocol_of(url, chosen))
    except UserError as error:
        raise wrong("url", error) from None
    try:
        keys = [key for typed in re.split(r"[,，;；\n]", typed_keys) if (key := clean_key(typed))]
    except UserError as error:
        raise wrong("key", error) from None
    return url, keys, protocol


class Providers:
    """Every change applies at once."""

    def __init__(self, core: Core | Host) -> None:
        self._config, self._models = core.config, core.models
        self._trash = core.trash

    def all(self) -> dict[str, ProviderEntry]:
        """The providers in the file, by label. Those that cannot be read are left out."""
        found = {}
        for label, raw in read_providers(self._config.paths.providers)[0].items():
            with contextlib.suppress(UserError):
                Catalog().add("", entry := validate(ProviderEntry, raw, ""))
                if entry.provider_type not in FOREIGN_PROVIDERS:
                    found[str(label)] = entry
        return found

    def get(self, label: str) -> ProviderEntry:
        if not (entry := self.all().get(label)):
            raise UserError(f"没有服务商 {label}，它可能刚被删掉或改坏了")
        return entry

    async def add(self, name: str, url: str, keys: list[str], protocol: str) -> str:
        """Return its label. No other is touched, and the same address and keys add nothing."""
        for label, known in self.all().items():
            if (known.base, known.secrets, known.protocol) == (url, keys, protocol):
                return label
        async with self._editing() as raw:
            label = _free(raw, name)
            new = {"provider_name": label, "provider_type": protocol, "url": url}
            raw[label] = new | {"api_key": _written(keys), "models": []}
        return label

    def keys_for(self, label: str, url: str, keys: list[str], more: bool = False) -> list[str]:
        """The keys to use at `url`: those typed, else its own. They never go to a new host."""
        old = self.get(label)
        if not _moved(old, url):
            return keys or old.secrets
        if more or not (keys or is_local(url)):
            raise wrong("key", "换了地址就要重新填密钥，原来的密钥不会发给新地址")
        return keys

    async def change(
        self, label: str, name: str, url: str, keys: list[str], protocol: str, more: bool
    ) -> bool:
        """New keys replace the old, or with `more` follow them. Say whether a copy was kept."""
        old, name = self.get(label), name.strip() or label
        held = [key.model_dump() for key in old.api_key if key.key]
        rekeyed = self.keys_for(label, url, keys, more) != old.secrets
        renamed = name != (old.provider_name or label)
        readdressed = (url, protocol) != (old.base, old.protocol)
        if not (renamed or rekeyed or readdressed):
            return False
        replaced = url != old.base or (rekeyed and bool(held) and not more)
        copy = self._copy_of(label, "access", "换了地址或密钥") if replaced else None
        async with self._trash.keeping(copy), self._editing() as raw:
            provider = _provider(raw, label)
            if renamed:
                provider["provider_name"] = name
            if readdressed:
                provider["url"] = url
            left_gemini = _moved(old, url) and old.provider_type == "gemini"
            if left_gemini or protocol != protocol_of(url, old.provider_type):
                provider["provider_type"] = protocol
            if more and rekeyed:
                added = [{"name": f"key{len(held) + n}", "key": k} for n, k in enumerate(keys, 1)]
                provider["api_key"] = [*held, *added]
            elif rekeyed or _moved(old, url):
                provider["api_key"] = _written(keys)
                for model in provider["models"]:
                    model.pop("api_key", None)
        return replaced

    async def remove(self, label: str) -> None:
        names = [model.title for model in self.get(label).models]
        copy = self._copy_of(label, "whole", "删除")
        async with self._trash.keeping(copy), self._editing() as raw:
            del raw[_key(raw, label)]
        for name in names:
            self._rename(name, "")

    async def save_model(self, label: str, old: str, values: Raw) -> None:
        """Add a model, or change the one named `old`. A value of None removes its key."""
        known = self.all()
        place = _place(self.get(label), old) if old else -1
        async with self._editing() as raw:
            provider = _provider(raw, label)
            if not old:
                provider["models"].append({})
            _merge(provider["models"][place], values)
            name = validate(ModelEntry, provider["models"][place], "模型").title
            if name != old and any(m.title == name for p in known.values() for m in p.models):
                raise wrong("name", f"已经有叫 {name} 的模型了，请给这个起个别的名字")
            Catalog().add(label, validate(ProviderEntry, provider, "模型"))
        self._rename(old, name)

    async def remove_model(self, label: str, name: str) -> None:
        place = _place(self.get(label), name)
        copy = self._copy_of(label, "model", "删除", name)
        async with self._trash.keeping(copy), self._editing() as raw:
            del _provider(raw, label)["models"][place]
        self._rename(name, "")

    async def bring_back(self, copy: Copy) -> str:
        """Only the part that went comes back, so whatever was set up since then stays."""
        label, part, known = copy.data["label"], copy.data["part"], self.all()
        if COPIED not in copy.files:
            raise UserError("这份副本带着密钥，不在备份里，只能在原来的电脑上找回")
        then = parse_yaml(copy.files[COPIED].decode(), COPIED)
        entry = validate(ProviderEntry, then, "副本")
        merging = label in known and part != "whole"
        if part == "model" and merging:
            model = then["models"][_place(entry, copy.name)]
            if known[label].base != entry.base:
                model.pop("api_key", None)
            await self.save_model(label, "", model)
        elif merging:
            replaced = self._copy_of(label, "access", "找回旧的一份时被换下")
            async with self._trash.keeping(replaced), self._editing() as raw:
                provider = _provider(raw, label)
                _merge(provider, {key: then.get(key) for key in ACCESS})
                own = dict(zip((m.title for m in entry.models), then["models"], strict=True))
                for model, now in zip(known[label].models, provider["models"], strict=True):
                    _merge(now, {"api_key": own.get(model.title, {}).get("api_key")})
        else:
            async with self._editing() as raw:
                if (free := _free(raw, label)) != label:
                    then["provider_name"] = free
                raw[free] = then
        self._reassign(copy.data["roles"])
        return f"已找回 {copy.name}" + ("原来的地址和密钥" if merging and part == "access" else "")

    def _copy_of(self, label: str, part: str, why: str, model: str = "") -> Copy:
        entry, settings = self.get(label), self._config.settings
        names = [model] if model else [m.title for m in entry.models if part == "whole"]
        roles = {
            key: getattr(settings, key) for key in ROLE_KEYS if getattr(settings, key) in names
        }
        roles["model_fallbacks"] = [name for name in settings.model_fallbacks if name in names]
        provider = _provider(_copy(read_providers(self._config.paths.providers)[0]), label)
        text = yaml.safe_dump(provider, allow_unicode=True, sort_keys=False)
        data = {"label": label, "part": part, "roles": roles}
        name = model or entry.provider_name or label
        return Copy("provider", name, why, entry.base, data, {COPIED: text.encode()})

    def _reassign(self, roles: Raw) -> None:
        """Give models their old roles again, where no other has been chosen since."""
        settings, spares = self._config.settings, roles["model_fallbacks"]
        changes = {k: roles[k] for k in ROLE_KEYS if k in roles and not getattr(settings, k)}
        if spares:
            changes["model_fallbacks"] = [*dict.fromkeys((*settings.model_fallbacks, *spares))]
        if changes:
            self._config.update(changes)

    def _rename(self, old: str, new: str) -> None:
        if not old or old in self._models.catalog.models:
            return
        settings = self._config.settings
        changes: Raw = {key: new for key in ROLE_KEYS if getattr(settings, key) == old}
        if old in settings.model_fallbacks:
            renamed = (new if name == old else name for name in settings.model_fallbacks)
            changes["model_fallbacks"] = [*filter(None, renamed)]
        if changes:
            self._config.update(changes)

    @contextlib.asynccontextmanager
    async def _editing(self) -> AsyncIterator[Raw]:
        path = self._config.paths.providers
        raw, text = read_providers(path)
        yield (edited := _copy(raw))
        if edited != raw:
            write_file(path, with_comments(edited, text))
        await self._models.reload()


def _copy(value: Any) -> Any:
    """Unlike `deepcopy`, this parts what an alias shared, so that one edit changes one place."""
    if isinstance(value, dict):
        return {key: _copy(item) for key, item in value.items()}
    return [*map(_copy, value)] if isinstance(value, list) else value


def _moved(old: ProviderEntry, url: str) -> bool:
    return urlsplit(url)[:2] != urlsplit(old.base)[:2]


def _free(raw: Raw, name: str) -> str:
    labels = (name, *(f"{name} {number}" for number in range(2, len(raw) + 3)))
    return next(label for label in labels if label not in map(str, raw))


def _key(raw: Raw, label: str) -> Any:
    return next(key for key in raw if str(key) == label)


def _provider(raw: Raw, label: str) -> Raw:
    """The provider's mapping, with its keys and its models in their usual spelling."""
    key = _key(raw, label)
    provider = raw[key] = _lowered(raw[key], ProviderEntry)
    listed = provider["models"] if isinstance(provider["models"], list) else [provider["models"]]
    mappings = (item if isinstance(item, dict) else {"model": item} for item in listed)
    provider["models"] = [_lowered(item, ModelEntry) for item in mappings]
    return provider


def _lowered(raw: Raw, kind: type[ProviderEntry | ModelEntry]) -> Raw:
    usual = {key: str(key).strip().lower() for key in raw}
    return {usual[k] if usual[k] in kind.model_fields else k: item for k, item in raw.items()}


def _place(provider: ProviderEntry, name: str) -> int:
    if name not in (names := [model.title for model in provider.models]):
        raise UserError(f"没有模型 {name}，它可能刚被删掉了")
    return names.index(name)


def _merge(target: Raw, values: Raw) -> None:
    for key, value in values.items():
        if value is None:
            target.pop(key, None)
        elif key == "pricing" and isinstance(target.get(key), dict):
            _merge(target[key], value)
        else:
            target[key] = value


def _written(keys: list[str]) -> Any:
    if len(keys) < 2:
        return "".join(keys)
    return [{"name": f"key{number}", "key": key} for number, key in enumerate(keys, 1)]
