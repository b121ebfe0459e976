"""The one way to a model: by role, under the caps, with fallbacks."""

import asyncio
import math
import time
from collections.abc import Sequence
from functools import partial
from typing import get_args
from urllib.parse import urlsplit

from qunyou.chat.alerts import Alerts
from qunyou.chat.types import Chat, UserError
from qunyou.config.current import Config
from qunyou.config.providers import ENVIRONMENT, Catalog, Model, catalog_of, read_providers
from qunyou.config.settings import Settings
from qunyou.llm.client import Client
from qunyou.llm.failures import TryError, scrub
from qunyou.llm.http import Http
from qunyou.llm.ledger import Ledger
from qunyou.llm.media import Post
from qunyou.llm.meter import Meter
from qunyou.llm.types import Answer, MediaRole, ModelError, Request, Role
from qunyou.llm.wire import Json
from qunyou.store.store import Store

REST_SECONDS = 60
"""How long a model that failed stands behind its fallbacks."""
CONTEXT_TOKENS = 64_000
OLLAMA_CONTEXT_TOKENS = 4096
"""Ollama cuts a longer prompt without a word."""
MISSING = {"image": "识图模型", "embedding": "向量模型"}
MISSING |= {"transcribe": "语音识别模型", "speech": "语音合成模型", "draw": "画图模型"}
"""The roles that only a model of their own type fills unasked."""
ROLES: tuple[Role, ...] = get_args(Role)
MEDIA: tuple[Role, ...] = get_args(MediaRole)
TYPES: dict[Role, tuple[str, ...]] = {
    "think": ("think", "tool"),
    "chat": (),
    "judge": ("judge", "work"),
    "memory": ("memory", "summary", "work"),
    "lore": ("judge", "work"),
    "skillify": ("summary", "work"),
    "image": ("image",),
    "embedding": ("embedding",),
    **{role: (role,) for role in MEDIA},
}
"""The types in provider.yml that are meant for each role."""


class Models:
    def __init__(self, config: Config, store: Store, alerts: Alerts, http: Http) -> None:
        self.ledger = Ledger(config, store.database, alerts)
        self.catalog = Catalog()
        self._config, self._alerts, self._http = config, alerts, http
        self._clients: dict[str, Client] = {}
        self._keys: set[str] = set()
        self._routed: tuple[Settings, dict[Role, list[Client]]] | None = None

    def has(self, role: Role) -> bool:
        return bool(self._route(role))

    def name(self, role: Role) -> str:
        return clients[0].model.name if (clients := self._route(role)) else ""

    def context_size(self, role: Role) -> int:
        if not (clients := self._route(role)):
            return CONTEXT_TOKENS
        model = clients[0].model
        usual = OLLAMA_CONTEXT_TOKENS if ":11434" in model.url else CONTEXT_TOKENS
        return model.entry.context_size or usual

    def provider_names(self) -> list[str]:
        """For members. The provider that variables give has no name but its host."""
        names = (
            str(urlsplit(model.url).hostname) if model.provider == ENVIRONMENT else model.provider
            for model in self.catalog.models.values()
        )
        return list(dict.fromkeys(names))

    def unpriced(self) -> list[str]:
        """The models in use whose calls no cap in yuan can see."""
        models = (client.model for role in ROLES for client in self._route(role))
        return list(dict.fromkeys(model.name for model in models if not model.entry.pricing))

    def conceal(self, key: str) -> None:
        """Have `scrub` take out a key that is no provider's."""
        self._keys.add(key)

    def scrub(self, text: str) -> str:
        """The text without any key that this process has known."""
        return scrub(text, self._keys)

    async def ask(self, request: Request) -> Answer:
        clients, began = self._needed(request.role), time.monotonic()
        try:
            async with asyncio.timeout(request.deadline):
                await self.ledger.room(request)
        except TimeoutError:
            raise ModelError("unavailable", "额度快用完了，没等到前面的调用结算") from None
        now = time.monotonic()
        clients = sorted(clients, key=lambda c: now < c.failed + REST_SECONDS)
        end = (now if request.deadline is None else began) + self._seconds(request)
        errors: list[tuple[Model, TryError]] = []
        for client in clients:
            last, left = client is clients[-1], end - time.monotonic()
            if client.failed > -math.inf:
                client.failed = now  # One call finds out whether it is back; the others don't wait.
            try:
                answer = await client.ask(request, left if last else left / 2, retry=last)
            except TryError as error:
                errors.append((client.model, error))
                if error.kind not in ("refused", "overflow"):
                    client.failed = time.monotonic()
                if error.kind == "unavailable":
                    used = partial(self._is_used, client)
                    self._alerts.report(*self._trouble(client.model, error), tell=False, lasts=used)
                continue
            client.failed = -math.inf
            self._alerts.clear(f"model {client.model.name}")
            return answer
        raise self._error(errors)

    async def embed(
        self,
        texts: Sequence[str],
        chat: Chat | None = None,
        background: bool = False,
        deadline: float | None = None,
    ) -> list[list[float]]:
        """A vector for each text, in order. `deadline` is for all of them together."""
        client = self._needed("embedding")[0]
        request = Request("embedding", "向量", (), chat, background=background, deadline=deadline)
        filled = [text if text.strip() else "（空）" for text in texts]
        try:
            async with asyncio.timeout(deadline):
                return await client.embed(request, filled, self._seconds(request))
        except TimeoutError:
            raise self._error([(client.model, TryError(f"等了 {deadline} 秒还没有答完"))]) from None
        except TryError as error:
            raise self._error([(client.model, error)]) from None

    def able(self, role: Role) -> dict[str, Model]:
        """By name: the role's model, then the others of its type."""
        typed = [model for model in self.catalog.models.values() if role in model.types]
        return {m.name: m for m in (*(client.model for client in self._route(role)), *typed)}

    def model(self, role: Role, name: str = "") -> Model:
        """The role's model, or another that is `able`. Raises `ModelError`."""
        return self.able(role).get(name) or self._needed(role)[0].model

    async def post(self, model: Model, request: Request, post: Post) -> Json:
        """One call for a media role."""
        client = self._clients.get(model.name) or self._needed(request.role)[0]
        try:
            body = await client.post(request, post, self._seconds(request))
        except TryError as error:
            if error.kind == "unavailable":
                used = partial(self._is_used, client)
                self._alerts.report(*self._trouble(model, error), tell=False, lasts=used)
            raise self._error([(model, error)]) from None
        self._alerts.clear(f"model {model.name}")
        return body

    def client(self, model: Model, alerts: Alerts, *, capped: bool = False) -> Client:
        """A client of its own, for trying a model out. What it spends is in the ledger."""
        meter = Meter(self.ledger, model, capped=capped)
        return Client(model, self._config, self._http, meter, alerts)

    async def reload(self) -> list[str]:
        """Whatever is broken in the file keeps its last good state."""
        old, env = self.catalog, self._config.env
        try:
            new = catalog_of(*read_providers(self._config.paths.providers), env)
        except UserError as error:
            new = catalog_of({}, "", env)
            new.problems |= dict.fromkeys([*old.labels.values(), "provider.yml"], str(error))
        kept = {name: label for name, label in old.labels.items() if label in new.problems}
        new.labels |= kept
        new.models = {name: old.models[name] for name in kept} | new.models
        self._keys = self._keys | new.keys
        changed = [
            name
            for name in {**new.models, **old.models}
            if new.models.get(name) != old.models.get(name)
        ]
        self.catalog, self._routed = new, None
        for name in changed:
            self.renew(name)
        problems = [self.scrub(text) for text in dict.fromkeys(new.problems.values())]
        if problems:
            self._alerts.report("providers", "；".join(problems), tell=False)
        else:
            self._alerts.clear("providers")
        notes = [note for note in new.notes if note not in old.notes]
        return [*([f"模型：{'、'.join(changed)}"] if changed else []), *problems, *notes]

    def renew(self, name: str) -> None:
        """Forget a model's troubles, now that it has changed or passed a test."""
        if client := self._clients.pop(name, None):
            self._alerts.clear(f"model {name}")
            self._alerts.clear(f"protocol {name}")
            for place in range(len(client.model.keys) or 1):
                self._alerts.clear(f"key {client.model.provider} {place}")
        if model := self.catalog.models.get(name):
            self._clients[name] = self.client(model, self._alerts, capped=True)
        self._routed = None

    def _route(self, role: Role) -> list[Client]:
        settings = self._config.settings
        if not self._routed or self._routed[0] is not settings:
            routes = {
                role: [self._clients[model.name] for model in route(self.catalog, settings, role)]
                for role in ROLES
            }
            self._routed = settings, routes
            self._alerts.follow("roles", self._unknown_roles, tell=False)
        return self._routed[1][role]

    def _is_used(self, client: Client) -> bool:
        return any(client in self._route(role) for role in ROLES)

    def _unknown_roles(self) -> str:
        names = unknown_names(self.catalog, self._config.settings) if self.catalog.models else []
        return f"设置里的模型 {'、'.join(names)} 不存在，已改为自动选择" if names else ""

    def _needed(self, role: Role) -> list[Client]:
        if not (clients := self._route(role)):
            missing = MISSING.get(role, "模型")
            raise ModelError("unconfigured", f"还没有配置{missing}，请到 WebUI 的“模型”页添加")
        return clients

    def _seconds(self, request: Request) -> float:
        usual = self._config.settings.model_timeout * (2 if request.background else 1)
        return usual if request.deadline is None else request.deadline

    def _trouble(self, model: Model, error: TryError) -> tuple[str, str]:
        return f"model {model.name}", f"模型 {model.name}：{self.scrub(error.explain(model.keys))}"

    def _error(self, errors: Sequence[tuple[Model, TryError]]) -> ModelError:
        """A caller can do something about a refusal or an overflow, so those come first."""
        kinds = [error.kind for _, error in errors]
        kind = next((kind for kind in kinds if kind in ("refused", "overflow")), kinds[0])
        return ModelError(kind, "；".join(self._trouble(*pair)[1] for pair in errors))


def find(catalog: Catalog, name: str) -> Model | None:
    name = name.strip()
    alike = (model for key, model in catalog.models.items() if key.lower() == name.lower())
    return catalog.models.get(name) or next(alike, None)


def automatic(catalog: Catalog, settings: Settings, role: Role) -> Model | None:
    """The model that fills a role which the owner left empty."""
    taken = [find(catalog, getattr(settings, f"model_{media}")) for media in MEDIA]
    models = sorted(catalog.models.values(), key=lambda m: m in taken or bool(m.types & {*MEDIA}))

    def typed(*types: str) -> list[Model | None]:
        return [model for kind in types for model in models if kind in model.types]

    choices = typed(*TYPES[role])
    if role not in MISSING:
        names = (settings.model_think, settings.model_chat)
        named = [find(catalog, name) for name in names]
        choices += named + typed("chat", "general") + [model for model in models if model.chats]
    return next(filter(None, choices), None)


def route(catalog: Catalog, settings: Settings, role: Role) -> list[Model]:
    """The role's model, then its fallbacks. Vectors of two models don't mix, so they have none."""
    first = find(catalog, getattr(settings, f"model_{role}")) or automatic(catalog, settings, role)
    if not first:
        return []
    alone = role == "embedding" or role in MEDIA
    spares = [] if alone else [find(catalog, name) for name in settings.model_fallbacks]
    able = [m for m in spares if m and ("image" in m.types if role == "image" else m.chats)]
    return list({model.name: model for model in (first, *able)}.values())


def unknown_names(catalog: Catalog, settings: Settings) -> list[str]:
    names = [*(getattr(settings, f"model_{role}") for role in ROLES), *settings.model_fallbacks]
    return [name for name in dict.fromkeys(names) if name.strip() and not find(catalog, name)]
