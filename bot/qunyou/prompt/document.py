"""The base of cards, presets and Profiles: other programs' JSON, read forgivingly."""

from functools import cache
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator

from qunyou.chat.insertion import Role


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

    def export(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


@cache
def _keys(model: type[Document]) -> dict[str, tuple[str, bool]]:
    return {
        fold(name): (field.alias or name, field.annotation is str)
        for name, field in model.model_fields.items()
    }
