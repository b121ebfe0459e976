"""Reasoning and tool calls that arrive as text."""

import re
from typing import Any

from qunyou.llm.parsing import json_object, loads

REASONING = r"(?:think|thinking|thought|seed:think)"
DSML = r"[|｜]+\s*DSML\s*[|｜]+\s*"
BLOCK = rf"(?:{DSML}(?:tool_|function_)?calls|(?:\w+:)?tool_calls?|function_calls)"
OPENING = re.compile(
    rf"<\s*{BLOCK}\s*>|<\s*(?:{DSML}|function=|invoke\s+name=|tool_result\b|[|｜]\s*tool[▁_ ]call)"
    r"|<tool_?(?:c(?:al?l?)?)?\Z|<[|｜][A-Z]{0,4}\Z"
)
CLOSING = re.compile(rf"</\s*{BLOCK}\s*>")
NAMED = r"""(?:=|\s+name=)["']?([^"'>\s]{1,200})["']?([^<>]{0,200})>"""
INVOKE = re.compile(rf"<\s*(?:{DSML})?(?:invoke|function){NAMED}")
INVOKED = re.compile(rf"</\s*(?:{DSML})?(?:invoke|function)\s*>")
PARAMETER = re.compile(rf"<\s*(?:{DSML})?parameter{NAMED}")
PARAMETER_END = re.compile(rf"</\s*(?:{DSML})?parameter\s*>")
FILLER = re.compile(r"[*(（\[]*\s*(?:no response|no content|empty|none|null)\s*[*)）\]]*", re.I)
MAX_BLOCKS = 32
Written = dict[str, Any]
"""A call as `{"name", "arguments"}`."""


def without_reasoning(text: str) -> str:
    """Drop closed blocks, all before a lone closing tag, and all after a lone opening one."""
    kept, inside = "", False
    pieces = re.split(rf"(?i)<(/?){REASONING}>", text)
    for place, piece in enumerate(pieces):
        if place % 2 == 0:
            kept += "" if inside else piece
            continue
        if piece and not inside:
            kept = ""
        inside = not piece
    return kept.strip()


def split_calls(text: str) -> tuple[str, list[Written]]:
    """The prose, and the whole calls among it. A block that was cut off is dropped."""
    prose, calls, place = [], [], 0
    while opening := OPENING.search(text, place):
        prose.append(text[place : opening.start()])
        closing = CLOSING.search(text, opening.end())
        place = closing.end() if closing else len(text)
        if "tool_result" in opening[0] or len(prose) > MAX_BLOCKS:
            place = len(text)
        elif INVOKE.search(text, opening.start(), place):
            calls += _invoked(text[opening.start() : place])
        elif closing:
            calls += _enclosed(text[opening.end() : closing.start()])
    return CLOSING.sub("", "".join([*prose, text[place:]])).strip(), calls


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


def _enclosed(body: str) -> list[Written]:
    """JSON, or GLM's name followed by keys and values."""
    name, *pairs = body.split("<arg_key>")
    if re.fullmatch(r"[\w.-]+", name.strip()):
        split = (pair.partition("</arg_key>") for pair in pairs)
        arguments = {
            key.strip(): _typed(re.sub(r"</?arg_value>", "", value).strip())
            for key, _, value in split
        }
        return [{"name": name.strip(), "arguments": arguments}]
    listed = loads(body)
    found = listed if isinstance(listed, list) else [json_object(body)]
    return [item for item in found if isinstance(item, dict)]


def _typed(value: str) -> Any:
    """Tags carry no types. Scalars stay text, which a function's signature converts."""
    parsed = loads(value)
    return parsed if isinstance(parsed, dict | list) else value
