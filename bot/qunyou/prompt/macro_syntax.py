"""How Tavern macros are written."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

MAX_NESTING = 20

TOKEN = re.compile(r"\{\{(?!\{)|\}\}|<(?:user|bot|char)>|\\\{\\\{|\\\}\\\}", re.IGNORECASE)
HEAD = re.compile(r"[\s#]*+(///|//|time(?=_UTC)|/?\w+)\s*(::|:|)", re.IGNORECASE)
SHORTHAND = re.compile(
    r"\s*[.$]([^\W\d]\w*+(?:[-.]\w+|\[\d+\])*+)\s*(\+\+|--|\|\|=?|\?\?=?|[-+=!<>]?=|[<>]|\Z)\s*"
)
SCOPED = ("//", "setvar", "addvar", "setglobalvar", "addglobalvar")
"""Their last argument may stand between them and a closing macro. They do not nest."""


class Macro(NamedTuple):
    source: str
    name: str
    body: "Nodes"
    """What follows the name and its separator."""
    listed: bool = False
    """Its arguments are parted by `::`."""
    variable: str = ""
    """That of a shorthand such as `{{.x += 1}}`, whose `name` is then its operator."""


Nodes = tuple[str | Macro, ...]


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
            stack[-1][1].append(token.replace("\\", ""))
    stack[-1][1].append(text[position:])
    return _scoped([*stack[0][1], *(node for _, nodes in stack[1:] for node in ("{{", *nodes))])


def _macro(source: str, inner: list[str | Macro]) -> Nodes:
    first = str(inner[0])
    if short := SHORTHAND.match(first):
        body = _stripped([first[short.end() :], *inner[1:]])
        return (Macro(source, short[2], body, variable=short[1]),)
    if not (head := HEAD.match(first)):
        return ("{{", *inner, "}}")
    return (Macro(source, head[1].lower(), (first[head.end() :], *inner[1:]), head[2] == "::"),)


def _scoped(nodes: list[str | Macro]) -> Nodes:
    """`{{setvar x}}…{{/setvar}}` becomes `{{setvar::x::…}}`."""
    found: list[str | Macro] = []
    at, first = 0, None
    for node in nodes:
        if first and isinstance(node, Macro) and node.name == f"/{first.name}":
            lead = (*first.body, "::") if first.name.endswith("var") else ()
            found[at:] = [first._replace(body=(*lead, *_stripped(found[at + 1 :])))]
            first = None
            continue
        if isinstance(node, Macro) and _opens(node) and not (first and first.name == "//"):
            at, first = len(found), node
        found.append(node)
    return tuple(found)


def _opens(macro: Macro) -> bool:
    if macro.name not in SCOPED:
        return False
    if macro.name.endswith("var"):
        return len(arguments(macro.body, "::", 1)) == 1
    return _stripped([*macro.body]) == ("",)


def _stripped(nodes: list[str | Macro]) -> Nodes:
    """The first and the last node are always text."""
    nodes[0] = str(nodes[0]).lstrip()
    nodes[-1] = str(nodes[-1]).rstrip()
    return tuple(nodes)


def macros_in(nodes: Nodes) -> Iterator[Macro]:
    """At any depth, but not in comments."""
    for node in nodes:
        if isinstance(node, Macro) and node.name != "//":
            yield node
            yield from macros_in(node.body)


def arguments(nodes: Nodes, separator: str, limit: int) -> list[Nodes]:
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
