"""A function's parameters, as a schema and in words."""

import json
from typing import Any

from qunyou.llm.schemas import plain_schema

Schema = dict[str, Any]

TYPE_WORDS = {
    "string": "文字",
    "integer": "整数",
    "number": "数字",
    "boolean": "true/false",
    "array": "列表",
    "object": "对象",
}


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
