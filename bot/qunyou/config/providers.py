"""provider.yml in all its generations, and the three variables that can stand in for it."""

import ipaddress
import json
import re
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit, urlunsplit

import yaml
from pydantic import Field, field_validator, model_validator

from qunyou.chat.types import UserError
from qunyou.config.environment import Environment
from qunyou.config.files import parse_yaml, read_optional
from qunyou.config.section import Section, Words, split_words, validate

MAX_FILE_CHARS = 500_000
MAX_VALUES = 50_000
ENVIRONMENT = "环境变量"
USUAL_URLS = {
    "deepseek": "https://api.deepseek.com/v1",
    "gemini": "https://generativelanguage.googleapis.com/v1beta/openai",
    "anthropic": "https://api.anthropic.com/v1",
    "openai_responses": "https://api.openai.com/v1",
}
ENDPOINTS = {
    "openai": "/chat/completions",
    "anthropic": "/messages",
    "openai_responses": "/responses",
}
"""By protocol. Any other `provider_type` speaks the first."""
FOREIGN_PROVIDERS = ("tts", "sys1")
CHAT_TYPES = {"chat", "general", "tool", "work", "think", "judge", "memory", "summary"}
USEFUL_TYPES = {*CHAT_TYPES, "image", "embedding", "transcribe", "speech", "draw"}


class Pricing(Section):
    """Yuan per million tokens, and in `call` for each call."""

    input: float = Field(0, ge=0)
    output: float = Field(0, ge=0)
    cache_hit: float | None = Field(None, ge=0)
    cache_write: float | None = Field(None, ge=0)
    call: float = Field(0, ge=0)


class ModelEntry(Section):
    model: str
    name: str = ""
    type: Words = ()
    temperature: float | None = Field(None, ge=0)
    data: dict[str, Any] = Field(default_factory=dict)
    pricing: Pricing | None = None
    api_key: Words = Field((), repr=False)
    stream: bool = False
    tool_calls: Literal["auto", "text"] = "auto"
    context_size: int = Field(0, ge=0)

    @property
    def title(self) -> str:
        return self.name.strip() or self.model.strip()

    @property
    def kinds(self) -> set[str]:
        """Its types, in one vocabulary."""
        words = split_words(unicodedata.normalize("NFKC", ",".join(self.type) or "chat").lower())
        return {word.removeprefix("atri-").replace("vision", "image") for word in words}

    @field_validator("model")
    @classmethod
    def _one_id(cls, model: str) -> str:
        if re.match(r"(?i)(model|name)\s*[:：]", model):
            raise ValueError("的冒号要用半角，后面再加一个空格")
        if re.search(r"[，、]|, ", model):
            raise ValueError("只能写一个模型；有几个就写几行，每行以 - 开头")
        return model.strip().strip("“”‘’")

    @field_validator("data")
    @classmethod
    def _sendable(cls, data: dict[str, Any]) -> dict[str, Any]:
        try:
            json.dumps(data, allow_nan=False)
        except (TypeError, ValueError):
            raise ValueError("只能包含文字、数字、列表和对象；日期请加上引号") from None
        return data


class KeyEntry(Section):
    name: str = ""
    key: str = Field("", repr=False)


class ProviderEntry(Section):
    provider_name: str = ""
    provider_type: str = "openai"
    url: str = ""
    api_key: tuple[KeyEntry, ...] = ()
    models: tuple[ModelEntry, ...]

    @property
    def base(self) -> str:
        """Raises `UserError` if the address is bad."""
        vendor = self.provider_type
        ignored = vendor == "gemini" and "/openai" not in self.url
        typed = USUAL_URLS.get(vendor, "") if ignored or not self.url else self.url
        return base_url(typed, self.protocol)

    @property
    def protocol(self) -> str:
        return protocol_of(self.url, self.provider_type)

    @property
    def secrets(self) -> list[str]:
        return [key for entry in self.api_key if (key := clean_key(entry.key))]

    @model_validator(mode="before")
    @classmethod
    def _half_width(cls, data: Any) -> Any:
        if isinstance(data, str) and "：" in data:
            raise ValueError("里有全角的 ： ，请改成半角，后面再加一个空格")
        return data

    @field_validator("provider_type")
    @classmethod
    def _word(cls, word: str) -> str:
        return unicodedata.normalize("NFKC", word).strip(" .。").lower()

    @field_validator("api_key", mode="before")
    @classmethod
    def _keys(cls, keys: Any) -> Any:
        listed = keys if isinstance(keys, list) else [keys]
        return [key if isinstance(key, dict) else {"key": key} for key in listed]

    @field_validator("models", mode="before")
    @classmethod
    def _models(cls, models: Any) -> Any:
        listed = models if isinstance(models, list) else [models]
        return [{"model": model} if isinstance(model, str) else model for model in listed]


@dataclass(frozen=True)
class Model:
    name: str
    provider: str
    url: str
    keys: tuple[str, ...] = field(repr=False)
    types: frozenset[str]
    entry: ModelEntry
    vendor: str = "openai"
    protocol: str = "openai"

    @property
    def endpoint(self) -> str:
        return self.url + ENDPOINTS[self.protocol]

    @property
    def chats(self) -> bool:
        return bool(self.types & CHAT_TYPES)


@dataclass
class Catalog:
    models: dict[str, Model] = field(default_factory=dict)
    keys: set[str] = field(default_factory=set, repr=False)
    problems: dict[str, str] = field(default_factory=dict)
    """Why each skipped provider was skipped, by its label."""
    notes: list[str] = field(default_factory=list)
    labels: dict[str, str] = field(default_factory=dict)
    """The label in the file under which each model stands."""

    def add(self, label: str, entry: ProviderEntry) -> None:
        """Add all of a provider's models, or raise `UserError` and add none."""
        provider, vendor = entry.provider_name.strip() or label, entry.provider_type
        self.keys.update(entry.secrets)
        if vendor in FOREIGN_PROVIDERS:
            self.notes.append(f"{provider} 是 {vendor} 类型的服务商，用不上，已忽略")
            return
        url, models = entry.base, []
        for item in entry.models:
            name, keys = item.title, _keys_of(item, entry)
            self.keys.update(keys)
            types = {"embedding"} if vendor == "embedding" else item.kinds
            if not name:
                raise UserError("有一个模型没有填 model")
            if not types & USEFUL_TYPES:
                self.notes.append(f"{name} 的类型是 {'、'.join(item.type)}，不会自动用上")
            if not keys and url.startswith("https:") and not is_local(url):
                self.notes.append(f"{provider} 还没有填密钥，{name} 没有启用")
            else:
                kinds = frozenset(types)
                models.append(Model(name, provider, url, keys, kinds, item, vendor, entry.protocol))
        for model in models:
            if self.models.setdefault(model.name, model) is model:
                self.labels[model.name] = label
            else:
                self.notes.append(f"有两个模型都叫 {model.name}，只用第一个")


def _keys_of(item: ModelEntry, entry: ProviderEntry) -> tuple[str, ...]:
    """A model that names no key begins with the first, and may go on to the others."""
    every = [key.key for key in entry.api_key]
    named = {key.name: key.key for key in entry.api_key}
    chosen = [
        key
        for word in item.api_key or ("all",)
        for key in (every if word.lower() in ("all", "*") else [named.get(word, word)])
    ]
    return tuple(dict.fromkeys(filter(None, map(clean_key, chosen))))


def clean_key(typed: str) -> str:
    key = unicodedata.normalize("NFKC", typed).strip().strip("\"'“”‘’\u200b\ufeff")
    key = re.sub(r"(?i)^bearer\s+", "", key)
    if not re.fullmatch(r"[!-~]*", key):
        raise UserError("密钥里有空格、汉字或看不见的字符，请重新复制")
    return key


def protocol_of(url: str, provider_type: str = "") -> str:
    """The type's own protocol if it has one, else that of the endpoint which was typed."""
    if provider_type != "openai" and provider_type in ENDPOINTS:
        return provider_type
    typed = url.strip().rstrip("/").lower()
    return next((name for name, path in ENDPOINTS.items() if typed.endswith(path)), "openai")


def base_url(typed: str, protocol: str = "openai") -> str:
    """The base, from a bare host, a base, or a full endpoint."""
    text = unicodedata.normalize("NFKC", typed).replace("。", ".").strip().strip("\"'“”")
    if not text:
        raise UserError("没有填接口地址（url）")
    try:
        if "://" not in text:
            text = f"{'http' if is_local(f'//{text}') else 'https'}://{text}"
        parts = urlsplit(text)
        good = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        good = False
    if not good or re.search(r"[\s@?#]", text):
        raise UserError("接口地址应该像 https://api.example.com/v1，不带空格、账号和 ? 参数")
    endings = "|".join([*ENDPOINTS.values(), "/embeddings"])
    path = re.sub(f"(?i)({endings})$", "", parts.path.rstrip("/"))
    if protocol == "anthropic":  # Its clients add /v1, so that vendors give addresses without.
        path = f"{path.removesuffix('/v1')}/v1"
    return urlunsplit((parts.scheme, parts.netloc.lower(), path or "/v1", "", ""))


def is_local(url: str) -> bool:
    """Whether the server is on this machine or its network, where it may need no key."""
    host = urlsplit(url).hostname or ""
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith((".local", ".internal", ".lan"))


class _Loader(yaml.SafeLoader):
    """Plain YAML drops the first of two equal keys, and reads a key such as 0123 as octal."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node, seen = super().compose_mapping_node(anchor), set()
        for key, value in node.value:
            if not isinstance(name := key.value, str):
                continue
            if name in seen:
                raise yaml.MarkedYAMLError(problem="duplicate key", problem_mark=key.start_mark)
            seen.add(name)
            if name.lower() in ("api_key", "key", "model", "name"):
                for item in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    item.tag = re.sub(r":(int|float)$", ":str", item.tag)
        return node


def read_providers(path: Path) -> tuple[dict[Any, Any], str]:
    """The file's mapping and its text. Raises `UserError` if the file as a whole is broken."""
    text = read_optional(path)
    if len(text) > MAX_FILE_CHARS:
        raise UserError(f"{path.name} 太大：最多 {MAX_FILE_CHARS} 个字符")
    raw = parse_yaml(text, path.name, _Loader) or {}
    values = [raw]
    for value in values:  # Aliases can make a short file hold a vast, or an endless, tree.
        if isinstance(value, dict | list):
            values += value.values() if isinstance(value, dict) else value
        if len(values) > MAX_VALUES:
            raise UserError(f"{path.name} 太大：展开 * 引用以后最多 {MAX_VALUES} 项")
    if not isinstance(raw, dict):
        colon = "（有全角的 ： ，请改成半角）" if "：" in text else ""
        raise UserError(f"{path.name} 第 1 行：每个服务商应该以“名字:”开头{colon}")
    return raw, text


def catalog_of(raw: dict[Any, Any], text: str, env: Environment) -> Catalog:
    """A bad provider is reported and skipped; the others still load."""
    catalog = Catalog()
    for key, value in raw.items():
        label = str(key)
        found = re.search(rf"(?m)^[\"']?{re.escape(label)}[\"']?\s*:", text)
        before = text.count("\n", 0, found.start()) if found else 0
        source = "\n" * before + text[found.start() :] if found else ""
        try:
            entry = validate(ProviderEntry, value, f"服务商 {label}，provider.yml", source)
        except UserError as error:
            placed = str(error).replace("provider.yml：", f"provider.yml 第 {before + 1} 行：", 1)
            catalog.problems[label] = placed
            continue
        try:
            catalog.add(label, entry)
        except UserError as error:
            catalog.problems[label] = f"服务商 {label}，provider.yml 第 {before + 1} 行：{error}"
    if env.base_url or env.model or env.api_key:
        try:
            _add_environment(catalog, env)
        except UserError as error:
            catalog.problems[""] = f"环境变量里的模型用不了：{error}"
    return catalog


def _add_environment(catalog: Catalog, env: Environment) -> None:
    catalog.keys.add(env.api_key)
    for variable, value in (("QUNYOU_BASE_URL", env.base_url), ("QUNYOU_MODEL", env.model)):
        if not value:
            raise UserError(f"缺少 {variable}")
    protocol = protocol_of(env.base_url)
    url, keys = base_url(env.base_url, protocol), tuple(filter(None, [clean_key(env.api_key)]))
    entry = ModelEntry.model_validate({"model": env.model})
    model = Model(env.model, ENVIRONMENT, url, keys, frozenset({"chat"}), entry, protocol=protocol)
    catalog.keys.update(keys)
    catalog.models.setdefault(model.name, model)
