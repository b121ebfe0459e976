"""Tavern macros. The owner's text is read once, so what a macro yields is never expanded again."""

import json
import random
import re
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

import yaml

from qunyou.chat.types import UserError

MAX_NESTING = 20
MAX_STEPS = 30_000
CHARS_PER_STEP = 100
MAX_GROWTH_CHARS = 200_000

TOKEN = re.compile(r"\{\{(?!\{)|\}\}|<(?:user|bot|char)>", re.IGNORECASE)
HEAD = re.compile(r"\s*(//|/?\w+)\s*(::|:|)")
INDEX = re.compile(r"[0-9]{1,9}")
TRIM = "\ufdd1"
CLOCKS = {
    "time": "HH:mm",
    "isotime": "HH:mm",
    "date": "YYYY年M月D日",
    "isodate": "YYYY-MM-DD",
    "weekday": "dddd",
}
CONSTANTS = {"noop": "", "newline": "\n", "space": " ", "trim": TRIM}


class Macro(NamedTuple):
    source: str
    name: str
    body: "Nodes"
    """What follows the name and its separator."""
    listed: bool = False
    """Its arguments are parted by `::`."""


Nodes = tuple[str | Macro, ...]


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


@lru_cache(maxsize=1024)
def parse(text: str) -> Nodes:
    """Braces that open or close nothing are text, and so is all of a text nested too deep."""
    stack: list[tuple[int, list[str | Macro]]] = [(0, [])]
    position = 0
    for found in TOKEN.finditer(text):
        token = found[0]
        stack[-1][1].append(text[position : found.start()])
        position = found.end()
        if len(stack) > MAX_NESTING:
            return (text,)
        if token == "{{":
            stack.append((found.start(), []))
        elif token == "}}" and len(stack) > 1:
            start, inner = stack.pop()
            stack[-1][1].extend(_macro(text[start:position], inner))
        elif token[0] == "<":
            stack[-1][1].append(Macro(token, "user" if token.lower() == "<user>" else "char", ()))
        else:
            stack[-1][1].append(token)
    stack[-1][1].append(text[position:])
    return (*stack[0][1], *(node for _, nodes in stack[1:] for node in ("{{", *nodes)))


def _macro(source: str, inner: list[str | Macro]) -> Nodes:
    first = str(inner[0])
    if not (head := HEAD.match(first)):
        return ("{{", *inner, "}}")
    return (Macro(source, head[1].lower(), (first[head.end() :], *inner[1:]), head[2] == "::"),)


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
        if name == "//":
            return ""
        if name in ("setvar", "addvar", "incvar", "decvar"):
            return self._write(name, macro)
        if name in ("getvar", "get_message_variable", "format_message_variable"):
            value = self._read(self.text(macro.body).strip())
            if name.startswith("format") and isinstance(value, dict | list):
                self._spend(len(_shown(value)) // 2)
                value = yaml.safe_dump(value, allow_unicode=True, sort_keys=False).strip()
            return self._guard(_shown(value))
        if name in ("random", "pick"):
            return self._draw(macro)
        if name == "roll":
            self.varies = True
            dice, total = _roll(self.text(macro.body))
            self._spend(dice // 4)
            return total
        if name == "datetimeformat" or name in CLOCKS:
            self.varies, layout = True, CLOCKS.get(name) or self.text(macro.body).strip()
            self._spend(5 + len(layout) // 4)
            return _moment(self.macros.now, layout)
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
            word = _shown(self._read(word[1:]))
        elif (named := self._named(word.lower())) is not None:
            word = named
        holds = (word.strip().lower() in ("", "false", "off", "0")) == condition.startswith("!")
        chosen = [*branches, []][0 if holds else 1]
        return self._inside(f"if {self._steps}", tuple(chosen)).strip()

    def _read(self, name: str) -> Any:
        if name not in self.macros._settled:
            self.varies = self.personal = True
        value = self.macros.variable(name)
        # Whoever reads a list or an object goes on to copy it or to write it out.
        self._spend(chars=len(_shown(value)) * (1 if isinstance(value, str) else 10))
        return value

    def _write(self, action: str, macro: Macro) -> str:
        inner = _Run(self.macros, self.source, str)
        inner._steps, inner._open = self._steps, self._open
        self._spend(3)
        key, *rest = _split(macro.body, r"::", 1)
        name, given = inner.text(key).strip(), inner.text(rest[0]) if rest else ""
        step = {"incvar": "1", "decvar": "-1"}.get(action)
        value = given if action == "setvar" else _add(inner._read(name), step or given)
        self._steps = inner._steps
        if name:
            self.macros.changed[name] = value
            self.macros._settled.discard(name)
            if not (inner.varies or inner.personal):
                self.macros._settled.add(name)
        return self._guard(_shown(self._read(name))) if step else ""

    def _draw(self, macro: Macro) -> str:
        items = _split(macro.body, r"::" if macro.listed else r"(?<!\\)[,，]")
        self._spend(2 + len(items) // 4, len(self.source) // 10 if macro.name == "pick" else 0)
        if macro.name == "pick":
            self.personal, place = True, f"{self.macros.seed}{self.source}{self._steps}"
            item = random.Random(place.encode(errors="replace")).choice(items)
        else:
            self.varies, item = True, random.choice(items)
        return self.text(item) if macro.listed else self.text(item).strip().replace("\\,", ",")


def _split(nodes: Nodes, separator: str, limit: int = MAX_STEPS) -> list[Nodes]:
    """Arguments are parted where the owner wrote a separator, never inside a macro's value."""
    items: list[list[str | Macro]] = [[]]
    for node in nodes:
        if isinstance(node, str) and len(items) <= limit:
            first, *others = re.split(separator, node, maxsplit=limit + 1 - len(items))
            items[-1].append(first)
            items.extend([other] for other in others)
        else:
            items[-1].append(node)
    return [tuple(item) for item in items]


def _shown(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)


def _add(old: Any, given: str) -> Any:
    terms = (_shown(old) or "0", given)
    if all(re.fullmatch(r"\s*[-+]?\d{1,15}(\.\d+)?\s*", term) for term in terms):
        total = round(sum(map(float, terms)), 10)
        return int(total) if total.is_integer() else total
    if isinstance(old, str) and old.startswith("["):
        try:
            old = json.loads(old)
        except (ValueError, RecursionError):
            return old + given
    return [*old, given] if isinstance(old, list) else _shown(old) + given


def _roll(formula: str) -> tuple[int, str]:
    """How many dice, and their total."""
    found = re.fullmatch(
        r"(?:(\d{0,3})d)?(\d{1,9})([-+]\d{1,9})?", "".join(formula.lower().split())
    )
    if not found or not int(found[2]):
        return 0, ""
    dice = [random.randint(1, int(found[2])) for _ in range(int(found[1] or 1))]
    return len(dice), str(sum(dice) + int(found[3] or 0))


def _moment(now: datetime, layout: str) -> str:
    """The common tokens of moment.js, in Chinese."""
    day = "一二三四五六日"[now.weekday()]
    numbers = {"M": now.month, "D": now.day, "H": now.hour, "h": now.hour % 12 or 12}
    numbers |= {"m": now.minute, "s": now.second}
    tokens = {"YYYY": str(now.year), "YY": f"{now:%y}", "dddd": f"星期{day}", "ddd": f"周{day}"}
    tokens |= dict.fromkeys(("MMMM", "MMM"), f"{now.month}月")
    tokens |= dict.fromkeys("Aa", "上午" if now.hour < 12 else "下午")
    tokens |= {key * 2: f"{number:02}" for key, number in numbers.items()}
    tokens |= {key: str(number) for key, number in numbers.items()}
    pattern = r"\[[^][]*\]|" + "|".join(tokens)
    return re.sub(pattern, lambda found: tokens.get(found[0], found[0][1:-1]), layout)
