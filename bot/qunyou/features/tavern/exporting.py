"""Files for Tavern: a card in its picture, and a preset that carries a Profile and skills."""

import base64
from collections.abc import Iterable
from typing import Any

from qunyou.config.files import read_bytes
from qunyou.features.skills import editing as skills
from qunyou.features.tavern.containers import pack
from qunyou.features.tavern.tavern import Tavern


def card_picture(tavern: Tavern, name: str) -> bytes:
    cards = tavern.personas.cards
    return pack(cards.get(name).export(), read_bytes(cards.picture(name)), f"{name} 的图片")


def bundle(tavern: Tavern, preset: str, profile: str, skill_names: Iterable[str]) -> dict[str, Any]:
    data = tavern.personas.presets.get(preset).export()
    profiles = [{"profile": tavern.personas.profiles.get(profile).export()}]
    items = [_inline(skills.files_of(tavern.skills, name)) for name in skill_names]
    data["extensions"].setdefault("tauritavern", {}).update(
        agentProfiles={"version": 1, "items": profiles}, skills={"version": 1, "items": items}
    )
    return data


def _inline(files: dict[str, bytes]) -> dict[str, Any]:
    listed = [
        {"path": path, "encoding": "base64", "content": base64.b64encode(content).decode()}
        for path, content in sorted(files.items())
    ]
    return {"bundleFormat": "inline-files-v1", "files": listed}
