"""A preset, a Profile and skills as one file, in the form that TauriTavern embeds them."""

import base64
from collections.abc import Iterable
from typing import Any

from qunyou.agent.parts import Parts
from qunyou.services import skills


def bundle(parts: Parts, preset: str, profile: str, skill_names: Iterable[str]) -> dict[str, Any]:
    data = parts.personas.presets.get(preset).export()
    profiles = [{"profile": parts.personas.profiles.get(profile).export()}]
    items = [_inline(skills.files_of(parts, name)) for name in skill_names]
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
