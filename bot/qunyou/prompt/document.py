"""The base of cards, presets and Profiles: other programs' JSON, read forgivingly."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cache, cached_property, reduce
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from qunyou.config.section import validate
from qunyou.prompt.scene import Role

MAX_SCRIPTS = 200
INPUT, OUTPUT, LORE = 1, 2, 5


def fold(key: object) -> str:
    """A key without regard to case, spaces and underscores."""
    return str(key).strip().lower().replace("_", "")


def _role(value: Any) -> Any:
    word = str(value).strip().lower()
    return {"0": "system", "1": "user", "2": "assistant", "model": "assistant"}.get(word, word)


def _text(value: Any) -> Any:
    """Line ends are made plain, and half a surrogate pair, which no encoder takes, is dropped."""
    if not isinstance(value, str):
        return value
    return value.replace("\r\n", "\n").encode(errors="ignore").decode()


AnyRole = Annotated[Role, BeforeValidator(_role)]


class Document(BaseModel):
    """Null is the default, and unknown fields are kept for export."""

    model_config = ConfigDict(
        frozen=True,
        extra="allow",
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _forgive(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known, tidy = _keys(cls), {}
        for key, value in data.items():
            name, is_text = known.get(fold(key), (None, False))
            if name is None:
                tidy[key] = value
            elif (
                value is not None and (is_text or value != "") and (key == name or name not in data)
            ):
                tidy[name] = _text(value)
        return cls.upgrade(tidy)

    @classmethod
    def upgrade(cls, data: dict[str, Any]) -> dict[str, Any]:
        """Bring older forms up to date, and drop what must not be kept."""
        return data

    @property
    def unknown(self) -> dict[str, Any]:
        return self.model_extra or {}

    @cached_property
    def reads_variables(self) -> bool:
        """Whether any macro or template in it may need the chat's variables, or sets them up."""
        signs = r"(?i)\{\{[\s#]*(\w*var|if|[.$])|<%|<(UpdateVariable|initvar|JSON_?Patch)"
        return bool(re.search(signs, str(self.export())))

    @cached_property
    def has_templates(self) -> bool:
        """Outside a card's book."""
        return "<%" in str(self.model_dump(exclude={"character_book"}))

    def edited(self, changes: Mapping[str, Any]) -> Self:
        """Keys are as in the file, dotted to reach inside. A blank restores a default."""
        data = self.model_dump(by_alias=True)
        for path, value in changes.items():
            *sections, key = path.split(".")
            reduce(dict.__getitem__, sections, data)[key] = value
        return validate(type(self), data, "没有保存")

    def export(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


@cache
def _keys(model: type[Document]) -> dict[str, tuple[str, bool]]:
    return {
        fold(name): (field.alias or name, field.annotation is str)
        for name, field in model.model_fields.items()
    }


class Script(Document):
    model_config = ConfigDict(alias_generator=to_camel)

    script_name: str = ""
    find_regex: str = ""
    replace_string: str = ""
    trim_strings: tuple[str, ...] = ()
    placement: tuple[int, ...] = ()
    disabled: bool = False
    markdown_only: bool = False
    prompt_only: bool = False
    substitute_regex: int = 0
    min_depth: int | None = None
    max_depth: int | None = None

    @property
    def display_only(self) -> bool:
        return self.markdown_only and not self.prompt_only

    @property
    def live(self) -> bool:
        return bool(self.find_regex) and not self.disabled

    @property
    def unsettled(self) -> int:
        """How many of the newest lines it will treat differently as they grow older."""
        return max(0, self.min_depth or 0, 0 if self.max_depth is None else self.max_depth + 1)

    def repeats(self, other: "Script") -> bool:
        """It has the other's id, or does the same."""
        if (own := self.unknown.get("id")) and own == other.unknown.get("id"):
            return True
        deeds = ("find_regex", "replace_string", "placement", "markdown_only", "prompt_only")
        return all(getattr(self, name) == getattr(other, name) for name in deeds)

    def reaches(self, depth: int) -> bool:
        deepest = depth if self.max_depth is None or self.max_depth < 0 else self.max_depth
        return (self.min_depth or 0) <= depth <= deepest


class Items(Document):
    version: int = 1
    items: tuple[dict[str, Any], ...] = Field(default=(), max_length=100)


class Bundle(Document):
    model_config = ConfigDict(alias_generator=to_camel)

    agent_profiles: Items | None = None
    skills: Items | None = None


class Extensions(Document):
    """What both cards and presets may carry: regex scripts, Profiles and skills."""

    regex_scripts: tuple[Script, ...] = Field(default=(), max_length=MAX_SCRIPTS)
    tauritavern: Bundle | None = None

    @cached_property
    def scripts(self) -> list[Script]:
        """With those that the SPreset extension binds, which often repeat the others."""
        bound: Any = self.unknown
        for key in ("SPreset", "RegexBinding", "regexes"):
            bound = bound.get(key) if isinstance(bound, dict) else None
        scripts = list(self.regex_scripts)
        for raw in bound[:MAX_SCRIPTS] if isinstance(bound, list) else ():
            with suppress(ValidationError):
                script = Script.model_validate(raw)
                scripts += [] if any(map(script.repeats, self.regex_scripts)) else [script]
        return scripts
