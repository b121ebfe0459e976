"""A command's arguments and its usage message, both from its signature."""

import inspect
import re
import unicodedata
from typing import Any

from qunyou.chat.types import UserError
from qunyou.config.section import SWITCH_WORDS, InvalidSettingsError
from qunyou.tools.plugin import Bundle, Handler, first_line
from qunyou.tools.signature import Schema

MAX_LABEL_CHARS = 12


def check_parameters(bundle: Bundle) -> None:
    for handler in bundle.handlers:
        function = handler.function
        if inspect.isasyncgenfunction(function.handler) or inspect.isgeneratorfunction(
            function.handler
        ):
            raise UserError(f"{function.name} 里不能用 yield，请用 return 或 await ctx.send(…)")
        schema = function.signature.schema
        if handler.trigger != "command" and (required := schema.get("required")):
            raise UserError(f"{function.name} 只会得到 ctx，不能有参数 {'、'.join(required)}")
        for place, (name, field) in enumerate(schema["properties"].items(), 1):
            last = place == len(schema["properties"])
            kind = (field.get("items", field) if last else field)["type"]
            if handler.trigger == "command" and kind in ("array", "object"):
                raise UserError(
                    f"{function.name} 的参数 {name} 没法在命令里输入："
                    "只能是文字、数字、bool 或 Literal，最后一个参数还可以是它们的列表"
                )


def usage(command: Handler) -> str:
    """`/报名 <职业> [人数]`"""
    schema, words = command.function.signature.schema, [f"/{command.names[0]}"]
    for name, field in schema["properties"].items():
        label = "|".join(map(str, field.get("enum", ()))) or _label(name, field)
        label += "…" * ("items" in field)
        words.append(f"<{label}>" if name in schema.get("required", ()) else f"[{label}]")
    return " ".join(words)


def summary(command: Handler) -> str:
    """What it does, and the other ways to type it."""
    others = [f"/{alias}" for alias in command.names[1:]] + ["不带斜杠"] * command.bare
    also = f"（也可以 {'、'.join(others)}）" if others else ""
    return first_line(command.function.signature.description).rstrip("。") + also


def read_arguments(command: Handler, typed: str) -> dict[str, Any]:
    """One word for each parameter; a last one that is text or a list takes all the rest.

    A `UserError` says what is wrong, and then the usage.
    """
    signature = command.function.signature
    fields: dict[str, Schema] = signature.schema["properties"]
    given, rest = dict[str, Any](), typed.strip()
    for place, (name, field) in enumerate(fields.items(), 1):
        if not rest:
            break
        if "items" in field:
            given[name], rest = [read_word(word, field["items"]) for word in rest.split()], ""
        elif place == len(fields) and field["type"] == "string" and "enum" not in field:
            given[name], rest = rest, ""
        else:
            word, *more = rest.split(maxsplit=1)
            given[name], rest = read_word(word, field), "".join(more)
    try:
        keywords = signature.parse(given)
    except InvalidSettingsError as error:
        causes = {path.partition(".")[0]: cause for path, cause in error.problems.items()}
        said = (f"{_label(name, fields.get(name, {}))} {cause}" for name, cause in causes.items())
        raise UserError(f"{'；'.join(said)}。用法：{usage(command)}") from None
    if rest:
        raise UserError(f"参数太多了。用法：{usage(command)}")
    return keywords


def _label(name: str, field: Schema) -> str:
    """The first words of its meaning in the docstring."""
    meaning = re.split(r"[，。；：（,;:(]", field.get("description", ""))[0].strip()
    return meaning if 0 < len(meaning) <= MAX_LABEL_CHARS else name


def read_word(word: str, field: Schema) -> Any:
    """As its type if it looks like one. What does not is left for pydantic to refuse."""
    if field["type"] == "string":
        choices = (one for one in field.get("enum", ()) if str(one).lower() == word.lower())
        return word if word in field.get("enum", ()) else next(choices, word)
    plain = unicodedata.normalize("NFKC", word)
    if field["type"] == "boolean":
        return (SWITCH_WORDS | {"true": True, "false": False}).get(plain.lower(), plain)
    if not (number := re.fullmatch(r"-?[0-9]{1,18}(\.[0-9]{1,18})?", plain)):
        return plain
    return float(plain) if number[1] else int(plain)
