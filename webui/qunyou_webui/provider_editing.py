"""Changing provider.yml for the owner. Unknown keys are kept, and a broken file is left alone."""

import contextlib
import io
import re
from collections.abc import AsyncIterator
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from qunyou.agent.core import Core
from qunyou.chat.types import UserError
from qunyou.config.files import write_file
from qunyou.config.providers import (
    FOREIGN_PROVIDERS,
    USUAL_URLS,
    Catalog,
    ModelEntry,
    ProviderEntry,
    base_url,
    clean_key,
    is_local,
    read_providers,
)
from qunyou.config.section import InvalidSettingsError, validate
from qunyou.llm.models import ROLES

Raw = dict[Any, Any]


class Vendor(NamedTuple):
    name: str
    url: str


VENDORS = {
    "deepseek": Vendor("DeepSeek", USUAL_URLS["deepseek"]),
    "qwen": Vendor("通义千问", "https://dashscope.aliyuncs.com/compatible-mode/v1"),
    "siliconflow": Vendor("硅基流动", "https://api.siliconflow.cn/v1"),
    "kimi": Vendor("Kimi", "https://api.moonshot.cn/v1"),
    "zhipu": Vendor("智谱", "https://open.bigmodel.cn/api/paas/v4"),
    "doubao": Vendor("豆包", "https://ark.cn-beijing.volces.com/api/v3"),
    "gemini": Vendor("Gemini", USUAL_URLS["gemini"]),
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


def read_access(url: str, typed_keys: str) -> tuple[str, list[str]]:
    """The base address and the keys, from what was typed."""
    try:
        url = base_url(url)
    except UserError as error:
        raise wrong("url", error) from None
    try:
        keys = [key for typed in re.split(r"[,，;；\n]", typed_keys) if (key := clean_key(typed))]
    except UserError as error:
        raise wrong("key", error) from None
    return url, keys


class Providers:
    """Every change applies at once."""

    def __init__(self, core: Core) -> None:
        self._config, self._models = core.config, core.models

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

    async def add(self, name: str, url: str, keys: list[str]) -> str:
        """Return its label. One that was left without models is filled in again."""
        known = self.all()
        async with self._editing() as raw:
            taken = {str(key) for key in raw if str(key) not in known or known[str(key)].models}
            labels = (name, *(f"{name} {number}" for number in range(2, len(raw) + 3)))
            label = next(label for label in labels if label not in taken)
            new = {"provider_name": label, "provider_type": "openai", "url": url}
            raw[label] = raw.get(label, {}) | new | {"api_key": _written(keys), "models": []}
        return label

    async def change(self, label: str, name: str, url: str, keys: list[str], more: bool) -> None:
        """New keys replace the old, or with `more` follow them. Keys never go to a new host."""
        old = self.get(label)
        held = [key.model_dump() for key in old.api_key if key.key]
        moved = urlsplit(url)[:2] != urlsplit(old.base)[:2]
        if moved and (more or not (keys or is_local(url))):
            raise wrong("key", "换了地址就要重新填密钥，原来的密钥不会发给新地址")
        async with self._editing() as raw:
            provider = _provider(raw, label)
            provider |= {"provider_name": name.strip() or label, "url": url}
            if moved and old.provider_type == "gemini":
                provider["provider_type"] = "openai"
            if more and keys:
                added = [{"name": f"key{len(held) + n}", "key": k} for n, k in enumerate(keys, 1)]
                provider["api_key"] = [*held, *added]
            elif keys or moved:
                provider["api_key"] = _written(keys)
                for model in provider["models"]:
                    model.pop("api_key", None)

    async def remove(self, label: str) -> None:
        names = [model.title for model in self.get(label).models]
        async with self._editing() as raw:
            del raw[_key(raw, label)]
        for name in names:
            self._rename(name, "")

    async def save_model(self, label: str, old: str, values: Raw) -> None:
        """Add a model, or change the one named `old`. A value of None removes its key."""
        known = self.all()
        place = _place(self.get(label), old) if old else None
        name = validate(ModelEntry, values, "模型").title
        if name != old and any(m.title == name for p in known.values() for m in p.models):
            raise wrong("name", f"已经有叫 {name} 的模型了，请给这个起个别的名字")
        async with self._editing() as raw:
            provider = _provider(raw, label)
            if place is None:
                provider["models"].append({})
            _merge(provider["models"][-1 if place is None else place], values)
            Catalog().add(label, validate(ProviderEntry, provider, "模型"))
        self._rename(old, name)

    async def remove_model(self, label: str, name: str) -> None:
        place = _place(self.get(label), name)
        async with self._editing() as raw:
            del _provider(raw, label)["models"][place]
        self._rename(name, "")

    def _rename(self, old: str, new: str) -> None:
        if not old or old in self._models.catalog.models:
            return
        settings = self._config.settings
        keys = (f"model_{role}" for role in ROLES)
        changes: Raw = {key: new for key in keys if getattr(settings, key) == old}
        if old in settings.model_fallbacks:
            renamed = (new if name == old else name for name in settings.model_fallbacks)
            changes["model_fallbacks"] = [*filter(None, renamed)]
        if changes:
            self._config.update(changes)

    @contextlib.asynccontextmanager
    async def _editing(self) -> AsyncIterator[Raw]:
        path = self._config.paths.providers
        raw, text = read_providers(path)
        yield (raw := _copy(raw))
        write_file(path, _as_yaml(raw, text))
        await self._models.reload()


def _as_yaml(raw: Raw, old: str) -> str:
    """With the comments of `old`. Those whose entry is gone move to the end."""
    from ruamel.yaml import YAML

    yaml, written = YAML(), io.StringIO()
    yaml.preserve_quotes, yaml.width = True, 4096
    commented = _commented(raw, yaml.load(old))
    yaml.version = (1, 1)  # As PyYAML reads it: there `on` is no text, and `1e-05` no number.
    yaml.dump(commented, written)
    new = written.getvalue().replace("%YAML 1.1\n---\n", "", 1)
    comments = re.findall(r"(?m)(?:^|\s)(#.*\S)", old)
    return new + "".join(f"{comment}\n" for comment in comments if comment not in new)


def _commented(value: Any, old: Any) -> Any:
    """`value`, with the comments that were read into `old`. A list's item goes by its first key."""
    from ruamel.yaml.comments import CommentedMap, CommentedSeq

    def first(item: Any) -> Any:
        return next(iter(item.items()), None) if isinstance(item, dict) else item

    new: Any
    if value and isinstance(value, dict) and isinstance(old, dict):
        new = CommentedMap({key: _commented(item, old.get(key)) for key, item in value.items()})
        places = {key: key for key in value if key in old}
    elif value and isinstance(value, list) and isinstance(old, list):
        known = {repr(first(item)): item for item in old}
        new = CommentedSeq(_commented(item, known.get(repr(first(item)))) for item in value)
        places = {n: old.index(v) for n, v in enumerate(value) if isinstance(v, str) and v in old}
    else:
        return old if isinstance(old, str) and old == value else value
    if not old.fa.flow_style():
        # Moved, not copied: ruamel writes broken YAML when an alias repeats a comment.
        new.ca.comment, old.ca.comment, notes = old.ca.comment, None, old.ca.items
        new.ca.items.update({now: notes.pop(then) for now, then in places.items() if then in notes})
    return new


def _copy(value: Any) -> Any:
    """Unlike `deepcopy`, this parts what an alias shared, so that one edit changes one place."""
    if isinstance(value, dict):
        return {key: _copy(item) for key, item in value.items()}
    return [*map(_copy, value)] if isinstance(value, list) else value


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
