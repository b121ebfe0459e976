"""The base of every group of settings: frozen, and forgiving of how people type."""

import difflib
import re
import unicodedata
from collections.abc import Iterator
from typing import Annotated, Any, Literal, TypeVar, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    model_validator,
)
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from qunyou.chat.types import UserError

SWITCH_WORDS = {"是": True, "开": True, "否": False, "关": False}
EXPECTED = {
    "int": "应该是整数",
    "float": "应该是数字",
    "finite": "应该是数字",
    "bool": "应该是 true 或 false",
    "string": "应该是文字",
    "tuple": "应该是列表",
    "list": "应该是列表",
    "dict": "应该是 {…} 这样的对象",
    "model": "应该是 {…} 这样的对象",
    "missing": "不能缺少",
}


def own_page(path: str) -> dict[str, Any]:
    """For the `json_schema_extra` of a setting that is edited there, and not under 设置."""
    return {"own_page": f"/webui/{path}"}


"""Marks a setting that the general settings page leaves to another."""
BOUNDS = {"ge": "不能小于", "gt": "必须大于", "le": "不能大于", "max_length": "长度不能超过"}


def split_words(value: Any) -> Any:
    """A list from a list, one number, or text with commas or line breaks between the items."""
    if isinstance(value, str):
        value = re.split(r"[,，、;；\n]", value)
    elif isinstance(value, int) and not isinstance(value, bool):
        value = [value]
    if not isinstance(value, list | tuple):
        return value
    items = (item.strip() if isinstance(item, str) else item for item in value)
    return [item for item in items if item not in ("", None)]


def _split_ids(value: Any) -> Any:
    items = split_words(value)
    if not isinstance(items, list):
        return items
    text = unicodedata.normalize("NFKC", " ".join(map(str, items)))
    return [part.removesuffix(".0") for part in re.findall(r"[^\s,、;]+", text)]


def _group_numbers(ids: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(re.sub(r"(?i)^(group:|群)(?=\d+$)", "", item) for item in ids)


Words = Annotated[tuple[str, ...], BeforeValidator(split_words)]
Ids = Annotated[tuple[str, ...], BeforeValidator(_split_ids)]
GroupIds = Annotated[Ids, AfterValidator(_group_numbers)]


def not_numbers(info: FieldInfo, value: Any) -> list[str]:
    """What a field for QQ numbers holds that is none. A file may: such an item matches nobody."""
    if not any(getattr(rule, "func", None) is _split_ids for rule in info.metadata):
        return []
    return [item for item in value if not re.fullmatch(r"-?[0-9]+|\S+-bot:\S+", item)]


class Section(BaseModel):
    """A field's `title` and `description` are its label and help on the settings pages."""

    model_config = ConfigDict(
        frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _forgive(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known = cls.model_fields
        tidy = {}
        for key, value in data.items():
            name = key if key in known else str(key).strip().lower()
            if name not in known:
                tidy[key] = value
            elif value is not None and (name == key or name not in data):
                tidy[name] = _plain(value, known[name].annotation)
        return tidy


def _plain(value: Any, kind: Any) -> Any:
    if isinstance(value, str) and (kind in (int, float, bool) or get_origin(kind) is Literal):
        word = unicodedata.normalize("NFKC", value).strip().lower()
        return SWITCH_WORDS.get(word, word) if kind is bool else word
    return value


def misspelt(section: Section, raw: dict[str, Any]) -> Iterator[str]:
    """Unknown keys are kept and ignored, so say which of them look meant for a known one."""
    inner = {name: value for name, value in section if isinstance(value, Section)}
    places = {key: f"{name} 里的 {key}" for name in inner for key in type(inner[name]).model_fields}
    places |= {name: name for name in type(section).model_fields}
    for key, value in raw.items():
        if (name := key.strip().lower()) in inner and isinstance(value, dict):
            yield from misspelt(inner[name], value)
        elif name not in type(section).model_fields:
            for near in difflib.get_close_matches(name.rpartition(".")[2], places, 1, 0.85):
                yield f"设置 {key} 没有生效，是不是想写 {places[near]}？"


class InvalidSettingsError(UserError):
    """`problems` maps each bad field's dotted path to its cause, for forms."""

    def __init__(self, name: str, problems: dict[str, str]) -> None:
        causes = "；".join(f"{path or '内容'} {cause}" for path, cause in problems.items())
        super().__init__(f"{name}：{causes}")
        self.problems = problems


M = TypeVar("M", bound=BaseModel)


def validate(model: type[M], data: Any, name: str, source: str = "") -> M:
    """Raises `InvalidSettingsError`, with the line of the first bad key if `source` is given."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        details = error.errors()
        problems = {".".join(map(str, item["loc"])): _explain(item) for item in details}
        if line := _line_of(details[0]["loc"], source):
            name = f"{name} 第 {line} 行"
        raise InvalidSettingsError(name, problems) from None


def _explain(detail: ErrorDetails) -> str:
    context = detail.get("ctx", {})
    if "error" in context:
        return str(context["error"])
    if detail["type"] == "literal_error":
        return f"只能是 {context['expected'].replace(' or ', '、').replace(', ', '、')}"
    if bound := next((key for key in BOUNDS if key in context), None):
        return f"{BOUNDS[bound]} {context[bound]}"
    return EXPECTED.get(detail["type"].split("_")[0], detail["msg"])


def _line_of(path: tuple[int | str, ...], source: str) -> int:
    position = -1
    for key in path:
        pattern = re.compile(rf"""(?<!\w){re.escape(str(key))}["']?\s*:""", re.IGNORECASE)
        if isinstance(key, str) and (found := pattern.search(source, position + 1)):
            position = found.start()
    return source.count("\n", 0, position) + 1 if position >= 0 else 0
