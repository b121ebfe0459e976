"""Settings forms, generated from the fields of `Section`s."""

from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from operator import getitem
from typing import Any, Literal, NamedTuple, get_args, get_origin

from pydantic import BaseModel, BeforeValidator
from pydantic.fields import FieldInfo

from qunyou.chat.types import Chat
from qunyou.config.section import InvalidSettingsError, not_numbers, validate
from qunyou.config.settings import declaring
from qunyou_webui.drawing import WAS
from qunyou_webui.page import Visit

Choices = Mapping[str, Mapping[str, str]]


@dataclass(frozen=True)
class Setting:
    key: str
    info: FieldInfo
    kind: Literal["switch", "number", "text", "multiline", "secret", "lines", "one", "many"]
    options: Mapping[str, str]
    value: str
    """As the form shows it: a list has an item on each line, and a secret only says it is set."""
    own: bool | None
    """Whether the chat overrides it; None on a global form."""
    useless: list[str]
    """Names that a file holds in place of QQ numbers."""

    @property
    def erases(self) -> str:
        """What to ask before a limit is lowered to `{}`, where that deletes something for good."""
        return str(_extra(self.info).get("erases", ""))


class LabelledField(NamedTuple):
    key: str
    info: FieldInfo
    group: str
    """The docstring of the class that declares it, or the title of its section."""
    own_page: str


def labelled_fields(model: type[BaseModel]) -> Iterator[LabelledField]:
    """Those that some page shows, by dotted key."""
    for base in declaring(model):
        for name in getattr(base, "__annotations__", {}):
            if not (info := model.model_fields.get(name)) or not info.title:
                continue
            own_page = _extra(info).get("own_page", "")
            if isinstance(info.annotation, type) and issubclass(info.annotation, BaseModel):
                for inner in labelled_fields(info.annotation):
                    yield LabelledField(f"{name}.{inner.key}", inner.info, info.title, own_page)
            elif own_page or _kind(info, None):
                yield LabelledField(name, info, (base.__doc__ or "").strip(), own_page)


def generic_keys(model: type[BaseModel], also: Container[str] = ()) -> dict[str, list[str]]:
    """Dotted keys that have no page of their own, by group."""
    groups: dict[str, list[str]] = {}
    for field in labelled_fields(model):
        if not field.own_page or field.key in also:
            groups.setdefault(field.group, []).append(field.key)
    return groups


def settings_form(
    page: Visit[Any], keys: Iterable[str], chat: Chat | None = None, choices: Choices | None = None
) -> list[Setting]:
    """For `ui.settings`. `choices` gives a key's options as {value: label}."""
    settings = page.config.settings
    rules = settings.chats.get(chat.key) if chat else None
    form = []
    for key in keys:
        *sections, name = key.split(".")
        holder = reduce(getattr, sections, settings.of(chat) if chat else settings)
        info, value = type(holder).model_fields[name], getattr(holder, name)
        options = (choices or {}).get(key, _options(info))
        kind = _kind(info, options)
        shown = ("已设置" if value else "") if kind == "secret" else _as_text(value)
        own = bool(rules and name in rules.model_fields_set) if chat else None
        form.append(
            Setting(key, info, kind, options or {}, shown, own, _names(page, chat, info, value))
        )
    return form


def save_settings(page: Visit[Any], form: Iterable[Setting], chat: Chat | None = None) -> None:
    """Write only what the owner changed on the form, so that edits made elsewhere survive."""
    form = list(form)
    if not (typed := dict(_changes(page, form))):
        return
    for secret in (one for one in form if one.value and one.key not in typed):
        section = secret.key.rpartition(".")[0]
        if any(f"{section}.{name}" in typed for name in _extra(secret.info).get("sent_to", ())):
            # Otherwise a key that cannot be read could still be sent to any address.
            cause = "换了服务或地址，请重新填写密钥，或者勾选清除"
            raise InvalidSettingsError("设置", {secret.key: cause})
    nested: dict[str, Any] = {}
    for key, value in typed.items():
        *sections, name = key.split(".")
        reduce(lambda outer, part: outer.setdefault(part, {}), sections, nested)[name] = value
    # Saved as proper numbers, switches and lists. None removes a key.
    tidy = validate(type(page.config.settings), nested, "设置").model_dump(mode="json")
    values = {
        key: None if value is None else reduce(getitem, key.split("."), tidy)
        for key, value in typed.items()
    }
    names = {
        one.key: f"“{'、'.join(new)}”不是号码。这里只能填数字，不能填昵称或群名"
        for one in form
        if (found := _names(page, chat, one.info, values.get(one.key) or ()))
        if (new := [name for name in found if name not in one.useless])
    }
    if names:
        raise InvalidSettingsError("设置", names)
    page.config.update(values, chat)


def _names(page: Visit[Any], chat: Chat | None, info: FieldInfo, value: Any) -> list[str]:
    """On other platforms an id need not be a number."""
    if not (found := not_numbers(info, value)) or (chat and chat.platform != "qq"):
        return []
    foreign = {known.chat.id for known in page.console.chats.all() if known.chat.platform != "qq"}
    return [name for name in found if name not in foreign]


def _changes(page: Visit[Any], form: Iterable[Setting]) -> Iterator[tuple[str, Any]]:
    for setting in form:
        key, kind = setting.key, setting.kind
        if key not in page.form:
            continue
        typed = "\n".join(page.texts(key)) if kind == "many" else page.text(key).strip()
        drawn = WAS + key in page.form
        changed = page.changed(key) if drawn else typed != setting.value
        # Without scripts, nothing ticks 单独设置 for a setting that is changed.
        own = page.text(f"_own.{key}", "true") == "true" or (drawn and changed and not setting.own)
        if setting.own is not None and not own:
            if setting.own:
                yield key, None
        elif kind == "secret":
            if typed or page.flag(f"_clear.{key}"):
                yield key, typed or None
        elif setting.own is False or changed:
            yield key, _parse(setting, typed)


def _parse(setting: Setting, typed: str) -> Any:
    splits_itself = any(isinstance(rule, BeforeValidator) for rule in setting.info.metadata)
    if setting.kind == "many" or (setting.kind == "lines" and not splits_itself):
        return [line.strip() for line in typed.split("\n") if line.strip()]
    return None if setting.kind == "number" and not typed else typed


def _kind(info: FieldInfo, options: Mapping[str, str] | None) -> Any:
    """None for a shape that a generated form cannot show."""
    kind = info.annotation
    if type(None) in get_args(kind):
        kind = get_args(kind)[0]
    if get_origin(kind) is tuple and get_args(kind)[0] is str:
        return "lines" if options is None else "many"
    if options is not None or get_origin(kind) is Literal:
        return "one"
    if kind is str:
        return next((name for name in ("secret", "multiline") if _extra(info).get(name)), "text")
    return "switch" if kind is bool else "number" if kind in (int, float) else None


def _options(info: FieldInfo) -> dict[str, str] | None:
    literal = next(
        (k for k in (info.annotation, *get_args(info.annotation)) if get_origin(k) is Literal), None
    )
    labels = _extra(info).get("labels", {})
    return {value: labels.get(value, value) for value in get_args(literal)} or None


def _extra(info: FieldInfo) -> dict[str, Any]:
    return info.json_schema_extra if isinstance(info.json_schema_extra, dict) else {}


def _as_text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, tuple):
        return "\n".join(value)
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return "" if value is None else str(value)
