"""Changing settings from what the owner typed."""

from functools import reduce
from operator import getitem
from typing import Any

from qunyou.chat.identity import Chat
from qunyou.config.current import Config
from qunyou.config.section import InvalidSettingsError, validate
from qunyou.config.settings import Settings


def change_settings(config: Config, typed: dict[str, Any], chat: Chat | None = None) -> None:
    """Save dotted keys as proper numbers, switches and lists. `None` removes a key."""
    if not typed:
        return
    moved = typed.keys() & {"search.url", "search.provider"}
    if moved and config.settings.search.api_key and "search.api_key" not in typed:
        # Otherwise a key that cannot be read could still be sent to any address.
        cause = "换了搜索服务或地址，请重新填写密钥，或者勾选清除"
        raise InvalidSettingsError("设置", {"search.api_key": cause})
    nested: dict[str, Any] = {}
    for key, value in typed.items():
        *sections, name = key.split(".")
        reduce(lambda outer, part: outer.setdefault(part, {}), sections, nested)[name] = value
    tidy = validate(Settings, nested, "设置").model_dump(mode="json")
    values = {
        key: None if value is None else reduce(getitem, key.split("."), tidy)
        for key, value in typed.items()
    }
    config.update(values, chat)
