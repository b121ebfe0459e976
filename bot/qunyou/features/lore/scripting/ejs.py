"""EJS templates. Their tags become JavaScript, while their text never leaves this process."""

import json
import re
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from qunyou.chat.types import UserError
from qunyou.features.lore.scripting.javascript import JavaScript
from qunyou.features.lore.scripting.shield import mask, plain, unshield

MAX_OUTPUT_CHARS = 200_000
MAX_TURN_SECONDS = 2
MAX_BATCHES = 3
TURN_TOO_SLOW = f"这一轮的模板一共运行了 {MAX_TURN_SECONDS} 秒以上，其余的不再运行"
INCLUDE = re.compile("\U0010fffe(.*?)\U0010ffff")


class Reference(NamedTuple):
    """Another entry, by title or uid. Without a book, any that is in use."""

    book: str
    entry: str


class Rendered(NamedTuple):
    pieces: list[str | Reference]
    """Whatever the template printed is shielded."""
    written: dict[str, Any]
    """The variables that it changed."""
    activated: list[Reference]


@lru_cache(maxsize=256)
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


class Templates:
    """One turn's templates. A trip to the worker costs more than a template does, so those that
    are expected next go along. Their answers are used if they come, with the variables foreseen.
    """

    def __init__(self, javascript: JavaScript, state: Mapping[str, Any]) -> None:
        """`state` holds `messages` and the ambient values."""
        self._javascript, self._state = javascript, state
        self._ahead: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {}
        self._batches = 0
        self._seconds = 0.0

    @property
    def spent(self) -> bool:
        return self._seconds > MAX_TURN_SECONDS

    async def render(
        self, source: str, variables: dict[str, Any], expected: Iterable[str]
    ) -> Rendered:
        """Raises `UserError`."""
        if self.spent:
            raise UserError(TURN_TOO_SLOW)
        code, texts = compile_template(source)
        foreseen, answer = self._ahead.pop(code, (None, {}))
        if foreseen != variables:
            began = time.monotonic()
            try:
                answer = await self._run(code, variables, expected)
            except UserError as error:  # A worker that was killed cannot say what it spent.
                answer = {"error": str(error), "seconds": time.monotonic() - began}
        self._seconds += answer["seconds"]
        if "error" in answer or self.spent:
            raise UserError(answer.get("error", TURN_TOO_SLOW))
        return _read(answer, texts, variables)

    async def _run(
        self, code: str, variables: dict[str, Any], expected: Iterable[str]
    ) -> dict[str, Any]:
        codes = [code]
        for source in expected if self._batches < MAX_BATCHES else ():
            with suppress(UserError):
                codes.append(compile_template(source)[0])
        self._batches += len(codes) > 1
        state = json.dumps({**self._state, "variables": variables}, ensure_ascii=False)
        answers = await self._javascript.run(codes, plain(state))
        for later, before, answer in zip(codes[1:], answers, answers[1:], strict=False):
            if isinstance(written := before.get("written"), dict):
                variables = variables | written
            self._ahead[later] = variables, answer
        return answers[0]


def _read(answer: dict[str, Any], texts: list[str], variables: dict[str, Any]) -> Rendered:
    pieces: list[str | Reference] = []
    try:
        for item in answer["output"]:
            if isinstance(item, int):
                pieces.append(texts[item])
                continue
            for place, part in enumerate(INCLUDE.split(item)):
                pieces.append(_reference(json.loads(part)) if place % 2 else mask(part))
        activated = [_reference(named) for named in answer["activated"]]
        written = {k: v for k, v in dict(answer["written"] or {}).items() if v != variables.get(k)}
    except (LookupError, TypeError, ValueError):
        raise UserError("模板的输出无法读取") from None
    if sum(map(len, pieces)) > MAX_OUTPUT_CHARS:
        raise UserError(f"输出超过了 {MAX_OUTPUT_CHARS} 个字")
    return Rendered(pieces, written, activated)


def _reference(named: list[Any]) -> Reference:
    return Reference(*(unshield("" if part is None else str(part)) for part in named))
