"""Secrets outside the settings: the OneBot token, the password's hash, plugins' keys."""

import re
import secrets
from pathlib import Path

from qunyou.chat.types import UserError
from qunyou.config.files import parse_json, read_text, write_json

# By name, so that it covers the keys of other programs, which our files may also hold.
SECRET_NAME = re.compile(
    r"(^|[^a-z]|api|access)(keys?|token|secret|password|authorization|cookie|webhook_url)$"
)


class Secrets:
    """Read afresh each time, because `qunyou password` changes them while the bot runs."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def get(self, name: str) -> str:
        return self.all().get(name, "")

    def set(self, name: str, value: str) -> None:
        write_json(self._path, {**self.all(), name: value})

    def ensure(self, name: str) -> str:
        """The named secret, made at random on first use."""
        if not (value := self.get(name)):
            self.set(name, value := secrets.token_hex(16))
        return value

    def all(self) -> dict[str, str]:
        if not self._path.exists():
            return {}
        found = parse_json(read_text(self._path), self._path.name)
        if not isinstance(found, dict):
            raise UserError(f"{self._path.name} 应该是 {{…}} 这样的对象；删掉它可以重新生成")
        return {key: str(value) for key, value in found.items() if value}
