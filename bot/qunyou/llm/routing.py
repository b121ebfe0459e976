"""Which model does which job."""

from typing import get_args

from qunyou.config.providers import Catalog, Model
from qunyou.config.settings import Settings
from qunyou.llm.types import Role

ROLES: tuple[Role, ...] = get_args(Role)
TYPES: dict[Role, tuple[str, ...]] = {
    "think": ("think", "tool"),
    "chat": (),
    "judge": ("judge", "work"),
    "memory": ("memory", "summary", "work"),
    "lore": ("judge", "work"),
    "skillify": ("summary", "work"),
    "image": ("image",),
    "embedding": ("embedding",),
}
"""The types in provider.yml that are meant for each role."""


def find(catalog: Catalog, name: str) -> Model | None:
    name = name.strip()
    alike = (model for key, model in catalog.models.items() if key.lower() == name.lower())
    return catalog.models.get(name) or next(alike, None)


def automatic(catalog: Catalog, settings: Settings, role: Role) -> Model | None:
    """The model that fills a role which the owner left empty."""
    models = catalog.models.values()

    def typed(*types: str) -> list[Model | None]:
        return [model for kind in types for model in models if kind in model.types]

    choices = typed(*TYPES[role])
    if role not in ("image", "embedding"):
        names = (settings.model_think, settings.model_chat)
        named = [find(catalog, name) for name in names]
        choices += named + typed("chat", "general") + [model for model in models if model.chats]
    return next(filter(None, choices), None)


def route(catalog: Catalog, settings: Settings, role: Role) -> list[Model]:
    """The role's model, then its fallbacks. Vectors of two models don't mix, so they have none."""
    first = find(catalog, getattr(settings, f"model_{role}")) or automatic(catalog, settings, role)
    if not first:
        return []
    spares = [] if role == "embedding" else [find(catalog, n) for n in settings.model_fallbacks]
    able = [m for m in spares if m and ("image" in m.types if role == "image" else m.chats)]
    return list({model.name: model for model in (first, *able)}.values())


def unknown_names(catalog: Catalog, settings: Settings) -> list[str]:
    names = [*(getattr(settings, f"model_{role}") for role in ROLES), *settings.model_fallbacks]
    return [name for name in dict.fromkeys(names) if name.strip() and not find(catalog, name)]
