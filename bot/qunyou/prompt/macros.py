"""Tavern macros. The owner's text is read once, so what a macro yields is never expanded again."""

import random
import re
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

import yaml

from qunyou.chat.types import UserError
from qunyou.prompt.macro_syntax import MAX_NESTING, TOKEN, Macro, Nodes, arguments, macros_in, parse
from qunyou.prompt.macro_values import (
    CLOCKS,
    NUMBER,
    added,
    compared,
    in_zone,
    is_true,
    moment,
    roll,
    shown,
)

MAX_STEPS = 30_000
CHARS_PER_STEP = 100
MAX_GROWTH_CHARS = 200_000

INDEX = re.compile(r"[0-9]{1,9}")
TRIM = "\ufdd1"
CONSTANTS = {"noop": "", "newline": "\n", "space": " ", "trim": TRIM}
READERS: tuple[str, ...] = ("getvar", "get_message_variable", "format_message_variable")
READERS += ("get_chat_variable", "format_chat_variable")
WRITERS = ("setvar", "addvar", "incvar", "decvar")
OTHERS: tuple[str, ...] = ("if", "else", "/if", "random", "pick", "roll", "datetimeformat")
OTHERS += ("outlet", "banned", "hasvar", "deletevar", "reverse", "original")


class Expansion(NamedTuple):
    text: str
    varies: bool
    """It may read differently next turn."""
    personal: bool
    """It may hold chat text or a member's name, or differ between chats."""


@dataclass
class Work:
    """What all the texts of one prompt, or one turn's lore, have cost between them."""

    steps: int = 0
    growth: int = 0

    @property
    def spent(self) -> bool:
        return self.steps > MAX_STEPS or self.growth > MAX_GROWTH_CHARS

    def add(self, steps: int = 0, chars: int = 0, growth: int = 0) -> None:
        self.steps += steps + chars // CHARS_PER_STEP
        self.growth += growth
        if self.steps > MAX_STEPS:
            raise UserError(f"宏的工作量超过了一轮的上限（{MAX_STEPS} 步），已被停止")
        if self.growth > MAX_GROWTH_CHARS:
            raise UserError(f"宏展开后多出了 {MAX_GROWTH_CHARS} 个字以上，已被停止")


@dataclass
class Macros:
    """What macros stand for in one turn. Names are lower case; unknown macros stay as written."""

    now: datetime
    values: Mapping[str, str] = field(default_factory=dict)
    """Final text that is the same every turn, such as `char`."""
    personal: Mapping[str, str] = field(default_factory=dict)
    """The same, but naming a member."""
    passing: Mapping[str, str] = field(default_factory=dict)
    """Final text of this turn alone, such as `lastmessage` or `outlet::name`."""
    fields: Mapping[str, str] = field(default_factory=dict)
    """The owner's text, whose own macros are expanded, such as `description`."""
    variables: Mapping[str, Any] = field(default_factory=dict)
    """The chat's stored variables. They are never changed: writes go to `changed`."""
    changed: dict[str, Any] = field(default_factory=dict)
    seed: str = ""
    """Keeps `pick` the same within a chat."""
    guard: Callable[[str], str] = str
    """Applied to each value that the owner did not write, for text that is parsed again later."""
    work: Work = field(default_factory=Work)
    _settled: set[str] = field(default_factory=set)
    """Variables that were given a fixed value during this turn."""

    def expand(self, text: str) -> str:
        return self.render(text).text

    def render(self, text: str) -> Expansion:
        """Raises `UserError` once `work` is spent."""
        if not TOKEN.search(text):
            return Expansion(text, False, False)
        self.work.add(text.count("{{") + text.count("}}") + text.count("<") // 4, len(text))
        run = _Run(self, text, self.guard)
        result = run.text(parse(text))
        self.work.add(growth=len(result) - len(text))
        if TRIM in result:
            first, *middle, last = result.split(TRIM)
            inner = (part.strip("\n") for part in middle)
            result = "".join([first.rstrip("\n"), *inner, last.lstrip("\n")])
        return Expansion(result, run.varies, run.personal)

    def unknown(self, text: str) -> set[str]:
        """The macros in it that would stay as written, in whichever branch they stand."""
        known = {*READERS, *WRITERS, *OTHERS, *CLOCKS, *CONSTANTS}
        known.update(self.values, self.personal, self.passing, self.fields)
        names = {macro.name for macro in macros_in(parse(text)) if not macro.variable}
        return {name for name in names if name.replace("globalvar", "var") not in known}

    def variable(self, name: str) -> Any:
        """A variable by its name, or by a path such as `a.b[0]`."""
        known: Mapping[str, Any] = ChainMap(self.changed, self.variables)  # type: ignore[arg-type]
        if name in known:
            return known[name]
        value: Any = known
        for key in re.findall(r"[^.\[\]]+", name)[:MAX_NESTING]:
            if isinstance(value, list):
                value = value[int(key)] if INDEX.fullmatch(key) and int(key) < len(value) else None
            else:
                value = value.get(key) if isinstance(value, Mapping) else None
        return None if value is known else value


class _Run:
    """The expansion of one text."""

    def __init__(self, macros: Macros, source: str, guard: Callable[[str], str]) -> None:
        self.macros, self.source, self._guard = macros, source, guard
        self.varies = self.personal = False
        self._steps = 0
        self._spend = macros.work.add
        self._open: set[str] = set()

    def text(self, nodes: Nodes) -> str:
        parts, rest = [], iter(nodes)
        for node in rest:
            self._steps += 1
            if isinstance(node, str):
                part = node
            elif node.name == "if" and len(self._open) < MAX_NESTING:
                part = self._choose(node, rest)
            else:
                part = node.source if (value := self._value(node)) is None else value
            parts.append(part)
            self._spend(isinstance(node, Macro), len(part))
        return "".join(parts)

    def _value(self, macro: Macro) -> str | None:
        name = macro.name.replace("globalvar", "var")
        if macro.variable:
            return self._shorthand(name, macro.variable, macro.body)
        if name in ("//", "banned"):
            return ""
        if name in (*WRITERS, "deletevar"):
            key, *rest = arguments(macro.body, "::", 1)
            return self._write(name, key, rest[0] if rest else ())
        if name == "hasvar":
            return shown(self._read(self.text(macro.body).strip()) is not None)
        if name in READERS:
            value = self._read(self.text(macro.body).strip())
            if name.startswith("format") and isinstance(value, dict | list):
                self._spend(len(shown(value)) // 2)
                value = yaml.safe_dump(value, allow_unicode=True, sort_keys=False).strip()
            return self._guard(shown(value))
        return self._other(name, macro)

    def _other(self, name: str, macro: Macro) -> str | None:
        if name == "reverse":
            return self.text(macro.body).strip()[::-1]
        if name in ("newline", "space") and (times := self.text(macro.body).strip()).isdecimal():
            return CONSTANTS[name] * int(times[:3])
        if name in ("random", "pick"):
            return self._draw(macro)
        if name == "roll":
            self.varies = True
            dice, total = roll(self.text(macro.body))
            self._spend(dice // 4)
            return total
        if name == "datetimeformat" or name in CLOCKS:
            self.varies, layout = True, CLOCKS.get(name) or self.text(macro.body).strip()
            self._spend(5 + len(layout) // 4)
            zone = self.text(macro.body) if name == "time" else ""
            return moment(in_zone(self.macros.now, zone), layout)
        if name == "outlet":
            self.varies = True
            return self._named(f"outlet::{self.text(macro.body).strip().lower()}") or ""
        return self._named(name) if macro.body in ((), ("",)) else None

    def _named(self, name: str) -> str | None:
        macros = self.macros
        if name in macros.passing:
            self.varies = self.personal = True
            return self._guard(macros.passing[name])
        if name in macros.personal:
            self.personal = True
            return self._guard(macros.personal[name])
        if name in macros.fields:
            self._spend(macros.fields[name].count("{{"), len(macros.fields[name]))
            return "" if name in self._open else self._inside(name, parse(macros.fields[name]))
        return macros.values.get(name, CONSTANTS.get(name))

    def _inside(self, name: str, nodes: Nodes) -> str:
        self._open.add(name)
        text = self.text(nodes)
        self._open.remove(name)
        return text

    def _choose(self, macro: Macro, rest: Iterator[str | Macro]) -> str:
        """`{{if c}}…{{else}}…{{/if}}`, where `c` is text, a macro's name or `.variable`."""
        branches: list[list[str | Macro]] = [[]]
        depth = 0
        for node in rest:
            name = node.name if isinstance(node, Macro) else ""
            depth += (name == "if") - (name == "/if")
            if depth < 0:
                break
            if name == "else" and not depth:
                branches.append([])
            else:
                branches[-1].append(node)
        self._spend(sum(map(len, branches)) // 10)
        condition = self.text(macro.body).strip()
        word = condition.removeprefix("!").strip()
        if word.startswith((".", "$")):
            word = shown(self._read(word[1:]))
        elif (named := self._named(word.lower())) is not None:
            word = named
        holds = is_true(word) != condition.startswith("!")
        chosen = [*branches, []][0 if holds else 1]
        return self._inside(f"if {self._steps}", tuple(chosen)).strip()

    def _read(self, name: str) -> Any:
        if name not in self.macros._settled:
            self.varies = self.personal = True
        value = self.macros.variable(name)
        # Whoever reads a list or an object goes on to copy it or to write it out.
        self._spend(chars=len(shown(value)) * (1 if isinstance(value, str) else 10))
        return value

    def _shorthand(self, sign: str, name: str, body: Nodes) -> str:
        """`{{.name}}`, or with an operator. A fallback is expanded only when it is needed."""
        action = {"=": "setvar", "+=": "addvar", "-=": "subvar", "++": "incvar", "--": "decvar"}
        if sign in action:
            return self._write(action[sign], (name,), body)
        value = self._read(name)
        if sign[:2] in ("||", "??"):
            if value is not None and (sign[0] == "?" or is_true(shown(value))):
                return self._guard(shown(value))
            if not sign.endswith("="):
                return self.text(body)
            self._write("setvar", (name,), body)
            value = self._read(name)
        elif sign:
            value = compared(shown(value), sign, self._unguarded().text(body))
        return self._guard(shown(value))

    def _unguarded(self) -> "_Run":
        inner = _Run(self.macros, self.source, str)
        inner._steps, inner._open = self._steps, self._open
        return inner

    def _write(self, action: str, key: Nodes, body: Nodes) -> str:
        self._spend(3)
        inner = self._unguarded()
        name, given = inner.text(key).strip(), inner.text(body)
        if action == "subvar":
            if not NUMBER.fullmatch(given):
                return ""
            given = f"{-float(given):f}"
        step = {"incvar": "1", "decvar": "-1"}.get(action)
        value: Any = given if action == "setvar" else None
        if action not in ("setvar", "deletevar"):
            value = added(inner._read(name), step or given)
        self._steps = inner._steps
        if name:
            self.macros.changed[name] = value
            self.macros._settled.discard(name)
            if not (inner.varies or inner.personal):
                self.macros._settled.add(name)
        return self._guard(shown(self._read(name))) if step else ""

    def _draw(self, macro: Macro) -> str:
        items = arguments(macro.body, r"::" if macro.listed else r"(?<!\\)[,，]", MAX_STEPS)
        self._spend(2 + len(items) // 4, len(self.source) // 10 if macro.name == "pick" else 0)
        if macro.name == "pick":
            self.personal, place = True, f"{self.macros.seed}{self.source}{self._steps}"
            item = random.Random(place.encode(errors="replace")).choice(items)
        else:
            self.varies, item = True, random.choice(items)
        return self.text(item) if macro.listed else self.text(item).strip().replace("\\,", ",")
