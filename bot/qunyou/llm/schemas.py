"""Tool schemas cut down to what every provider accepts, since one bad schema fails a request."""

import re
import zlib
from collections.abc import Mapping
from typing import Any

Json = dict[str, Any]
TYPES = ("string", "integer", "number", "boolean", "array", "object")
GOOD_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")
MAX_DEPTH = 8
MAX_NODES = 1000
MAX_CACHED = 2000


def wire_name(name: str) -> str:
    if GOOD_NAME.fullmatch(name):
        return name
    plain = re.sub(r"[^A-Za-z0-9_]", "", name)[:40]
    return f"f_{plain}_{zlib.crc32(name.encode(errors='replace')):x}"


def plain_schema(root: Any) -> Json:
    return _Walk(root, gemini=False).node(root, 0)


def _kept(key: str, value: Any) -> bool:
    """Every word is paid for on every reply, so an empty default goes."""
    if key in ("minimum", "maximum"):
        return isinstance(value, int | float)
    if key == "default":
        return bool(value) and isinstance(value, str | int | float)
    return key == "description" and isinstance(value, str)


class Schemas:
    """Offers keep their tools, so each is converted once and known again by identity."""

    def __init__(self) -> None:
        self._known: dict[tuple[int, bool], tuple[object, Json]] = {}

    def portable(self, tool: Mapping[str, Any], gemini: bool) -> Json:
        if (key := (id(tool), gemini)) not in self._known:
            if len(self._known) >= MAX_CACHED:
                self._known.clear()
            function = dict(tool["function"], name=wire_name(tool["function"]["name"]))
            root = function.pop("parameters", None) or {}
            parameters = _Walk(root, gemini).node(root, 0)
            if parameters.get("properties"):
                function["parameters"] = parameters
            elif not gemini:
                function["parameters"] = {"type": "object", "properties": {}}
            self._known[key] = tool, {"type": "function", "function": function}
        return self._known[key][1]


class _Walk:
    def __init__(self, root: Any, gemini: bool) -> None:
        self._root, self._gemini, self._left = root, gemini, MAX_NODES

    def node(self, schema: Any, depth: int) -> Json:
        """References are inlined, and a union becomes its first choice that is not null."""
        self._left -= 1
        schema = self._resolved(schema)
        kinds = schema.get("type")
        guess = "object" if "properties" in schema else "array" if "items" in schema else "string"
        kind = next(
            (k for k in (kinds if isinstance(kinds, list) else [kinds]) if k in TYPES), guess
        )
        plain = {"type": kind} | {key: value for key, value in schema.items() if _kept(key, value)}
        choices = [schema["const"]] if "const" in schema else schema.get("enum")
        if isinstance(choices, list) and choices and (kind == "string" or not self._gemini):
            plain["enum"] = [str(c) if kind == "string" else c for c in choices if c is not None]
        deeper = depth < MAX_DEPTH and self._left > 0
        properties, required = schema.get("properties"), schema.get("required")
        if kind == "array":
            plain["items"] = self.node(schema.get("items") if deeper else {}, depth + 1)
        elif kind == "object" and deeper and isinstance(properties, dict) and properties:
            plain["properties"] = {k: self.node(v, depth + 1) for k, v in properties.items()}
            if isinstance(required, list) and required:
                plain["required"] = [name for name in required if str(name) in properties]
        elif kind == "object" and self._gemini:
            return {"type": "string", "description": f"{plain.get('description', '')}（JSON 对象）"}
        return plain

    def _resolved(self, given: Any) -> Json:
        schema: Json = dict(given) if isinstance(given, dict) else {}
        for _ in range(MAX_DEPTH):
            inner = None
            if reference := schema.pop("$ref", None):
                inner = self._root
                for step in str(reference).split("/")[1:]:
                    inner = inner.get(step) if isinstance(inner, dict) else None
            elif union := next((key for key in ("anyOf", "oneOf", "allOf") if key in schema), None):
                options = schema.pop(union)
                usable = (o for o in options if isinstance(o, dict) and o.get("type") != "null")
                inner = next(usable, None) if isinstance(options, list) else None
            if not isinstance(inner, dict):
                break
            schema = inner | schema
        return schema
