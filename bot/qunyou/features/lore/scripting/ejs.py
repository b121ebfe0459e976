"""EJS templates. Their tags become JavaScript, while their text never leaves this process."""

import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from qunyou.chat.types import UserError
from qunyou.features.lore.scripting.javascript import JavaScript
from qunyou.features.lore.scripting.shield import mask, plain, unshield

MAX_OUTPUT_CHARS = 200_000
INCLUDE = re.compile("\U0010fffe(.*?)\U0010ffff")


class Reference(NamedTuple):
    """Another entry, by title or uid. Without a book, any that is in use."""

    book: str
    entry: str


class Rendered(NamedTuple):
    pieces: list[str | Reference]
    """Whatever the template printed is shielded."""
    variables: dict[str, Any]
    activated: list[Reference]


def compile_template(source: str) -> tuple[str, list[str]]:
    """The code, and the texts that it outputs by their index."""
    code: list[str] = []
    texts: list[str] = []

    def write(text: str) -> None:
        if text:
            code.append(f"__text({len(texts)});")
            texts.append(text.replace("%%>", "%>"))

    text, *tags = source.split("<%")
    for tag in tags:
        if tag.startswith("%") and not tag.startswith("%>"):
            text += "<%" + tag[1:]
            continue
        inner, closed, after = tag.partition("%>")
        if not closed:
            raise UserError("有一个 <% 没有对应的 %>")
        kind = inner[0] if inner.startswith(("=", "-", "_", "#")) else ""
        write(text.rstrip(" \t") if kind == "_" else text)
        inner, text = inner.removeprefix(kind), after
        if inner.endswith(("_", "-")):
            text = re.sub(r"\A\r?\n", "", after.lstrip(" \t") if inner[-1] == "_" else after)
            inner = inner[:-1]
        if kind in ("=", "-"):
            code.append(f"print({inner.strip().removesuffix(';')}\n);")
        elif kind != "#":
            code.append(inner)
    write(text)
    return "\n".join(code), texts


async def render(javascript: JavaScript, source: str, state: Mapping[str, Any]) -> Rendered:
    """`state` holds `variables`, `messages` and the ambient values. Raises `UserError`."""
    code, texts = compile_template(source)
    answer = await javascript.run(code, plain(json.dumps(state, ensure_ascii=False)))
    pieces: list[str | Reference] = []
    try:
        for item in answer["output"]:
            if isinstance(item, int):
                pieces.append(texts[item])
                continue
            for place, part in enumerate(INCLUDE.split(item)):
                pieces.append(_reference(json.loads(part)) if place % 2 else mask(part))
        activated = [_reference(named) for named in answer["activated"]]
        variables = dict(answer["variables"])
    except (LookupError, TypeError, ValueError):
        raise UserError("模板的输出无法读取") from None
    if sum(map(len, pieces)) > MAX_OUTPUT_CHARS:
        raise UserError(f"输出超过了 {MAX_OUTPUT_CHARS} 个字")
    return Rendered(pieces, variables, activated)


def _reference(named: list[Any]) -> Reference:
    return Reference(*(unshield("" if part is None else str(part)) for part in named))
