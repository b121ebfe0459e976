"""The base of cards, presets and Profiles: other programs' JSON, read forgivingly."""

import re
from collections.abc import Mapping
from functools import cache, cached_property, reduce
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator

from qunyou.chat.insertion import Role
from qunyou.config.section import validate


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
        """Whether any macro in it may need the chat's variables."""
        return bool(re.search(r"(?i)\{\{\s*(\w*var|if)", str(self.export())))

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
