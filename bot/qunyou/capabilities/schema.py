"""JSON schemas cut down to what every provider accepts, and to what is worth paying for."""

import json
from typing import Any

Schema = dict[str, Any]

TYPES = ("string", "integer", "number", "boolean", "array", "object")
TYPE_WORDS = dict(zip(TYPES, ("文字", "整数", "数字", "true/false", "列表", "对象"), strict=True))
MAX_DEPTH = 6
MAX_NODES = 500
MAX_DESCRIPTION = 300


def safe_schema(root: Any) -> Schema:
    """References inlined, one `type` on every node, and no keyword that some provider refuses."""
    room = MAX_NODES

    def visit(node: Any, depth: int) -> Schema:
        nonlocal room
        room -= 1
        node = _flatten(node, root)
        kind = _type_of(node) if depth else "object"
        safe: Schema = {"type": kind}
        if isinstance(text := node.get("description"), str) and text.strip() and depth:
            safe["description"] = " ".join(text.split())[:MAX_DESCRIPTION]
        choices = [choice for choice in _list(node.get("enum")) if choice is not None]
        if choices and kind == "string":
            safe["enum"] = list(map(str, choices))
        elif choices:  # Gemini takes only strings in `enum`.
            listed = "、".join(map(str, choices))
            safe["description"] = f"{safe.get('description', '')}（{listed} 之一）"
        if (default := node.get("default")) and isinstance(default, str | int | float):
            safe["default"] = default
        deeper = depth < MAX_DEPTH and room > 0
        if kind == "array":
            items = node.get("items") or next(iter(_list(node.get("prefixItems"))), {})
            safe["items"] = visit(items, depth + 1) if deeper else {"type": "string"}
        if kind == "object" and deeper and isinstance(fields := node.get("properties"), dict):
            safe["properties"] = {name: visit(field, depth + 1) for name, field in fields.items()}
            if required := [name for name in fields if name in _list(node.get("required"))]:
                safe["required"] = required
        return safe

    safe = visit(root, 0)
    safe.setdefault("properties", {})
    return safe


def brief(schema: Schema) -> str:
    """`sides, times?`: the parameters as the index of rare functions lists them."""
    required = schema.get("required", ())
    return ", ".join(name if name in required else f"{name}?" for name in schema["properties"])


def explain(schema: Schema) -> list[str]:
    """A line for each parameter, for the owner and for a model that got them wrong."""
    lines = []
    for name, field in schema["properties"].items():
        facts = ["/".join(field.get("enum", ())) or TYPE_WORDS[field["type"]]]
        if inner := field.get("items") or field.get("properties"):
            facts.append(json.dumps(inner, ensure_ascii=False, separators=(",", ":")))
        if name in schema.get("required", ()):
            facts.append("必填")
        else:
            facts.append(f"默认 {field['default']}" if "default" in field else "可选")
        lines.append(f"{name}（{'，'.join(facts)}）{field.get('description', '')}")
    return lines


def _flatten(node: Any, root: Any) -> Schema:
    """Follow a reference, and take the first real branch of a union."""
    flat = dict(node) if isinstance(node, dict) else {}
    for _ in range(MAX_DEPTH):
        branches = [b for key in ("anyOf", "oneOf", "allOf") for b in _list(flat.pop(key, None))]
        if isinstance(reference := flat.pop("$ref", None), str):
            branches.insert(0, _follow(reference, root))
        real = [b for b in branches if isinstance(b, dict) and b.get("type") != "null"]
        if not real:
            break
        flat = real[0] | flat
    if "const" in flat:
        flat["enum"] = [flat["const"]]
    return flat


def _follow(reference: str, root: Any) -> Any:
    for step in reference.split("/")[1:]:
        root = root.get(step) if isinstance(root, dict) else None
    return root


def _type_of(node: Schema) -> str:
    stated = node.get("type")
    for kind in stated if isinstance(stated, list) else [stated]:
        if kind in TYPES:
            return str(kind)
    return "object" if "properties" in node else "array" if "items" in node else "string"


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
