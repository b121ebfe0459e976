"""What a function tells the model about itself, and the check of the model's arguments."""

import inspect
import json
import re
from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Any, Protocol, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, create_model

from qunyou.chat.types import UserError
from qunyou.config.section import validate
from qunyou.llm.schemas import plain_schema

HEADING = re.compile(r"(Args|Arguments|Parameters|参数)\s*[:：]")
ENDING = re.compile(r"(Returns|Raises|返回)\s*[:：]|:(return|raise)")
PARAMETER = re.compile(r"(?::param\s+|-\s*)?(\w+)\s*(?:\([^)]*\))?\s*[:：]\s*(.*)")
Schema = dict[str, Any]

TYPE_WORDS = {
    "string": "文字",
    "integer": "整数",
    "number": "数字",
    "boolean": "true/false",
    "array": "列表",
    "object": "对象",
}


class Signature(Protocol):
    @property
    def description(self) -> str: ...

    @property
    def schema(self) -> Schema: ...

    @property
    def takes_context(self) -> bool: ...

    def parse(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """The handler's keyword arguments. Raises `UserError`."""


class PythonSignature:
    """Read from annotations, and from docstring lines of the form `name: meaning`."""

    def __init__(self, handler: Callable[..., Any]) -> None:
        self._namespace = getattr(inspect.unwrap(handler), "__globals__", {})
        parameters = list(inspect.signature(handler).parameters.values())
        self.takes_context = bool(parameters) and _is_context(parameters[0])
        self._parameters = {p.name: p for p in parameters[self.takes_context :]}
        for p in self._parameters.values():
            if p.kind not in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY):
                raise ValueError(f"{handler.__name__} 的参数 {p.name} 必须能按名字传入")
            if getattr(p.annotation, "__name__", p.annotation) == "Context" and p.name == "ctx":
                raise ValueError(f"{handler.__name__} 的 ctx 要放在第一个参数")
        self.description, self._meanings = self._read(inspect.getdoc(handler) or "")

    @cached_property
    def schema(self) -> Schema:
        schema = self._model.model_json_schema()
        for name, meaning in self._meanings.items():
            schema["properties"][name]["description"] = meaning
        return safe_schema(schema)

    def parse(self, arguments: dict[str, Any]) -> dict[str, Any]:
        try:
            checked = validate(self._model, arguments, "参数不对")
        except UserError:
            raise
        except Exception as error:  # A plugin's own validators run here.
            raise UserError(f"参数不对：检查时出了 {type(error).__name__}") from error
        return {name: getattr(checked, f"p_{name}") for name in self._parameters}

    @cached_property
    def _model(self) -> type[BaseModel]:
        """Fields go by an alias, so that a parameter may be called `json` or `schema`."""
        fields: dict[str, Any] = {}
        for name, parameter in self._parameters.items():
            default = ... if parameter.default is parameter.empty else parameter.default
            fields[f"p_{name}"] = (Annotated[self._hint(parameter), Field(alias=name)], default)
        config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)
        return create_model("Arguments", __config__=config, **fields)

    def _hint(self, parameter: inspect.Parameter) -> Any:
        hint = parameter.annotation
        if hint is parameter.empty:
            return type(parameter.default) if isinstance(parameter.default, int | float) else str
        if isinstance(hint, str):
            # Not `get_type_hints`, which would also need the names that `ctx` is annotated with.
            hint = eval(hint, self._namespace)
        if get_origin(hint) is Annotated and isinstance(text := get_args(hint)[1], str):
            return Annotated[hint, Field(description=text)]
        return hint

    def _read(self, docstring: str) -> tuple[str, dict[str, str]]:
        prose: list[str] = []
        meanings: dict[str, str] = {}
        current = ""
        for raw in docstring.splitlines():
            line = raw.strip()
            if ENDING.match(line):
                break
            if (found := PARAMETER.fullmatch(line)) and found[1] in self._parameters:
                current = found[1]
                meanings[current] = found[2]
            elif current and line and raw[0].isspace():
                meanings[current] += f" {line}"
            elif line and not HEADING.fullmatch(line):
                prose.append(line)
        return "\n".join(prose), meanings


def _is_context(parameter: inspect.Parameter) -> bool:
    hint = getattr(parameter.annotation, "__name__", parameter.annotation)
    return parameter.name == "ctx" or str(hint).endswith("Context")


def safe_schema(root: Any) -> Schema:
    """An object schema that every provider accepts, whatever `root` holds."""
    plain = plain_schema(root)
    required = {"required": plain["required"]} if plain.get("required") else {}
    return {"type": "object", "properties": plain.get("properties", {}), **required}


def brief(schema: Schema) -> str:
    """`sides, times?`: the parameters as the index of rare functions lists them."""
    required = schema.get("required", ())
    return ", ".join(name if name in required else f"{name}?" for name in schema["properties"])


def explain(schema: Schema) -> list[str]:
    """A line for each parameter, for the owner and for a model that got them wrong."""
    lines = []
    for name, field in schema["properties"].items():
        facts = [_kind(field)]
        if name in schema.get("required", ()):
            facts.append("必填")
        else:
            facts.append(f"默认 {field['default']}" if "default" in field else "可选")
        lines.append(f"{name}（{'，'.join(facts)}）{field.get('description', '')[:300]}")
    return lines


def _kind(field: Schema) -> str:
    if "items" in field:
        return f"{_kind(field['items'])}列表"
    if "properties" in field:
        return json.dumps(field, ensure_ascii=False, separators=(",", ":"))[:1000]
    return "/".join(map(str, field.get("enum", ()))) or TYPE_WORDS[field["type"]]
