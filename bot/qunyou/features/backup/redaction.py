"""The two configuration files without their keys, and putting an install's own keys back."""

import json
import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import yaml

from qunyou.config.files import parse_json, parse_yaml, read_text, write_json
from qunyou.config.paths import Paths
from qunyou.config.secrets import SECRET_NAME

SECRET_PARAMETER = re.compile(
    r"key(?!word)|token|secret|pass|pwd|auth(?!or$)|credential|session|cookie|ticket|jwt"
    r"|(^|[^a-z])([as]?k|pw|sig|sign|signature|code|appid)$"
)
RANDOM = re.compile(r"(?a)(?=[^\W_]*(\d|[a-z][A-Z]))[^\W_]{10}|[^\W_]{20}|(?<![^\W_])sk-")
"""What no word, date or version has: a key under a name that does not give it away."""
ADDRESS = re.compile(r"(\w{1,20}://)(?:[^/\s]*@)?([^?#\s]*)(\S*)")
PARAMETER = re.compile(r"(?<=[?#&])([^=#&]*=)?([^#&]*)")


def redacted_files(paths: Paths) -> dict[Path, str]:
    """Written anew from the parsed content, because comments hold old keys."""
    files = {}
    if paths.settings.is_file():
        blanked = _blank(_settings(paths))
        files[paths.settings] = json.dumps(blanked, ensure_ascii=False, indent=2)
    if paths.providers.is_file():
        blanked = _blank(parse_yaml(read_text(paths.providers), paths.providers.name))
        files[paths.providers] = yaml.safe_dump(blanked, allow_unicode=True, sort_keys=False)
    return files


def carry_keys(old: Paths, new: Paths) -> None:
    """Give redacted settings the keys that the install has now."""
    if old.settings.is_file():
        write_json(new.settings, _refill(_settings(new), _settings(old)))


def _settings(paths: Paths) -> Any:
    text = read_text(paths.settings) if paths.settings.is_file() else ""
    return parse_json(text.strip() or "{}", paths.settings.name)


def _is_secret(name: object) -> bool:
    return bool(SECRET_NAME.search(str(name).strip().lower()))


def _blank(value: Any, name: object = "") -> Any:
    if isinstance(value, dict):
        if str(name).lower().endswith("headers"):
            return dict.fromkeys(value, "")
        return {key: _blank(item, key) for key, item in value.items()}
    if isinstance(value, list):
        return [_blank(item, name) for item in value]
    if _is_secret(name) and not isinstance(value, bool | None):
        return ""
    return ADDRESS.sub(_blank_address, value) if isinstance(value, str) else value


def _blank_address(address: re.Match[str]) -> str:
    def blank(parameter: re.Match[str]) -> str:
        name, value = parameter.groups("")
        if RANDOM.search(unquote(name)) and not value.strip("="):
            return ""  # A bare key that ends in base64's padding.
        named = SECRET_PARAMETER.search(unquote(name).lower().removesuffix("="))
        return name if named or RANDOM.search(unquote(value)) else parameter[0]

    return address[1] + address[2] + PARAMETER.sub(blank, address[3])


def _refill(new: Any, old: Any) -> Any:
    if isinstance(new, dict) and isinstance(old, dict):
        for name, value in old.items():
            if _is_secret(name):
                new[name] = value
            elif name in new:
                new[name] = _refill(new[name], value)
        return new
    return old if _blank(old) == new else new
