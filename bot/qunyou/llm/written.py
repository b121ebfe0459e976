"""The forms in which models write a call as text: JSON, Python, tags, or a name and its JSON."""

import ast
import re
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from qunyou.llm.parsing import dumps, json_object, loads
from qunyou.llm.schemas import wire_name

Functions = Mapping[str, Sequence[str]]
"""The names on offer, each with its parameters in order."""
Written = dict[str, Any]
"""A call as `{"name", "arguments"}`."""

MAX_CALLS = 32
NAMESPACE = r"(?:functions|default_api)\."
NAME_KEYS = ("name", "function", "tool", "tool_name", "action")
ARGUMENT_KEYS = {"arguments", "parameters", "args", "params", "input", "action_input"}
STRING = re.compile(r'''""".*?"""|"(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?''', re.S)
BRACKET = re.compile(rf"{STRING.pattern}|[()\[\]{{}}]", re.S)
HEAD = re.compile(
    rf"(?:function<[^<>]{{1,30}}>|call:)?(?:{NAMESPACE})?([\w.-]++)(?::\d+)?"
    r"(?:\s|<[^<>]{1,40}>|\[CALL_ID\]\w+|\[ARGS\]|```|json)*+(?=\{|\Z)"
)
DSML = r"[|｜]{1,2}\s?DSML\s?[|｜]{1,2}\s?"
NAMED = r"""(?:=|\s+name=)["']?([^"'>\s]{1,200}+)["']?([^<>]{0,200})>"""
INVOKE = re.compile(rf"<\s*(?:{DSML})?(?:invoke|function){NAMED}")
INVOKED = re.compile(rf"</\s*(?:{DSML})?(?:invoke|function)\s*>")
PARAMETER = re.compile(rf"<\s*(?:{DSML})?parameter{NAMED}")
PARAMETER_END = re.compile(rf"</\s*(?:{DSML})?parameter\s*>")


class Dispatcher(dict[str, Any]):
    """A tool through which further functions are called. It is sent like any other."""

    def __init__(self, tool: Mapping[str, Any], reaches: Functions) -> None:
        super().__init__(tool)
        self.reaches = reaches


def functions_of(tools: Sequence[Mapping[str, Any]]) -> Functions:
    """A name may be written as it is, or as it was sent."""
    found: dict[str, Sequence[str]] = {}
    for tool in tools:
        name, schema = tool["function"]["name"], tool["function"].get("parameters", {})
        found[name] = found[wire_name(name)] = [*schema.get("properties", ())]
        found |= tool.reaches if isinstance(tool, Dispatcher) else {}
    return found


def end_of_brackets(text: str, start: int) -> int | None:
    """Where the first bracket from `start` on is closed."""
    depth = 0
    for token in BRACKET.finditer(text, start):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if not depth and token[0] in ")]}":
            return token.end()
    return None


def value_of(source: str, functions: Functions) -> Any:
    """JSON or a Python literal, in which a call becomes a `Written`. None if it is neither."""
    if (value := loads(source)) is not None:
        return value
    if (head := HEAD.match(source)) and (arguments := _arguments(source[head.end() :])) is not None:
        return {"name": head[1], "arguments": arguments}
    source = STRING.sub(lambda string: string[0].replace("\n", "\\n"), source)
    try:
        with warnings.catch_warnings(action="ignore"):  # An unknown escape is no news.
            return loads(dumps(_literal(ast.parse(source, mode="eval").body, functions)))
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return None


def calls_of(value: Any, functions: Functions) -> list[Written]:
    """The calls that a value spells. None at all if any part of it is something else."""
    if isinstance(value, dict) and "tool_calls" in value:
        value = value["tool_calls"]
    calls = []
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, dict) and isinstance(item.get("function"), dict):
            item = item["function"]
        if not isinstance(item, dict) or not (key := next(filter(item.get, NAME_KEYS), None)):
            return []
        name = re.sub(NAMESPACE, "", str(item[key]))
        rest = {k: v for k, v in item.items() if k not in (key, "id", "type", "tool_call_id")}
        if len(rest) == 1 and rest.keys() <= ARGUMENT_KEYS:
            (rest,) = rest.values()
        elif not rest.keys() <= {*functions.get(name, ())}:
            return []
        calls.append({"name": name, "arguments": rest})
    return calls


def calls_in(block: str, functions: Functions) -> list[Written]:
    """The whole calls in a stretch of text that a model's own tokens set aside for calls."""
    if INVOKE.search(block):
        return _invoked(block)
    name, *pairs = block.strip().split("<arg_key>")
    if pairs:
        split = (pair.partition("</arg_key>") for pair in pairs)
        arguments = {
            key.strip(): _typed(re.sub(r"</?arg_value>", "", value).strip())
            for key, _, value in split
        }
        return [{"name": name.strip(), "arguments": arguments}]
    sources: list[str] = []
    place = 0
    start = head.end() if (head := HEAD.match(block := block.strip())) else 0
    while len(sources) < MAX_CALLS and (end := end_of_brackets(block, max(start, place))):
        sources.append(block[place:end].lstrip(" \n;,").removeprefix("```json").strip())
        place = end
    values = (value_of(source, functions) or json_object(source) for source in sources)
    calls = [call for value in values for call in calls_of(value, functions)]
    return calls or ([{"name": name, "arguments": {}}] if name in functions else [])


def _arguments(source: str) -> dict[str, Any] | None:
    """Gemma has a token for a quotation mark."""
    pieces = source.split('<|"|>')
    return json_object("".join(dumps(p) if n % 2 else p for n, p in enumerate(pieces)))


def _literal(node: ast.expr, functions: Functions) -> Any:
    match node:
        case ast.List(items) | ast.Tuple(items):
            return [_literal(item, functions) for item in items]
        case ast.Dict(keys, values):
            pairs = zip(keys, values, strict=True)
            return {ast.literal_eval(k): _literal(v, functions) for k, v in pairs if k}
        case ast.Name("true" | "false" | "null" as word):
            return loads(word)
        case ast.Call(ast.Name("print"), [ast.Call() as inner]):
            return _literal(inner, functions)
        case ast.Call(callee, listed, keywords):
            name = re.sub(NAMESPACE, "", ast.unparse(callee)).removesuffix(".call")
            given = [_literal(item, functions) for item in listed]
            if len(given) == 1 and isinstance(given[0], dict) and not keywords:
                return {"name": name, "arguments": given[0]}
            arguments = dict(zip(functions.get(name, ())[: len(given)], given, strict=True))
            arguments |= {str(word.arg): _literal(word.value, functions) for word in keywords}
            return {"name": name, "arguments": arguments}
    return ast.literal_eval(node)


def _invoked(block: str) -> list[Written]:
    calls = []
    for piece in INVOKED.split(block)[:-1]:
        if not (head := INVOKE.search(piece)):
            continue
        arguments = {}
        for part in PARAMETER_END.split(piece)[:-1]:
            if found := PARAMETER.search(part):
                value = part[found.end() :].strip("\n")
                arguments[found[1]] = value if 'string="true"' in found[2] else _typed(value)
        if len(arguments) >= len(PARAMETER.findall(piece)):
            calls.append({"name": head[1], "arguments": arguments or piece[head.end() :].strip()})
    return calls


def _typed(value: str) -> Any:
    """Tags carry no types. Scalars stay text, which a function's signature converts."""
    parsed = loads(value)
    return parsed if isinstance(parsed, dict | list) else value
