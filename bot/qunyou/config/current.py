"""The configuration in force, and the two ways to change it: reload and edit."""

import re
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from typing import Any, Generic

from typing_extensions import TypeVar

from qunyou.chat.types import Chat, UserError
from qunyou.config.environment import Environment
from qunyou.config.files import parse_json, read_optional, read_text, write_json
from qunyou.config.paths import Paths, resource
from qunyou.config.secrets import Secrets
from qunyou.config.section import misspelt, split_words, validate
from qunyou.config.settings import Settings

DEFAULT_NAME = "群友"
Raw = dict[str, Any]
S = TypeVar("S", bound=Settings, default=Settings, covariant=True)
Names = Mapping[str, Sequence[str]]


class Config(Generic[S]):
    """`settings` is immutable and swapped whole, so whoever holds one has a snapshot."""

    def __init__(
        self, paths: Paths, env: Environment | None = None, model: type[Any] = Settings
    ) -> None:
        self._model: type[S] = model
        self.paths = paths
        self.env = env or Environment()
        self.secrets = Secrets(paths.secrets)
        self.settings: S = self._read()[1]
        self._prompts = self._read_prompts()

    @property
    def names(self) -> tuple[str, ...]:
        """What the bot is called; the first is its proper name."""
        return (*self.settings.nicknames, *self.env.nicknames) or (DEFAULT_NAME,)

    @property
    def owners(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.settings.owners, *self.env.owners)))

    @property
    def onebot_token(self) -> str:
        return self.env.onebot_token or self.secrets.ensure("onebot_token")

    def prompt(self, name: str, /, **values: object) -> str:
        """`prompts/<name>.md` with each `{key}` filled in. Values are not searched for more."""
        return re.sub(
            r"(?<!\{)\{(\w+)\}",
            lambda found: str(values.get(found[1], found[0])),
            self._prompts[name],
        )

    def reload(self) -> list[str]:
        """Say what changed. On `UserError` nothing has."""
        (raw, settings), prompts = self._read(), self._read_prompts()
        old, new = self.settings.model_dump(), settings.model_dump()
        changes = {
            "设置": [key for key in new if new[key] != old[key]],
            "提示词": [name for name in prompts if prompts[name] != self._prompts.get(name)],
        }
        self.settings, self._prompts = settings, prompts
        said = [f"{kind}：{'、'.join(names)}" for kind, names in changes.items() if names]
        return [*said, *misspelt(settings, raw)]

    def edit(self, change: Callable[[Raw], object]) -> None:
        """Apply `change` to the file as it is now, so hand edits and unknown keys survive.

        Raises `UserError` and changes nothing if the file or the result is bad or unwritable.
        """
        raw = self._read()[0]
        change(edited := deepcopy(raw))
        settings = validate(self._model, edited, "设置")
        if edited != raw:
            write_json(self.paths.settings, edited)
        self.settings = settings

    def update(self, values: Raw, chat: Chat | None = None) -> None:
        """Set keys globally or for one chat. `None` removes a key, restoring what it overrode."""

        def change(raw: Raw) -> None:
            if chat and values:
                chats = raw["chats"] = raw.get("chats") or {}
                key = next((key for key in chats if Chat.parse(key) == chat), chat.key)
                raw = chats[key] = chats.get(key) or {}
            _merge(raw, values)

        self.edit(change)

    def amend(self, *, add: Names | None = None, remove: Names | None = None) -> None:
        """Change lists of names. Only the given names are touched, so no hand edit is lost."""
        adding, removing = add or {}, remove or {}

        def change(raw: Raw) -> None:
            for key in {**adding, **removing}:
                gone = {name.lower() for name in (*adding.get(key, ()), *removing.get(key, ()))}
                kept = [
                    name
                    for name in split_words(raw.get(key) or [])
                    if str(name).lower() not in gone
                ]
                raw[key] = [*kept, *adding.get(key, ())]

        self.edit(change)

    def _read(self) -> tuple[Raw, S]:
        path = self.paths.settings
        text = read_optional(path)
        raw = parse_json(text, path.name) if text.strip() else {}
        if not isinstance(raw, dict):
            raise UserError(f"{path.name} 第 1 行：内容应该是 {{…}} 这样的对象")
        settings = validate(self._model, raw, path.name, text)
        for key in [key for key in raw if key.strip().lower() in self._model.model_fields]:
            if key not in self._model.model_fields:
                raw.setdefault(key.strip().lower(), raw.pop(key))
        return raw, settings

    def _read_prompts(self) -> dict[str, str]:
        files = [*resource("prompts").glob("*.md"), *self.paths.prompts.glob("*.[mM][dD]")]
        return {file.stem.lower(): read_text(file).strip() for file in files}


def _merge(raw: Raw, values: Raw) -> None:
    """A dotted key such as `limits.daily_yuan` reaches into its section."""
    for path, value in values.items():
        *sections, key = path.split(".")
        target = raw
        for section in sections:
            target[section] = target.get(section) or {}
            target = target[section]
        if value is None:
            target.pop(key, None)
        else:
            target[key] = value
