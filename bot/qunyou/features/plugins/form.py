"""A plugin's pydantic model as a settings form, and that form's answers as values."""

import json
from typing import Any

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from qunyou.chat.types import UserError
from qunyou.config.files import parse_json
from qunyou.config.section import InvalidSettingsError
from qunyou.features.plugins.arguments import read_word
from qunyou.features.plugins.settings import SavedSettings, fields_of
from qunyou.tools.signature import Schema
from qunyou_webui.forms import Setting
from qunyou_webui.page import Visit

KINDS = {"boolean": "switch", "integer": "number", "number": "number", "string": "text"}


def form_of(saved: SavedSettings, plugin: str) -> list[Setting]:
    """Keys begin with the plugin's name, since many forms share a page."""
    model, filled, form = saved.model(plugin), saved.filled(plugin), []
    for name, field in fields_of(model).items():
        info, default = model.model_fields[name], _default(model, name)
        kind: Any = "secret" if saved.hides(plugin, name) else _kind(field, default)
        value = filled.saved.get(name, None if kind == "secret" else default)
        shown = "已设置" * bool(value) if kind == "secret" else _as_text(kind, field, value)
        choices = {str(choice): str(choice) for choice in field.get("enum", ())}
        options = {"": "（未选）"} | choices if default is None else choices
        hint = "（JSON 格式）" * _is_json(field)
        label = FieldInfo(title=info.title or name, description=f"{info.description or ''}{hint}")
        form.append(Setting(f"{plugin}.{name}", label, kind, options, shown, None, []))
    return form


def typed_values(page: Visit[Any], saved: SavedSettings, plugin: str) -> dict[str, Any]:
    """Only what was changed or is still needed. None stands for the default."""
    model, values = saved.model(plugin), dict[str, Any]()
    fields, filled = fields_of(model).items(), saved.filled(plugin)
    wanting = filled.problems.keys() - filled.saved.keys()
    for (name, field), setting in zip(fields, form_of(saved, plugin), strict=True):
        typed = page.text(key := setting.key).strip()
        if setting.kind == "secret":
            if typed or page.flag(f"_clear.{key}"):
                values[name] = typed or None
        elif page.changed(key) or (name in wanting and key in page.form):
            may_be_empty = setting.kind == "lines" or isinstance(_default(model, name), str)
            try:
                values[name] = _value(field, typed) if typed or may_be_empty else None
            except UserError as error:
                raise InvalidSettingsError("设置", {name: str(error)}) from None
    return values


def _default(model: type[BaseModel], name: str) -> Any:
    if (info := model.model_fields[name]).is_required():
        return None
    try:
        return to_jsonable_python(info.get_default(call_default_factory=True))
    except Exception:  # noqa: BLE001  A plugin's own factory runs here.
        return None


def _is_json(field: Schema) -> bool:
    return field.get("items", field)["type"] not in KINDS


def _kind(field: Schema, default: Any) -> str:
    if _is_json(field) or (isinstance(default, str) and "\n" in default):
        return "multiline"
    return "one" if "enum" in field else KINDS.get(field["type"], "lines")


def _as_text(kind: str, field: Schema, value: Any) -> str:
    if kind == "switch":
        return "true" if value is True else "false"
    if value is None or (isinstance(value, str) and not _is_json(field)):
        return value or ""
    if kind == "lines" and isinstance(value, list):
        return "\n".join(map(str, value))
    return json.dumps(value, ensure_ascii=False, indent=2 if _is_json(field) else None)


def _value(field: Schema, typed: str) -> Any:
    if _is_json(field):
        return parse_json(typed, "内容")
    if "items" in field:
        lines = filter(None, map(str.strip, typed.splitlines()))
        return [read_word(line, field["items"]) for line in lines]
    return read_word(typed, field)
